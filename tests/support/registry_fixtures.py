import secrets

import pytest
from support.registry import running_registry


@pytest.fixture(scope="session")
def open_registry(tmp_path_factory):
    """One docker-registry without a login, for all tests. Name images with `image_name`."""
    with running_registry(tmp_path_factory.mktemp("open")) as registry:
        yield registry


@pytest.fixture
def image_name():
    """A repository's path that no other test, or run of the tests, uses."""
    return f"pinwright-test-{secrets.token_hex(6)}"
