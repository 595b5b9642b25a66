"""Whether a team's serving wheels fit a variant's pins, before anything is built."""

from collections.abc import Iterator, Sequence

from packaging.specifiers import SpecifierSet

from pinwright.common.findings import Finding, Severity
from pinwright.common.requirements import declared_by, marker_environment, meets
from pinwright.context import Variant
from pinwright.context.plan import install_plan, python_version
from pinwright.project.wheels import Wheel


def serving_findings(variant: Variant, wheels: Sequence[Wheel]) -> Iterator[Finding]:
    if not (folder := variant.text("serving_wheels")):
        return
    if not wheels:
        message = (
            f"serving_wheels asks for a serving layer, but {folder} has no wheel. Build it, or unset the key."
        )
        yield Finding(
            "serving-layer", Severity.ERROR, None, message, *variant.definitions["serving_wheels"].place
        )
    plan, markers = install_plan(variant), marker_environment(python_version(variant), variant.arch)
    pins = variant.python_pins
    overrides = {wanted.name: wanted for wanted in plan.override}
    for wheel in wheels:
        extras = (*plan.extras.get(wheel.name, ()), variant.framework)
        for needed in declared_by(wheel.requires, markers, extras)[0]:
            if not (pin := pins.get(needed.name)) or not pin.specifier:
                continue
            if pin.version:
                fits = meets(str(pin.version), needed.specifier)
            else:
                fits = not (pin.specifier & SpecifierSet(needed.specifier)).is_unsatisfiable()
            if not fits:
                message = f"{wheel.file} requires {needed.name}{needed.specifier}, but the pin is {pin.text}."
                if waiver := overrides.get(needed.name):
                    severity, message = Severity.NOTE, f"{message} {waiver.origin} says why: {waiver.reason}"
                else:
                    severity = Severity.ERROR
                    message += f" Change the pin, or list {needed.name} under `override` with a reason."
                yield Finding("serving-layer", severity, needed.name, message, *pin.definition.place)
