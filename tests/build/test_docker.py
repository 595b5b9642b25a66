"""Smoke checks through the Docker SDK, against podman's Docker API."""

import subprocess

import httpx
import pytest
from support.engine import shell_layout, storage_conf
from support.registry import wait_until_answering

from pinwright.build.docker import Docker

pytestmark = pytest.mark.engine


@pytest.fixture
def image(program, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("api")  # short, for the socket's sake
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(storage_conf(folder)))
    monkeypatch.delenv("DOCKER_CONFIG")
    (settings := folder / "containers.conf").write_text("[containers]\ndefault_ulimits = []\n")
    monkeypatch.setenv("CONTAINERS_CONF", str(settings))
    podman = [
        program("podman"),
        f"--runtime={program('runc')}",
        f"--tmpdir={folder}/tmp",
        "--events-backend=file",
    ]
    shell_layout(folder / "shell")
    name = subprocess.check_output([*podman, "pull", "--quiet", "oci:shell"], cwd=folder, text=True).strip()
    trial = subprocess.run(
        [*podman, "run", "--rm", "--network=none", name, "ls"], capture_output=True, text=True
    )
    if trial.returncode:
        pytest.skip(f"podman cannot run a container here: {trial.stderr}")
    with (log := folder / "log").open("w") as sink:
        server = subprocess.Popen([*podman, "system", "service", "-t0", f"unix://{folder}/api"], stderr=sink)
    try:
        with httpx.Client(transport=httpx.HTTPTransport(uds=f"{folder}/api"), trust_env=False) as client:
            wait_until_answering(client, "http://podman/_ping", server, log)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/api")
        yield f"docker-daemon:{name}"
        assert subprocess.check_output([*podman, "ps", "--all", "--quiet"]) == b""
    finally:
        server.kill()
        server.wait()


def test_how_commands_end(image):
    sandbox = Docker().sandbox(image)
    ended = sandbox.run(["sh", "-c", "cat /proc/net/dev; echo why >&2; exit 3"], 60, None)
    assert (ended.status, ended.stderr, "lo:" in ended.stdout, "eth0" in ended.stdout) == (
        3,
        "why\n",
        True,
        False,
    )
    assert sandbox.run(["sh", "-c", "kill -SEGV $$"], 60, None).status == 139
    assert sandbox.run(["sleep", "600"], 1, None).status is None
    sandbox.close()
