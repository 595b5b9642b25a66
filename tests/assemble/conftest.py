import itertools
import subprocess

import pytest
from support.assembling import CONTEXT, VARIANT, build_wheel, list_files, python_layer
from support.images import write_layout
from support.needs import need_program
from support.projects import write_project


@pytest.fixture
def fresh(tmp_path):
    """A path that nothing has used."""
    numbers = itertools.count()
    return lambda: tmp_path / f"image-{next(numbers)}"


@pytest.fixture
def release(index):
    """Puts a wheel on the index."""

    def add(name, version, *requires, **options):
        path = build_wheel(index.folder / name, name, version, requires, **options)
        list_files(path.parent)
        return path

    return add


@pytest.fixture
def image(fresh):
    """A layout with an environment, and these layers on top."""
    return lambda *layers, **options: write_layout(fresh(), [python_layer(), *layers], **options)


@pytest.fixture
def locked(pinwright, tmp_path, index):
    """Writes and locks a project whose own section is the inside of a flow mapping."""

    def write(keys="app_version: 1.0"):
        root = write_project(tmp_path / "project", f"{CONTEXT}app: {{{keys}}}\n", "FROM debian\n")
        result = pinwright("--root", root, "lock")
        assert result.exit_code == 0, result.output
        return root

    return write


@pytest.fixture
def assemble(pinwright, fresh, image):
    """The result has the layout that it wrote to as `to`."""

    def run(root, base=None, *options, variant=VARIANT, to=None):
        to = to or fresh()
        places = ["--on", base or image(), "--to", f"oci:{to}"]
        result = pinwright("--root", root, "assemble", variant, *places, "--format=json", *options)
        result.to = to
        return result

    return run


@pytest.fixture
def patch(pinwright, fresh, index, tmp_path, monkeypatch):
    """Runs outside any project."""
    monkeypatch.chdir(tmp_path)

    def run(base, *arguments):
        result = pinwright("patch", base, *arguments, "--to", f"oci:{(to := fresh())}", "--format=json")
        result.to = to
        return result

    return run


@pytest.fixture
def unpacked(fresh):
    """The root folder of a layout's image, as umoci unpacks it."""

    def unpack(layout):
        command = [need_program("umoci"), "raw", "unpack", "--rootless", "--image", layout, root := fresh()]
        subprocess.run(command, check=True, capture_output=True)
        return root

    return unpack
