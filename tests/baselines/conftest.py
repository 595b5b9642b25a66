import pytest
from support.registry import running_registry
from support.vendors import Vendors


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def vendors(registry, tmp_path):
    return Vendors(registry, tmp_path)


@pytest.fixture
def baseline(pinwright, vendors):
    """Runs `pinwright baseline` in the vendors' project, and holds its exit status."""

    def run(*args, status=0):
        result = pinwright("--root", vendors.root, "baseline", *args, "--format", "json")
        assert result.exit_code == status, result.output
        return result

    return run
