"""The tutorial and the how-to pages, word for word, with an installed wheel in an empty folder."""

import os
import shutil
import subprocess
import sys

import pytest
from support.engine import on_engines
from support.osv import advisory, write_database
from support.registry import free_port
from support.walkthrough import follow, open_shell, prints
from uv import find_uv_bin

# The names that the pages' builds leave in Docker.
IMAGES = ("token-counter:1", "token-counter:2", "localhost/pinwright-base:counter-runtime-cpu-amd64")
IDNA = advisory(
    "PYSEC-2024-60", "idna", events=[("introduced", "0.1"), ("fixed", "3.7")], aliases=["CVE-2024-3651"]
)


@pytest.fixture
def programs(repository, tmp_path):
    """The `bin` of an environment that has pinwright from its wheel, and nothing of the checkout."""

    def uv(*arguments):
        subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=tmp_path, check=True)

    uv("build", "--wheel", "--out-dir", "dist", repository)
    uv("venv", "--python", sys.executable, "env")
    uv("pip", "install", "--compile-bytecode", "--python", "env", *(tmp_path / "dist").glob("*.whl"))
    return tmp_path / "env/bin"


@pytest.mark.network
@on_engines("docker")
def test_the_pages_work_as_written(repository, programs, program, engine, tmp_path):
    for name in ("cosign", "docker-registry", "osv-scanner", "curl", "git"):
        program(name)
    engine.names += IMAGES
    home, after_tutorial = tmp_path / "home", tmp_path / "after the tutorial"
    home.mkdir()
    person = {
        f"GIT_{role}_{part}": "reader" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    environment = os.environ | person | {"PATH": f"{programs}:{os.environ['PATH']}"}
    stand_ins = {"/home/you": str(home), "127.0.0.1:5000": f"127.0.0.1:{free_port()}"}

    with open_shell(home, environment, stand_ins) as shell:
        follow(repository / "docs/tutorial.md", shell)
    write_database(home / "counter/osv", [IDNA])  # in place of the download that cve.md asks for
    home.rename(after_tutorial)
    for page in sorted((repository / "docs/how-to").glob("*.md")):
        shutil.copytree(after_tutorial, home)  # a reader may take them in any order
        with open_shell(home / "counter", environment, stand_ins) as shell:
            follow(page, shell)
        shutil.rmtree(home)


@pytest.mark.parametrize(
    ("output", "same"),
    [
        ("Fetching 2 wheels\nidna   3.22.1 3.6\nPassed: 0 errors, 1 note.", True),
        ("idna 3.22 3.7\nPassed: 0 errors, 2 notes.", False),
        ("idna 3.22 3.6\nPassed: 1 errors, 2 notes.", False),
        ("idna 3.22 3.6\nA line more\nPassed: 0 errors, 2 notes.", False),
        ("Passed: 0 errors, 2 notes.", False),
    ],
)
def test_only_what_varies_may_differ_from_the_page(output, same):
    assert prints(output, "...\nidna 3.22 3.6\nPassed: 0 errors, 2 notes.\n", {"3.6"}) is same
