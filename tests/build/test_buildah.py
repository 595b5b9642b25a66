"""`build` and `smoke` with the real buildah and a real registry."""

import json
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support.engine import shell_layout, storage_conf
from support.findings import findings_of, only
from support.images import blob_path, read_document
from support.projects import write_project
from support.registry import running_registry

pytestmark = pytest.mark.engine

VARIANT = "own-runtime-cuda13.0-amd64"
CONTEXT = """
    schema: 1
    matrix: {own: {cuda13.0: {targets: [runtime], arch: [amd64]}}}
    components: {nixl: {key: nixl_ref, packages: ["pypi:nixl"]}}
    own:
      python_version: 3.11
      base_image: REGISTRY/shell
      base_image_tag: 1
      nixl_ref: v1.5.0
"""
TEMPLATE = """
    FROM {{ base_image }}:{{ base_image_tag }}
    LABEL io.pinwright.base=true
    ARG NIXL_REF={{ nixl_ref }}
    RUN --mount=type=secret,id=index_url \\
        d=/opt/venv/lib/python3.11/site-packages/nixl-1.dist-info && mkdir -p $d && \\
        printf 'Name: nixl\\nVersion: %s\\nLicense-Expression: MIT\\n' \\
            {{ installs | default('${NIXL_REF#v}') }} >$d/METADATA
"""


@pytest.fixture(scope="module")
def registry(tmp_path_factory, program):
    program("buildah")
    folder = tmp_path_factory.mktemp("engine")
    with running_registry(folder) as registry:
        registry.push(shell_layout(folder / "shell"), "shell:1")
        yield registry


@pytest.fixture
def project(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(storage_conf(tmp_path / "store")))
    monkeypatch.setenv("PINWRIGHT_ENGINE", "buildah")
    Path(os.environ["DOCKER_CONFIG"], "config.json").write_text("{}")  # buildah insists on the file

    def write(keys="", steps="", files=None):
        context = CONTEXT.replace("REGISTRY", registry.host) + f"      {keys}\n"
        return write_project(tmp_path / "my project", context, f"{TEMPLATE}    {steps}\n", files)

    return write


def is_pushed(registry, name):
    return registry.client.get(f"/v2/{name}/tags/list").is_success


def test_a_sound_image_is_exported_and_pushed_with_its_notices(
    pinwright, project, registry, tmp_path, monkeypatch
):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://team:hunter2@index.example/simple")
    uses_secret = (
        "RUN --mount=type=secret,id=index_url test -s /run/secrets/index_url && cat /run/secrets/index_url"
    )
    root = project(
        steps=uses_secret, files={"compliance/policy/licenses.toml": '[licenses]\nallow = ["MIT"]\n'}
    )
    flags = ["--tag", f"{registry.host}/good", "--push", "--legal", "-o", layout := tmp_path / "out"]
    result = pinwright(
        "--root", root, "build", VARIANT, *flags, "--build-arg", "NIXL_REF=v1.4.0", "--format", "json"
    )
    assert result.exit_code == 0, result.output
    [build] = json.loads(result.stdout)["builds"]
    assert (build["pins"][0]["pinned"], build["pushed"]) == ("v1.4.0", True)
    assert is_pushed(registry, "good")
    assert "https://index.example/simple" in result.stderr
    manifest, stored = read_document(layout), {}
    for layer in manifest["layers"]:
        with tarfile.open(blob_path(layout, layer["digest"])) as tar:
            stored |= {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}
    assert any(name.startswith("legal/") and b"nixl" in content for name, content in stored.items())
    everything = [
        result.output.encode(),
        blob_path(layout, manifest["config"]["digest"]).read_bytes(),
        *stored.values(),
    ]
    assert not any(b"hunter2" in content for content in everything)


def test_an_image_that_breaks_a_pin_exits_1_and_is_not_pushed(pinwright, project, registry):
    flags = ["--tag", f"{registry.host}/bad", "--push", "--format", "json"]
    result = pinwright("--root", project("installs: 1.0.0"), "build", VARIANT, *flags)
    assert result.exit_code == 1
    assert "nixl 1.0.0" in only(result, "error", "pin-mismatch")
    assert not is_pushed(registry, "bad")


def test_a_failed_step_exits_2_with_the_log(pinwright, project):
    result = pinwright("--root", project(steps="RUN echo the-$((1+1))nd-step && false"), "build", VARIANT)
    assert result.exit_code == 2
    assert "the-2nd-step" in result.stderr


def processes_named(marker):
    listing = subprocess.check_output(["ps", "-eo", "args"], text=True)
    return [line for line in listing.splitlines() if marker in line]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_running(project, number):
    marker = f"sleep 987{number:d}"
    root = project(steps=f"RUN trap '' INT TERM; {marker} & echo started-$((1+1)); {marker}")
    command = [sys.executable, "-m", "pinwright", "--root", root, "build", VARIANT]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        assert any("started-2" in line for line in process.stderr)
        assert processes_named(marker)
        process.send_signal(number)
        assert process.communicate()[1].endswith("Interrupted.\n")
    assert process.returncode == 130
    assert not processes_named(marker)


def test_smoke_checks(pinwright, project, registry):
    checks = {
        "offline": "command: [sh, -c, 'case $(cat /proc/net/route) in *0000*) exit 1; esac']",
        "right-version": "command: [sh, -c, 'echo 1.5.0'], reports: nixl",
        "wrong-version": "command: [sh, -c, 'echo 1.4.0'], reports: nixl",
        "crash": "command: [sh, -c, 'echo done; kill -SEGV $$']",
        "fails": "command: [sh, -c, 'echo no back end >&2; exit 3']",
        "hangs": "command: [sleep, 97531], timeout: 2",
        "gpu": "command: [sh, -c, 'exit 1'], gpu: true",
    }
    root = project(f"smoke: [{', '.join(f'{{name: {name}, {rest}}}' for name, rest in checks.items())}]")
    result = pinwright("--root", root, "smoke", VARIANT, f"{registry.host}/shell:1", "--format", "json")
    assert result.exit_code == 1
    outcomes = [each["result"] for each in json.loads(result.stdout)["smoke"]]
    assert outcomes == ["passed", "passed", "failed", "failed", "failed", "failed", "skipped"]
    expected = [
        "reports nixl 1.4.0",
        "killed by SIGSEGV",
        "status 3. It ended with: no back end",
        "not finish in 2 s",
    ]
    for part, finding in zip(expected, findings_of(result, "error"), strict=True):
        assert part in finding["message"]
    assert not processes_named("sleep 97531")
    assert subprocess.check_output(["buildah", "containers", "--quiet"]) == b""
