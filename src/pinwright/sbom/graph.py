"""Which installed Python package depends on which, from their declared requirements."""

from collections.abc import Iterator
from contextlib import suppress

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement

from pinwright.inventory.model import Inventory, Package, Presence, package_key

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def dependency_graph(inventory: Inventory) -> dict[Package, set[Package]]:
    """Has an entry only where the dependencies are known. Edges lead to packages that are present."""
    installed = [
        package
        for package in inventory.packages
        if package.ecosystem == "pypi" and package.presence is Presence.INSTALLED
    ]
    by_place = {(package.environment, package.key): package for package in installed}
    search_path = inventory.python.search_path if inventory.python else ()
    markers = _marker_values(inventory)
    graph: dict[Package, set[Package]] = {
        package: set() for package in installed if package.requires is not None
    }
    pending = [(package, "") for package in graph]
    seen = set(pending)
    while pending:
        package, extra = pending.pop()
        places = search_path if package.environment in search_path else (package.environment,)
        for requirement in _active(package, extra, markers):
            key = package_key("pypi", requirement.name)
            target = next((by_place[place, key] for place in places if (place, key) in by_place), None)
            if target is None:
                continue
            if target is not package:
                graph[package].add(target)
            asked = {(target, name) for name in requirement.extras if target in graph} - seen
            seen |= asked
            pending += asked
    return graph


def _active(package: Package, extra: str, markers: dict[str, str]) -> Iterator[Requirement]:
    for line in package.requires or ():
        if not extra and "extra ==" in line and " or " not in line:
            continue  # most lines are like this, and parsing them is most of the work
        with suppress(ValueError, UndefinedComparison, UndefinedEnvironmentName):
            requirement = Requirement(line)
            if not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra}):
                yield requirement


def _marker_values(inventory: Inventory) -> dict[str, str]:
    """All of them, so that nothing of the scanning machine shows in the SBOM."""
    arch = [*(inventory.image.platform or "").split("/"), ""][1]
    version = (inventory.python.version if inventory.python else None) or "3.12"
    return {
        "implementation_name": "cpython",
        "implementation_version": version,
        "os_name": "posix",
        "platform_machine": _MACHINES.get(arch, arch),
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": "Linux",
        "platform_version": "",
        "python_full_version": version,
        "python_version": ".".join(version.split(".")[:2]),
        "sys_platform": "linux",
    }
