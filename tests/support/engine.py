"""A private store for buildah, and a base image made of this machine's own shell."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.images import Executable, write_layout

PROGRAMS = ("sh", "cat", "cp", "ls", "mkdir", "sleep")


def storage_conf(folder):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "storage.conf"
    path.write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n')
    return path


def shell_layout(folder, programs=PROGRAMS):
    files = {"etc/passwd": "root:x:0:0::/root:/bin/sh\n"}
    for name in programs:
        files[f"bin/{name}"] = Executable(Path(shutil.which(name)).read_bytes())
        for library in re.findall(
            r"(/\S+) \(", subprocess.check_output(["ldd", shutil.which(name)], text=True)
        ):
            files[library[1:]] = Executable(Path(library).read_bytes())
    return write_layout(folder, [files], env=["PATH=/opt/venv/bin:/bin"], history=[{"created_by": "shell"}])


def on_engines(*kinds):
    """Narrows the `engine` fixture to some of docker, docker26 and buildah."""
    marked = [pytest.param(kind, marks=pytest.mark.engine) for kind in kinds]
    return pytest.mark.parametrize("engine", marked, indirect=True)
