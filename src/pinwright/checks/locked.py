"""Holds an image against a whole lock."""

from collections.abc import Collection, Iterator, Mapping

from pinwright.checks.environment import python_in_use, versions_of
from pinwright.context.pins import parse_version
from pinwright.findings import Finding, Severity
from pinwright.inventory.model import Inventory, Package
from pinwright.requirements import declared_by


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
