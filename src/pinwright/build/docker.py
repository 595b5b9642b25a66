"""A Docker engine: buildx to build, and the SDK to run."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import docker
import docker.errors
from docker.types import DeviceRequest

from pinwright.build.engine import BuildRequest, Outcome, reporting_signals
from pinwright.build.process import capture, output_of, stream
from pinwright.common.errors import PinwrightError

_DEVICE_FILES = {"cuda": "/dev/nvidiactl", "xpu": "/dev/dri"}


class Docker:
    name = "docker"
    transport = "docker-daemon"

    def problem(self) -> str | None:
        if not shutil.which("docker"):
            return "docker is not installed"
        if capture(["docker", "buildx", "version"], seconds=20).status != 0:
            return "docker has no buildx plugin"
        return None if capture(["docker", "info"], seconds=20).status == 0 else "no Docker engine answers"

    def build_command(self, request: BuildRequest) -> list[str]:
        return ["docker", "buildx", "build", "--load", "--progress", "plain", *request.flags()]

    def add_tag(self, tag: str, another: str) -> None:
        output_of(["docker", "tag", tag, another])

    def push(self, tag: str) -> None:
        stream(["docker", "push", tag], f"pushing {tag}")

    def export(self, tag: str, layout: Path) -> None:
        with tempfile.TemporaryDirectory(dir=layout.parent) as folder:
            stream(["docker", "save", "--output", f"{folder}/image.tar", tag], f"saving {tag}")
            layout.mkdir(exist_ok=True)
            stream(["tar", "-xf", f"{folder}/image.tar", "-C", str(layout)], f"writing {layout}")
        if not (layout / "oci-layout").exists():
            raise PinwrightError("this Docker does not save OCI layouts. Use Docker 25 or newer, or buildah.")

    def sandbox(self, image: str) -> "_Containers":
        transport, _, name = image.partition(":")
        if transport == "docker":
            stream(["docker", "pull", name := name.removeprefix("//")], f"pulling {name}")
        elif transport != self.transport:
            raise PinwrightError(
                f"Docker cannot run {image}. Load it with `docker load`, or use --engine buildah."
            )
        return _Containers(name)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except docker.errors.DockerException as error:
        raise PinwrightError(f"Docker could not run the check: {error}") from error


class _Containers:
    def __init__(self, image: str) -> None:
        with _explained():
            self._image, self._client = image, docker.from_env()

    def has_device(self, kind: str) -> bool:
        return kind in _DEVICE_FILES and Path(_DEVICE_FILES[kind]).exists()

    def run(self, command: Sequence[str], seconds: float, device: str | None) -> Outcome:
        shell, *arguments = reporting_signals(command)
        with _explained():
            container = self._client.containers.create(
                self._image,
                arguments,
                entrypoint=[shell],
                network_mode="none",
                devices=[_DEVICE_FILES["xpu"]] if device == "xpu" else None,
                device_requests=[DeviceRequest(count=-1, capabilities=[["gpu"]])]
                if device == "cuda"
                else None,
            )
            try:
                container.start()
                try:
                    status = container.wait(timeout=seconds)["StatusCode"]
                except docker.errors.APIError:
                    raise
                except OSError:  # how requests reports that the time is up
                    status = None
                stdout, stderr = (
                    container.logs(stdout=out, stderr=not out, tail=200) for out in (True, False)
                )
                return Outcome(status, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
            finally:
                container.remove(force=True)

    def close(self) -> None:
        self._client.close()
