"""The scripts in container/bin, with the real uv, git and curl."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile

import pytest
from support.history import git
from support.releases import tagged_remote
from uv import find_uv_bin


@pytest.fixture
def run(repository, tmp_path, index):
    subprocess.run(
        [find_uv_bin(), "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True
    )
    (tmp_path / "venv/bin/uv").symlink_to(find_uv_bin())
    path = f"{tmp_path}/venv/bin:{repository}/container/bin:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "VIRTUAL_ENV": str(tmp_path / "venv")}

    def call(*command, cwd=tmp_path):
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)

    return call


def installed(run):
    return run("uv", "pip", "list", "--format", "freeze").stdout.split()


def test_an_install_never_replaces_what_is_protected(run, index):
    index.add("torch", "1").add("torch", "2").add("free", "1").add("free", "2")
    index.add("omni", "1", "torch", "free>=2", "left-out").add("omni", "2", "torch>=2")
    run("install-python", "--", "torch==1", "free==1")
    rules = ("install-python", "--protect", "tor*", "--omit", "left-out", "--")
    assert run(*rules, "omni==2").returncode == 1
    assert run(*rules, "omni").returncode == 0
    assert installed(run) == ["free==2", "omni==1", "torch==1"]


@pytest.mark.parametrize("rule", [("--override", "nccl"), ("--protect", "nccl")])
def test_a_vendors_contradiction_stands(run, index, rule):
    index.add("torch", "1", "nccl==1").add("nccl", "1").add("nccl", "2").add("omni", "1", "torch")
    run("install-python", "--", "--no-deps", "torch==1", "nccl==2")
    assert run("install-python", "--protect", "torch", *rule, "--", "omni").returncode == 0
    assert installed(run) == ["nccl==2", "omni==1", "torch==1"]


def test_a_source_build_leaves_its_record(run, tmp_path):
    remote = tmp_path / "remote"
    tagged_remote(remote)
    (remote / "LICENSE").write_text("terms")
    git(remote, "add", ".")
    git(remote, "commit", "--message=licence")
    git(remote, "tag", "--annotate", "--message=release", "v1.0")
    (source := tmp_path / "source").mkdir()
    assert (
        run("clone-source", "ucx", remote, "v1.0", tmp_path / "usr", "MIT", "LICENSE", cwd=source).returncode
        == 0
    )
    commit = run("git", "rev-parse", "HEAD", cwd=remote).stdout.strip()
    record = json.loads((tmp_path / "usr/share/pinwright/ucx.json").read_text())
    assert record == {"name": "ucx", "ref": "v1.0", "commit": commit, "license": "MIT"}
    assert (
        run("clone-source", "ucx", remote, 'v"1', tmp_path / "usr", "MIT", "LICENSE", cwd=source).returncode
        == 2
    )


def test_a_download_is_held_against_its_checksum(run, program, tmp_path):
    program("curl")
    with tarfile.open(archive := tmp_path / "a.tar.gz", "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("top/file"), io.BytesIO())
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    refused = run("unpack-download", archive.as_uri(), "out", "0" * 64)
    assert (refused.returncode, digest in refused.stderr, (tmp_path / "out").exists()) == (1, True, False)
    assert run("unpack-download", archive.as_uri(), "out", digest.upper()).returncode == 0
    assert (tmp_path / "out/file").exists()
