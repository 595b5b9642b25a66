from pathlib import Path

import pytest
from click.testing import CliRunner
from support.needs import need_program
from support.projects import copy_shipped
from support.wheels import Index

from pinwright.cli import main

REPOSITORY = Path(__file__).parent.parent
pytest_plugins = [f"support.{path.stem}" for path in sorted(REPOSITORY.glob("tests/support/*_fixtures.py"))]


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PINWRIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("PINWRIGHT_OSV_DB", str(tmp_path_factory.mktemp("osv")))  # so none asks osv.dev
    docker_config = tmp_path_factory.mktemp("docker")  # no logins, but the user's buildx
    (docker_config / "cli-plugins").symlink_to(Path.home() / ".docker/cli-plugins")
    monkeypatch.setenv("DOCKER_CONFIG", str(docker_config))
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "SOURCE_DATE_EPOCH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def pinwright():
    """Runs the command line in this process. An exception that would be a traceback fails the test."""
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


@pytest.fixture(scope="session")
def repository():
    return REPOSITORY


@pytest.fixture(scope="session")
def dynamo_data():
    folder = REPOSITORY.parent / "shared/data/dynamo"
    if not folder.is_dir():
        pytest.skip("Dynamo's real files are not in ../shared/data/dynamo")
    return folder


@pytest.fixture(scope="session")
def program():
    return need_program


@pytest.fixture
def shipped(tmp_path):
    """A copy of the shipped project."""
    return copy_shipped(tmp_path / "my project")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty Python index in a folder, which uv is pointed at."""
    index = Index(tmp_path / "index")
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_NO_CACHE", "1")
    return index
