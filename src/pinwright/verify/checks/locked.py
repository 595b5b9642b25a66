"""Holds an image against a whole lock."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from pinwright.common.findings import Finding, Severity
from pinwright.common.requirements import declared_by, marker_environment
from pinwright.common.versions import parse_version
from pinwright.context.plan import install_plan, listed_requirements, python_version
from pinwright.inventory.environment import python_in_use, versions_of
from pinwright.inventory.model import Inventory, Package
from pinwright.lock.locking import lock_state
from pinwright.project.wheels import serving_wheels
from pinwright.verify.subject import Subject


def locked_findings(
    locked: Mapping[str, str],
    lock_path: str,
    inventory: Inventory,
    vendor: Mapping[str, Package] | None,
    unlocked: Collection[str],
) -> Iterator[Finding]:
    """`unlocked` names what the templates add outside the lock. `vendor` is None where it is not known."""
    installed = python_in_use(inventory)
    for name, version in locked.items():
        found = versions_of(installed.get(name, ()))
        if [parse_version(each) for each in found] != [parse_version(version)]:
            message = f"the lock has {name} {version}, but the image has {' and '.join(found) or 'none'}."
            yield Finding(
                "lock-mismatch", Severity.ERROR, name, f"{message} Rebuild from the lock.", lock_path
            )
    for name in sorted(installed.keys() - locked.keys() - set(unlocked)):
        found = versions_of(installed[name])
        before = vendor.get(name) if vendor else None
        if not before or before.version not in found:
            message = f"the image has {name} {' and '.join(found)}, which is not in the lock"
            if vendor is None:
                message += ". Its base may have brought it; an image that pinwright built would say so."
                yield Finding("lock-extra", Severity.WARNING, name, message, lock_path)
            else:
                message += " and did not come with the base. Add it to `requirements`, or rebuild."
                yield Finding("lock-extra", Severity.ERROR, name, message, lock_path)


def with_dependencies(names: Collection[str], inventory: Inventory, markers: dict[str, str]) -> set[str]:
    installed, reached = python_in_use(inventory), set[tuple[str, tuple[str, ...]]]()
    pending: list[tuple[str, tuple[str, ...]]] = [(name, ()) for name in names]
    while pending:
        if (current := pending.pop()) not in reached:
            reached.add(current)
            for package in installed.get(current[0], ()):
                declared, _ = declared_by(package.requires or (), markers, current[1])
                pending += [(needed.name, needed.extras) for needed in declared]
    return {name for name, _ in reached}


POSITION = 3


def check(subject: Subject) -> Iterator[Finding]:
    project, variant, inventory = subject.project, subject.variant, subject.inventory
    if not project.has_templates and not project.locks:
        return
    if state := lock_state(project, variant, subject.corpus):
        # An image cannot be wrong for differing from a lock that is itself out of date.
        yield replace(state, severity=Severity.WARNING) if state.severity is Severity.ERROR else state
    elif lock := project.locks.get(variant.id):
        plan = install_plan(variant)
        tools = [wanted.name for wanted in listed_requirements(variant, "dev_requirements")]
        tools += variant.texts("unlocked_packages")
        unlocked = with_dependencies(
            tools, inventory, marker_environment(python_version(variant), variant.arch)
        )
        unlocked.update(wheel.name for wheel in serving_wheels(project.root, variant))
        unlocked.update(
            name for built in plan.source_builds for name in variant.components[built].python_packages
        )
        yield from locked_findings(lock.versions, lock.relative_path, inventory, subject.vendor, unlocked)
