"""Whether an image's vLLM and transformers know a model, by what their own source lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from pinwright.common.errors import did_you_mean
from pinwright.common.findings import Finding, Severity
from pinwright.common.requirements import declared_by, marker_environment, meets
from pinwright.context.claims import Claim
from pinwright.inventory.environment import python_in_use
from pinwright.inventory.model import Inventory, Package
from pinwright.verify.model_config import Model


class Support(StrEnum):  # worst first
    NONE = "none"
    UNKNOWN = "unknown"
    POSSIBLE = "possible"
    NATIVE = "native"


@dataclass(frozen=True)
class Verdict:
    support: Support
    findings: tuple[Finding, ...]


_Shortfall = tuple[Support, str, str]  # how far it gets, the package, and what that lacks


def model_support(model: Model, claim: Claim, inventory: Inventory) -> Verdict:
    installed = python_in_use(inventory)
    vllm, transformers = (
        copies[0] if len(copies := installed.get(name, [])) == 1 else None
        for name in ("vllm", "transformers")
    )
    shortfalls = [
        *_architecture(model, vllm, transformers),
        *_configuration(model, vllm, transformers),
        *_parsers(claim, vllm),
        *_chat_template(claim, inventory),
    ]
    findings = tuple(
        Finding(
            f"model-{'unsupported' if support is Support.NONE else support}",
            Severity.WARNING if support is Support.POSSIBLE and not claim.native else Severity.ERROR,
            package or None,
            f"{model.name}: {message}",
        )
        for support, package, message in shortfalls
    )
    worst = min((support for support, _, _ in shortfalls), key=list(Support).index, default=Support.NATIVE)
    return Verdict(worst, findings)


def _architecture(model: Model, vllm: Package | None, transformers: Package | None) -> Iterator[_Shortfall]:
    if not vllm or "architectures" not in vllm.knows:
        yield _unread("vllm", vllm, "model registry")
    elif not set(model.architectures) & set(vllm.knows["architectures"]):
        lacks = f"vllm {vllm.version} has no {' or '.join(model.architectures)} in its model registry."
        if transformers and "transformers_backend" in vllm.knows and _accepts(vllm, transformers):
            if model.model_type in transformers.knows.get("model_types", ()):
                route = f"Its Transformers back end may run it, with transformers {transformers.version}."
                yield Support.POSSIBLE, "vllm", f"{lacks} {route} Try it, or upgrade vllm."
                return
            if any(name.startswith("AutoModel") for name in model.remote_code):
                yield (
                    Support.POSSIBLE,
                    "vllm",
                    f"{lacks} The model's remote code may run with --trust-remote-code.",
                )
                return
        yield Support.NONE, "vllm", f"{lacks} Upgrade vllm."


def _accepts(vllm: Package, transformers: Package) -> bool:
    """The back end is no way out through a transformers that this vLLM rules out."""
    declared, _ = declared_by(vllm.requires or (), marker_environment("3.12", "amd64"))
    return all(
        meets(transformers.version or "", each.specifier) for each in declared if each.name == "transformers"
    )


def _configuration(model: Model, vllm: Package | None, transformers: Package | None) -> Iterator[_Shortfall]:
    if vllm and model.model_type in vllm.knows.get("model_types", ()):
        return  # vLLM carries this configuration class itself
    if not transformers or "model_types" not in transformers.knows:
        yield _unread("transformers", transformers, "list of model types")
    elif model.model_type not in transformers.knows["model_types"]:
        lacks = f"transformers {transformers.version} does not know the model type {model.model_type}."
        if "AutoConfig" in model.remote_code:
            yield (
                Support.POSSIBLE,
                "transformers",
                f"{lacks} Its remote code may load with --trust-remote-code.",
            )
        else:
            yield Support.NONE, "transformers", f"{lacks} Upgrade transformers."


def _parsers(claim: Claim, vllm: Package | None) -> Iterator[_Shortfall]:
    for kind, name in (("reasoning", claim.reasoning_parser), ("tool", claim.tool_parser)):
        if name and vllm:
            if (known := vllm.knows.get(f"{kind}_parsers")) is None:
                yield _unread("vllm", vllm, f"list of {kind} parsers")
            elif name not in known:
                hint = did_you_mean(name, known) or " Upgrade vllm."
                yield Support.NONE, "vllm", f"vllm {vllm.version} has no {kind} parser {name}.{hint}"


def _chat_template(claim: Claim, inventory: Inventory) -> Iterator[_Shortfall]:
    if claim.chat_template and inventory.files is None:
        yield (
            Support.UNKNOWN,
            "",
            f"an SBOM cannot show the file {claim.chat_template}. Check the image itself.",
        )
    elif claim.chat_template and inventory.files is not None and claim.chat_template not in inventory.files:
        yield Support.NONE, "", f"the image has no chat template at {claim.chat_template}. Copy it in."


def _unread(name: str, package: Package | None, what: str) -> _Shortfall:
    if not package:
        return (
            Support.UNKNOWN,
            name,
            f"support is not checkable: the image does not have one {name} installed.",
        )
    message = f"support is not checkable: the {what} of {name} {package.version} could not be read."
    return Support.UNKNOWN, name, f"{message} Another tool's SBOM does not have it; check the image itself."
