"""Holds a vendor's image against the pins of a variant that extends it."""

from collections.abc import Iterator

from pinwright.common.findings import Finding, Severity
from pinwright.context import Variant
from pinwright.context.plan import install_plan
from pinwright.inventory.model import Inventory
from pinwright.verify.pins import NOT_CHECKABLE, PinResult, match_pins


def vendor_findings(variant: Variant, from_image: Inventory) -> Iterator[Finding]:
    """Errors for what the vendor must ship and does not; notes for what the build will put right."""
    plan = install_plan(variant)
    if not plan.on_vendor_image:
        return
    for result in match_pins(variant, from_image):
        name = result.pin.component.name
        if result.met:
            continue
        has = f"{variant.from_image} has {_found(result)}, and the pin is {result.pin.text}."
        if name not in plan.vendor_ships:
            step = "builds it from source" if name in plan.source_builds else "installs it"
            yield _finding(variant, result, "template-installs", Severity.NOTE, f"{has} The template {step}.")
        elif all(finding.rule == NOT_CHECKABLE for finding in result.findings):
            message = f"{has} That is not checkable here; `pinwright verify` holds the built image."
            yield _finding(variant, result, NOT_CHECKABLE, Severity.WARNING, message)
        else:
            remedy = "The vendor must ship it: change the pin or the image's tag."
            yield _finding(variant, result, "vendor-pin", Severity.ERROR, f"{has} {remedy}")


def _found(result: PinResult) -> str:
    found = sorted({f"{each.name} {each.version or 'of unknown version'}" for each in result.found})
    return ", ".join(found) or f"no {result.pin.component.name}"


def _finding(variant: Variant, result: PinResult, rule: str, severity: Severity, message: str) -> Finding:
    pin = result.pin
    return Finding(rule, severity, pin.component.name, message, *pin.definition.place, (variant.id,))
