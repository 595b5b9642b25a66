"""What `lock` and `bump` do to a project's locks. Nothing is written before `LockUpdate.apply`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pinwright.common.errors import PinwrightError
from pinwright.common.findings import Finding, Severity, by_variant
from pinwright.context import Variant
from pinwright.lock import rules
from pinwright.lock.device import foreign_torch
from pinwright.lock.freshness import lock_findings, lock_state
from pinwright.lock.inputs import LockInputs
from pinwright.lock.packages import PackageLocker
from pinwright.lock.update import LockUpdate
from pinwright.lock.upgrade import Upgrade
from pinwright.project import Project
from pinwright.project.lock_file import Lock

__all__ = ["LOCK_OVERRIDDEN", "lock_findings", "lock_state", "relock", "update_locks"]

LOCK_OVERRIDDEN = rules.LOCK_OVERRIDDEN.id


def update_locks(project: Project, variants: Sequence[Variant], upgrade: Upgrade) -> LockUpdate:
    """A conflict is an error finding."""
    if project.context.is_dynamo:
        message = (
            "is Dynamo's, whose templates read no lock. `pinwright init DIR` writes a project that does."
        )
        raise PinwrightError(message, project.context.path)
    packages = PackageLocker(project, upgrade)
    locks = packages.lock(variants)
    findings = packages.findings
    if not any(rules.LOCK_CONFLICT.gave(finding) for _, finding in findings):
        _refuse_unknown(upgrade, packages.inputs, (project.locks, locks))
        findings += _remarks(project, variants, upgrade, packages.inputs, locks)
    return LockUpdate(project.root, locks, by_variant(findings))


def relock(project: Project, variant_ids: Collection[str]) -> LockUpdate:
    """For those of the variants that have a lock already."""
    variants = [v for v in project.context.variants if v.id in variant_ids and v.id in project.locks]
    update = update_locks(project, variants, Upgrade())
    if conflict := next(filter(rules.LOCK_CONFLICT.gave, update.findings), None):
        raise PinwrightError(f"{conflict.variants[0]} cannot be locked. {conflict.message}")
    return update


def _refuse_unknown(
    upgrade: Upgrade, inputs: Mapping[str, LockInputs], sides: Sequence[Mapping[str, Lock]]
) -> None:
    if upgrade.packages:
        movable = {name for side in sides for each in inputs if each in side for name in side[each].salvaged}
        movable.update(name for each in inputs.values() for name in each.replaceable)
        fixed = {name: package.origin for each in inputs.values() for name, package in each.fixed.items()}
        upgrade.refuse_unknown(movable, fixed)


def _remarks(
    project: Project,
    variants: Sequence[Variant],
    upgrade: Upgrade,
    inputs: Mapping[str, LockInputs],
    locks: Mapping[str, Lock],
) -> Iterator[tuple[str, Finding]]:
    for variant in (variant for variant in variants if variant.id in inputs):
        old, new = project.locks.get(variant.id), locks[variant.id]
        if wrong_torch := foreign_torch(variant, new):
            yield variant.id, replace(wrong_torch, severity=Severity.WARNING)
        if old and upgrade.packages:
            before = {name: package.version for name, package in old.salvaged.items()}
            yield from (
                (variant.id, each) for each in upgrade.unmoved(inputs[variant.id], before, new.versions)
            )
