"""The table of devices: which torch serves each, which template builds for it, how a container gets one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KernelCompiler:
    """A package that builds a small extension module with the image's compiler before its first kernel."""

    packages: tuple[str, ...]
    language: str
    variable: str  # names the compiler, in place of `programs`
    programs: tuple[str, ...]


@dataclass(frozen=True)
class Device:
    kind: str  # a matrix's device without its version: `cuda` for cuda13.0
    torch_build: str  # what the local version of its torch starts with: `cu` in 2.13.0+cu130
    node: str | None = None  # the file under /dev that shows that the host has one
    needs_gpu_request: bool = False  # the engine's hook brings it in (`--gpus`); else `node` is passed on
    kernel_compiler: KernelCompiler | None = None

    @property
    def template(self) -> str:
        """Relative to a project's templates."""
        return f"devices/{self.kind}.j2"


_TRITON = KernelCompiler(
    ("triton", "pytorch-triton", "triton-rocm", "pytorch-triton-rocm"), "C", "CC", ("gcc", "clang")
)
_TRITON_XPU = KernelCompiler(("triton-xpu", "pytorch-triton-xpu"), "C++", "CXX", ("icpx", "g++", "clang++"))

DEVICES = {
    device.kind: device
    for device in (
        Device("cuda", "cu", "/dev/nvidiactl", needs_gpu_request=True, kernel_compiler=_TRITON),
        Device("xpu", "xpu", "/dev/dri", kernel_compiler=_TRITON_XPU),
        Device("cpu", "cpu"),
        Device("rocm", "rocm", "/dev/kfd", kernel_compiler=_TRITON),
    )
}
