"""The command line with a stdout or stderr that is short, closed or not UTF-8."""

import json
import os
import pty
import shlex
import subprocess
import sys

import pytest
from support.images import dist_info, write_layout
from support.projects import write_project

PINWRIGHT = [sys.executable, "-m", "pinwright"]
LATIN_1 = {"PYTHONIOENCODING": "latin-1"}


@pytest.fixture
def sbom(tmp_path):
    """Runs a line of shell, in which {} stands for a command that prints an SBOM of some kilobytes."""
    layout = write_layout(tmp_path / "image", [dist_info(f"package{number}", "1.0") for number in range(9)])
    command = shlex.join([*PINWRIGHT, "sbom", f"oci:{layout}"])
    return lambda line: subprocess.run(
        ["sh", "-c", line.format(command)], cwd=tmp_path, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_fails(sbom, unbuffered):
    assert sbom("{}").returncode == 0  # fills the cache, so that only stdout meets the limit
    done = sbom(f"ulimit -f 1; PYTHONUNBUFFERED={unbuffered} {{}} >out")
    assert done.returncode == 2
    assert done.stderr.endswith("File too large\n")


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_goes_nowhere_fails(sbom, redirection):
    done = sbom(f"{{}} {redirection}")
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("error: ")


def test_without_stderr_no_progress_lands_in_the_result(sbom):
    done = sbom("{} 2>&-")
    assert (done.returncode, json.loads(done.stdout)["bomFormat"]) == (0, "CycloneDX")
    failed = sbom("{}-missing 2>&-")
    assert (failed.returncode, failed.stdout) == (2, "")


@pytest.fixture
def bump(tmp_path):
    context = """
        schema: 1
        matrix:
          acme:
            cpu: {targets: [runtime], arch: [amd64]}
        components:
          tool: {key: tool_version, packages: ["pypi:tool"]}
        acme:
          tool_version: 1.0
    """
    return [*PINWRIGHT, "--root", write_project(tmp_path, context), "bump", "tool", "2.0", "--no-lock"]


def test_a_pipe_gets_utf_8_whatever_the_locale(bump):
    assert "1.0 → 2.0".encode() in subprocess.check_output(bump, env=os.environ | LATIN_1)


def test_a_latin_1_terminal_gets_an_escape_for_what_it_cannot_show(bump):
    terminal, device = pty.openpty()
    subprocess.run(bump, stdout=device, env=os.environ | LATIN_1, check=True)
    os.close(device)
    with os.fdopen(terminal, "rb", buffering=0) as screen:
        assert rb"1.0 \u2192 2.0" in screen.read(1 << 16)
