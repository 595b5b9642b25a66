"""Whether the builds of torch and NIXL fit the variant's device."""

import re
from collections.abc import Iterator

from pinwright.common.findings import Finding, Severity
from pinwright.inventory.environment import located, python_in_use
from pinwright.inventory.model import Package
from pinwright.verify.subject import Subject

_LOCAL_BUILD = re.compile(r"\+(?:(cpu|xpu|rocm)|cu(\d+)\d(?!\d))")
# PyPI's torch has no local version, but names its CUDA in its requirements.
_CUDA_REQUIREMENT = re.compile(r"nvidia-[\w-]+-cu(\d\d)\b|cuda-toolkit\S*\s*==\s*(\d\d)")


POSITION = 6


def check(subject: Subject) -> Iterator[Finding]:
    variant, inventory = subject.variant, subject.inventory
    installed = python_in_use(inventory)
    major = (variant.cuda_version or "").partition(".")[0]
    wanted = f"{variant.device_kind}{major}"
    for torch in installed.get("torch", []):
        if not (build := _torch_build(torch)):
            message = f"{located(torch)} does not say which device it was built for, so that was not checked."
            yield Finding("device-not-checkable", Severity.NOTE, "torch", message)
        elif build != wanted and build.rstrip("0123456789") != wanted:
            message = f"{located(torch)} is built for {build}, but the device is {variant.device}."
            yield Finding(
                "device-mismatch", Severity.ERROR, "torch", f"{message} Install the {wanted} build."
            )
    backends = sorted(name for name in installed if re.fullmatch(r"nixl-cu\d+", name))
    if major and backends and f"nixl-cu{major}" not in backends:
        message = f"NIXL's only back end is {' and '.join(backends)}, but the device is {variant.device}."
        yield Finding("device-mismatch", Severity.ERROR, "nixl", f"{message} Install nixl-cu{major}.")


def _torch_build(torch: Package) -> str | None:
    if local := _LOCAL_BUILD.search(torch.version or ""):
        return local[1] or f"cuda{local[2]}"
    declared = _CUDA_REQUIREMENT.search("\n".join(torch.requires or ()))
    return f"cuda{declared[1] or declared[2]}" if declared else None
