"""Which packages a matcher is asked about, and how those that it misses are reported."""

from collections.abc import Iterable, Sequence

from pinwright.common.findings import Finding, some_of
from pinwright.inventory.model import Package
from pinwright.inventory.purls import parse_purl
from pinwright.reports.text import plural
from pinwright.vulns.osv_queries import matched_version
from pinwright.vulns.rules import NOT_CHECKED

Release = tuple[str, str]


def release_of(package: Package) -> Release:
    """The same for one version of a package, whichever tool listed it."""
    parsed = parse_purl(package.purl)
    if parsed and parsed.type in ("maven", "generic"):
        return f"{parsed.type}:{parsed.namespace or ''}:{parsed.name}".lower(), package.version or ""
    return package.key, matched_version(package) if package.ecosystem == "golang" else package.version or ""


def same_versions(packages: Iterable[Package]) -> dict[Release, list[Package]]:
    groups: dict[Release, list[Package]] = {}
    for package in packages:
        groups.setdefault(release_of(package), []).append(package)
    return groups


def not_checked(packages: Sequence[Package], reason: str) -> Finding:
    names = sorted({package.name for package in packages})
    return NOT_CHECKED.finding(f"{plural(len(names), 'package')} not checked ({some_of(names)}): {reason}.")
