"""Everything that decides a lock's content, and the digest that shows when it is stale."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from pinwright.common.architectures import MACHINES
from pinwright.common.requirements import declared_by, marker_environment, meets
from pinwright.context import Variant
from pinwright.context.plan import InstallPlan, Wanted, python_version


@dataclass(frozen=True)
class Shipped:
    """A package that is there before the lock is installed."""

    version: str
    requires: tuple[str, ...]
    origin: str


@dataclass(frozen=True)
class LockInputs:
    python: str
    platform: str  # as uv names it
    plan: InstallPlan
    held: Mapping[str, Shipped]  # stays as it is, and out of the lock
    replaceable: Mapping[str, str]  # the vendor's versions of what may move
    vendor_limits: Sequence[Wanted]  # what held packages declare about those that may move
    wheels_only: Sequence[str]
    heavy: Sequence[str]

    @cached_property
    def digest(self) -> str:
        plan = self.plan
        lists = (plan.requirements, plan.constraints, plan.omit, plan.override, self.wheels_only, self.heavy)
        document = [
            self.python,
            self.platform,
            *(sorted(map(str, entries)) for entries in lists),
            {name: package.version for name, package in self.held.items()},
            self.replaceable,
        ]
        return f"sha256:{hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()}"

    def layer_of(self, name: str) -> str:
        if _matches(name, self.heavy):
            return "heavy"
        pinned = (wanted.name for wanted in (*self.plan.requirements, *self.plan.constraints) if wanted.pin)
        return "pinned" if name in pinned else "stable"


def lock_inputs(
    variant: Variant, plan: InstallPlan, vendor: Mapping[str, Shipped], vendor_python: str | None = None
) -> LockInputs:
    asked = (*plan.requirements, *plan.constraints, *(wanted for wanted in plan.override if wanted.specifier))
    # A requirement that the vendor's package already meets is no reason to move it.
    free = [
        w.name
        for w in asked
        if w.pin or (w.name in vendor and not meets(vendor[w.name].version, w.specifier))
    ]
    free += [pattern.lower() for pattern in variant.texts("replaceable_packages")]
    held = {name: package for name, package in vendor.items() if not _matches(name, free)}
    replaceable = {name: package.version for name, package in vendor.items() if name not in held}
    for pin in (variant.pins[name] for name in plan.source_builds if name in variant.pins):
        built = Shipped(str(pin.version or 0), (), f"{pin.definition.origin} (built from source)")
        held |= dict.fromkeys(pin.component.python_packages, built)
    python = vendor_python or python_version(variant)
    markers = marker_environment(python, variant.arch)
    limits = [
        Wanted(needed.name, needed.specifier, f"{name} {package.version} in {package.origin}")
        for name, package in held.items()
        for needed in declared_by(_mentioning(package.requires, replaceable), markers)[0]
        # A range that the vendor's own image breaks is not ours to enforce.
        if needed.specifier and meets(replaceable.get(needed.name, ""), needed.specifier)
    ]
    glibc = (variant.text("glibc_version") or "2.35").replace(".", "_")
    wheels_only, heavy = (
        [name.lower() for name in variant.texts(key)] for key in ("wheels_only", "heavy_packages")
    )
    platform = f"{MACHINES[variant.arch]}-manylinux_{glibc}"
    return LockInputs(python, platform, plan, held, replaceable, limits, wheels_only, heavy)


def _mentioning(requires: Sequence[str], names: Mapping[str, str]) -> list[str]:
    """Spares parsing the thousands of requirements of a vendor's image."""
    return [
        text for text in requires if text.lower().replace("_", "-").replace(".", "-").startswith((*names,))
    ]


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
