"""buildah, which needs no daemon."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from pinwright.build import loopback
from pinwright.build.engine import BuildRequest, Outcome, is_loopback, reporting_signals
from pinwright.build.process import capture, output_of, stream


def _confined(offline: bool = False) -> list[str]:
    """Its own mounts and processes, so that all of both go when it is stopped."""
    as_root = [] if os.geteuid() == 0 else ["buildah", "unshare", "--"]
    network = ["--net", sys.executable, "-I", loopback.__file__] if offline else []
    return [*as_root, "unshare", "--mount-proc", "--pid", "--kill-child", *network, "buildah"]


def _plain_http(image: str) -> list[str]:
    return ["--tls-verify=false"] if is_loopback(image) else []


class Buildah:
    name = "buildah"
    transport = "containers-storage"

    def problem(self) -> str | None:
        return None if shutil.which("buildah") else "buildah is not installed"

    def build_command(self, request: BuildRequest) -> list[str]:
        # chroot works in containers and on hosts where an OCI runtime cannot start.
        isolation = os.environ.get("BUILDAH_ISOLATION", "chroot")
        insecure = ["--tls-verify=false"] if request.plain_http else []
        return [*_confined(), "build", "--layers", "--isolation", isolation, *insecure, *request.flags()]

    def add_tag(self, tag: str, another: str) -> None:
        output_of(["buildah", "tag", tag, another])

    def push(self, tag: str) -> None:
        stream([*_confined(), "push", *_plain_http(tag), tag, f"docker://{tag}"], f"pushing {tag}")

    def export(self, tag: str, layout: Path) -> None:
        stream([*_confined(), "push", tag, f"oci:{layout}:{tag.rpartition(':')[2]}"], f"writing {layout}")

    def sandbox(self, image: str) -> "_Container":
        if image.startswith(f"{self.transport}:"):
            source = ["--pull-never", "--", image.removeprefix(f"{self.transport}:")]
        else:
            source = [*_plain_http(image.removeprefix("docker://")), "--pull-always", "--", image]
        return _Container(output_of(["buildah", "from", "--quiet", *source]).splitlines()[-1])


class _Container:
    def __init__(self, name: str) -> None:
        self._name = name

    def has_device(self, kind: str) -> bool:
        return False  # a chroot has no hook that would bring a GPU's driver in

    def run(self, command: Sequence[str], seconds: float, device: str | None) -> Outcome:
        run = [*_confined(offline=True), "run", "--isolation", "chroot", "--terminal=false", self._name, "--"]
        outcome = capture([*run, *reporting_signals(command)], seconds)
        own_lines = ("subprocess exited ", "Error: exit status ")
        stderr = "".join(line for line in outcome.stderr.splitlines(True) if not line.startswith(own_lines))
        return Outcome(outcome.status, outcome.stdout, stderr)

    def close(self) -> None:
        capture(["buildah", "rm", self._name])
