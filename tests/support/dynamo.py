"""Files in the formats of NVIDIA Dynamo: small ones of our own, and its real ones where they are at hand."""

import shutil
from pathlib import Path

_OWN = Path(__file__).parent / "dynamo_format"
CONTEXT = _OWN / "context.yaml"  # XPU and CPU on vLLM 0.32.0, CUDA on 0.33.0
MANIFEST = _OWN / "manifest.json"
POLICY = _OWN / "licenses.toml"
TRTLLM_SBOM = _OWN / "trtllm.cdx.json"  # as syft writes it: 3 Python, 2 Debian and 1 Go package
DISTROLESS_SBOM = _OWN / "distroless.cdx.json"
_PLACES = ("context.yaml", "compliance/base_sboms/manifest.json", "compliance/policy/licenses.toml")


def dynamo_project(folder, sources=(CONTEXT, MANIFEST, POLICY)):
    """Laid out as Dynamo's container/ folder."""
    for source, place in zip(sources, _PLACES, strict=True):
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / place)
    return folder


def real_dynamo_project(data, folder):
    names = ("context-e05c8d87.yaml", "manifest-e05c8d87.json", "licenses-cdf9267d.toml")
    return dynamo_project(folder, [data / name for name in names])
