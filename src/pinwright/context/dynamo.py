"""Opens NVIDIA Dynamo's own context.yaml, which leaves its matrix and components to Dynamo's code."""

import re
from pathlib import Path

from pinwright.common.architectures import ARCHITECTURES
from pinwright.common.errors import Mistakes, PinwrightError
from pinwright.common.yamlsource import Node, mapping_of
from pinwright.context.model import Context
from pinwright.context.pins import Component, Definition, Scope, version_in_tag
from pinwright.context.scopes import Scopes, read_section
from pinwright.context.variant import Cell

DYNAMO = "dynamo"
_NIXL_WHEELS = ("nixl", "nixl-cu12", "nixl-cu13", "nixl-xpu", "nixl-cpu")

# The same as in the shipped context.yaml; a test keeps them so.
COMPONENTS = {
    component.name: component
    for component in (
        Component("vllm", "vllm_ref", ("pypi:vllm",)),
        Component("vllm-omni", "vllm_omni_ref", ("pypi:vllm-omni",)),
        Component("sglang", "sglang_ref", ("pypi:sglang", "pypi:sglang-cpu")),
        Component("trtllm", "trtllm_ref", ("pypi:tensorrt-llm",)),
        Component("ai-dynamo", "dynamo_version", ("pypi:ai-dynamo", "pypi:ai-dynamo-runtime")),
        Component("transformers", "transformers_version", ("pypi:transformers",)),
        Component("tokenizers", "tokenizers_version", ("pypi:tokenizers",)),
        Component("nixl", "nixl_ref", tuple(f"pypi:{name}" for name in _NIXL_WHEELS), "nixl_repo"),
        Component("ucx", "nixl_ucx_ref", ("native:ucx",), "nixl_ucx_repo"),
    )
}

_DEVICE = re.compile(r"(cuda|rocm)[\d.]+|xpu|cpu")
# Dynamo prefixes these targets' keys; pinwright's checks look for the plain names in a target scope.
TARGET_KEYS = {
    "frontend": {"frontend_baseline_sbom": "baseline_sbom"},
    "planner": {
        "planner_runtime_image": "runtime_image",
        "planner_runtime_image_tag": "runtime_image_tag",
        "planner_baseline_sbom": "baseline_sbom",
    },
}


def read_dynamo(top: dict[str, Node], path: Path, mistakes: Mistakes) -> Context:
    sections = {name: dict(mapping_of(node, f"the section {name}", path)) for name, node in top.items()}
    notes = tuple(
        f"{name}.variants on line {skipped.line} was skipped: pinwright has no opt-in variants."
        for name, section in sections.items()
        if (skipped := section.pop("variants", None))
    )
    cells = tuple(
        cell
        for framework, section in sections.items()
        for device in filter(_DEVICE.fullmatch, section)
        for cell in _cells(framework, device)
    )
    if not cells:
        message = (
            "has no `schema`, so it was read as Dynamo's, but it has no device sections. Add `schema: 1`."
        )
        raise PinwrightError(message, path, 1)
    # Dynamo's frontend and planner scopes are known even where its section names no device.
    known = (*cells, *_cells(DYNAMO, cells[0].device))
    scopes: Scopes = {}
    for name, section in sections.items():
        scopes |= read_section(name, Node(section, top[name].line), known, DYNAMO, path, mistakes)
    _derive_framework_pins(scopes)
    _derive_target_images(scopes)
    for key in ("nixl_ref", "nixl_ucx_ref") if "triton" in top else ():
        _derive(scopes, ("triton",), key, Node(None, top["triton"].line))
    return Context(path, cells, COMPONENTS, scopes, DYNAMO, notes)


def _cells(framework: str, device: str) -> list[Cell]:
    targets = ["runtime", "dev", "local-dev", "wheel_builder", "base"]
    xeon = (framework, device) == ("sglang", "cpu")
    if framework == DYNAMO:
        targets += TARGET_KEYS
    elif framework == "triton":
        targets = ["runtime"]
    elif xeon:
        targets = ["runtime", "wheel_builder", "base"]
    return [
        Cell(framework, target, device, arch, efa)
        for target in targets
        for arch in (("amd64",) if xeon or device == "xpu" else ARCHITECTURES)
        for efa in ((False, True) if device.startswith("cuda") and target in ("runtime", "dev") else (False,))
    ]


def _derive(scopes: Scopes, scope: Scope, key: str, node: Node) -> None:
    scopes.setdefault(scope, {}).setdefault(key, Definition(node, scope))


def _derive_framework_pins(scopes: Scopes) -> None:
    for scope, definitions in scopes.items():
        tag = definitions.get("runtime_image_tag")
        if tag and scope[0] in COMPONENTS and isinstance(tag.value, str):
            _derive(scopes, scope, COMPONENTS[scope[0]].key, Node(version_in_tag(tag.value), tag.node.line))


def _derive_target_images(scopes: Scopes) -> None:
    section = scopes.get((DYNAMO,), {})
    for target, keys in TARGET_KEYS.items():
        for theirs in keys.keys() & section.keys():
            _derive(scopes, (DYNAMO, target), keys[theirs], section[theirs].node)
    if (image := section.get("frontend_image")) and isinstance(image.value, str) and ":" in image.value:
        repository, _, tag = image.value.rpartition(":")
        _derive(scopes, (DYNAMO, "frontend"), "runtime_image", Node(repository, image.node.line))
        _derive(scopes, (DYNAMO, "frontend"), "runtime_image_tag", Node(tag, image.node.line))
