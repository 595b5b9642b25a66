"""Whether a lock's torch fits the variant's device."""

import re

from pinwright.common.devices import DEVICES
from pinwright.common.findings import Finding
from pinwright.context import Variant
from pinwright.context.plan import install_plan
from pinwright.lock.rules import LOCK_DEVICE
from pinwright.project.lock_file import Lock

# PyPI's torch has no local version, and shows its CUDA by what it needs. nvidia-ml-py is no such sign.
_CUDA_LIBRARY = re.compile(r"cuda-toolkit|nvidia-(?:cublas|cudnn|nccl|cuda-runtime)(?:-cu\d+)?")


def foreign_torch(variant: Variant, lock: Lock | None) -> Finding | None:
    device = DEVICES.get(variant.device_kind)
    if not lock or not device or device.kind == "cuda" or not (version := lock.versions.get("torch")):
        return None
    names = (*lock.versions, *(wanted.name for wanted in install_plan(variant).omit))
    library = next(filter(_CUDA_LIBRARY.fullmatch, names), None)
    build = version.partition("+")[2]
    if not (re.match(r"cu\d", build) if build else library):
        return None
    sign = "" if build else f" (it needs {library})"
    message = (
        f"the lock has torch {version}, which is CUDA's build{sign}, but the device is {variant.device}. "
        f"Set UV_INDEX to an index with the {device.torch_build} build and run "
        "`pinwright lock --upgrade-package torch`, or list torch under `omit`."
    )
    return LOCK_DEVICE.finding(message, "torch", lock.relative_path)
