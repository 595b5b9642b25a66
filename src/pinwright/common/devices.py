"""The table of devices: which torch serves each, which template builds for it, how a container gets one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    kind: str  # a matrix's device without its version: `cuda` for cuda13.0
    torch_build: str  # what the local version of its torch starts with: `cu` in 2.13.0+cu130
    node: str | None = None  # the file under /dev that shows that the host has one
    needs_gpu_request: bool = False  # the engine's hook brings it in (`--gpus`); else `node` is passed on

    @property
    def template(self) -> str:
        """Relative to a project's templates."""
        return f"devices/{self.kind}.j2"


DEVICES = {
    device.kind: device
    for device in (
        Device("cuda", "cu", "/dev/nvidiactl", needs_gpu_request=True),
        Device("xpu", "xpu", "/dev/dri"),
        Device("cpu", "cpu"),
        Device("rocm", "rocm", "/dev/kfd"),
    )
}
