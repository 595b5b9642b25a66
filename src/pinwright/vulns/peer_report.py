"""Takes the matches from the CycloneDX report of grype or trivy."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pinwright.common.errors import PinwrightError
from pinwright.common.findings import Finding, Severity
from pinwright.inventory.components import all_components, objects_at, package_of, text_at
from pinwright.inventory.model import Inventory, Package
from pinwright.sbom.foreign import tool_names
from pinwright.sbom.reader import read_document
from pinwright.vulns.coverage import not_checked, release_of, same_versions
from pinwright.vulns.model import Match, Matches, NoVulnerabilityDataError, Rating, Span, lowest_fix
from pinwright.vulns.osv_queries import matched_version
from pinwright.vulns.osv_records import short_summary
from pinwright.vulns.rules import NOT_CHECKED

Json = dict[str, Any]
_HOW = "Make one with `grype -o cyclonedx-json` or `trivy image --scanners vuln --format cyclonedx`."
# trivy states fixes only in this sentence, one for each package.
_TRIVY_ADVICE = re.compile(r"Upgrade (\S+) to version ([^;]+)")


def lists_vulnerabilities(path: Path) -> bool:
    return bool(read_document(path).get("vulnerabilities"))


def match_with_report(inventory: Inventory, path: Path) -> Matches:
    document = read_document(path)
    try:
        return _matches(inventory, document, path)
    except (AttributeError, RecursionError, TypeError, ValueError) as error:
        raise PinwrightError(f"is not a valid CycloneDX report: {error}.", path) from error


def _matches(inventory: Inventory, document: Json, path: Path) -> Matches:
    tools = tool_names(document.get("metadata") or {})
    tool = next((name for name in ("grype", "trivy") if name in tools), next(iter(tools), "an unnamed tool"))
    entries = objects_at(document, "vulnerabilities")
    if "vulnerabilities" not in document and tool != "grype":  # grype leaves an empty list out
        raise NoVulnerabilityDataError(f"is an SBOM, and no vulnerability report. {_HOW}", path)
    listed = {
        text_at(component, "bom-ref") or str(number): package_of(component)
        for number, component in enumerate(all_components(document))
    }
    ours, theirs = same_versions(inventory.packages), same_versions(listed.values())
    missed = [copy for release, copies in ours.items() if release not in theirs for copy in copies]
    if missed and len(missed) == len(inventory.packages):
        raise NoVulnerabilityDataError("names no package of this image. Is it about another one?", path)
    found: dict[tuple[str, tuple[Package, ...]], Match] = {}
    strangers = []
    for entry in entries:
        for package, affected in _affected(entry, listed):
            if release_of(package) not in ours:
                strangers.append(package)
            match = _match(entry, affected, ours.get(release_of(package), [package]))
            found.setdefault((match.id, match.copies), match)
    findings = list(_doubts(path, missed, strangers))
    if not entries and tool != "grype":
        message = f"{path} lists no vulnerability, which is also so where {tool} did not look for any. {_HOW}"
        findings.append(NOT_CHECKED.finding(message))
    states_fixes = tool == "trivy" or not found or any(match.fixed for match in found.values())
    if not states_fixes:
        message = f"{tool}'s report does not say which versions fix them, so all count as fixable."
        findings.append(NOT_CHECKED.finding(message, severity=Severity.NOTE))
    checked = len(inventory.packages) - len(missed)
    return Matches(tuple(found.values()), checked, f"{tool}'s report {path}", tuple(findings), states_fixes)


def _doubts(path: Path, missed: Sequence[Package], strangers: Sequence[Package]) -> Iterator[Finding]:
    if missed:
        yield not_checked(missed, f"{path} does not list them")
    for name in sorted({f"{package.name} {package.version}" for package in strangers}):
        yield NOT_CHECKED.finding(f"{path} is about {name}, which the scan does not show. It still counts.")


def _affected(entry: Json, listed: Mapping[str, Package]) -> Iterator[tuple[Package, Json]]:
    if not (targets := objects_at(entry, "affects")):
        raise ValueError(f"{text_at(entry, 'id')} affects no component")
    for affected in targets:
        reference = text_at(affected, "ref") or ""
        if not (package := listed.get(reference) or listed.get(reference.partition("#")[2])):
            raise ValueError(f"{text_at(entry, 'id')} affects {reference}, which is not a component")
        yield package, affected


def _match(entry: Json, affected: Json, copies: Sequence[Package]) -> Match:
    if not (name := text_at(entry, "id")):
        raise ValueError("a vulnerability has no id")
    aliases = {text_at(reference, "id") or name for reference in objects_at(entry, "references")} - {name}
    ratings = [rating for rating in objects_at(entry, "ratings") if text_at(rating, "severity")]
    # trivy lists every vendor's rating, and goes by that of the advisory's source.
    own = [each for each in ratings if text_at(each, "source", "name") == text_at(entry, "source", "name")]
    words = (Rating.named(text_at(rating, "severity") or "") for rating in own or ratings)
    scores = [float(rating["score"]) for rating in own or ratings if rating.get("score")]
    package = copies[0]
    # Each stated version ends a branch of its own, whose start is not given.
    branches = [Span(version, version) for version in _stated_fixes(entry, affected, package)]
    return Match(
        name,
        tuple(sorted(aliases)),
        tuple(copies),
        Rating.worst_known(words),
        max(scores, default=None),
        short_summary(text_at(entry, "description") or ""),
        lowest_fix(branches, matched_version(package), package.ecosystem),
    )


def _stated_fixes(entry: Json, affected: Json, package: Package) -> list[str]:
    versions = [
        text_at(each, "version") or ""
        for each in objects_at(affected, "versions")
        if each.get("status") == "unaffected"
    ]
    for name, listed in _TRIVY_ADVICE.findall(text_at(entry, "recommendation") or ""):
        if replace(package, name=name.rpartition(":")[2]).key == package.key:
            versions += listed.replace(",", " ").split()
    return versions
