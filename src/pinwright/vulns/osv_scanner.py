"""Matches packages with osv-scanner, against osv.dev or a folder of its data."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from pinwright.common import process, progress
from pinwright.common.errors import PinwrightError
from pinwright.common.findings import Finding, Severity, some_of
from pinwright.inventory.model import Inventory, Package
from pinwright.inventory.purls import source_package
from pinwright.reports.text import plural
from pinwright.vulns.coverage import not_checked, same_versions
from pinwright.vulns.model import Match, Matches, NoVulnerabilityDataError
from pinwright.vulns.osv_queries import Query, queries_for
from pinwright.vulns.osv_records import matches_in
from pinwright.vulns.rules import NOT_CHECKED

PROGRAM = "osv-scanner"
TIME_LIMIT = 900  # seconds
_CLEAN_OR_VULNERABLE = (0, 1)
_COMPLAINT = 500  # characters

Copies = Sequence[Package]


def match_with_osv_scanner(inventory: Inventory, database: Path | None) -> Matches:
    """Without `database`, the packages' names and versions are sent to osv.dev."""
    if not shutil.which(PROGRAM):
        raise NoVulnerabilityDataError(
            f"{PROGRAM} is not installed. Get version 2 from https://google.github.io/osv-scanner/ or "
            "conda-forge, or pass grype's or trivy's CycloneDX report with --report."
        )
    asked, findings = _plan(inventory, database)
    source = f"{PROGRAM}, with {f'the data in {database}' if database else 'osv.dev'}"
    if not asked:
        if inventory.packages:
            reasons = " ".join(finding.message for finding in findings)
            raise NoVulnerabilityDataError(f"No package of this image could be checked. {reasons}")
        return Matches((), 0, source, tuple(findings))
    checked = len({copy for groups in asked.values() for copies in groups for copy in copies})
    progress.say(f"Matching {plural(checked, 'package')}: {source}")
    finished = _run(asked, database)
    if finished.complaint:
        findings.append(NOT_CHECKED.finding(f"{PROGRAM} warns: {finished.complaint[:_COMPLAINT]}"))
    try:
        # Several queries may stand for one package, and find the same record.
        found = {(match.id, match.copies): match for match in _matches(json.loads(finished.stdout), asked)}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise PinwrightError(f"{PROGRAM}'s answer cannot be read ({error!r}). Use version 2.") from error
    return Matches(tuple(found.values()), checked, source, tuple(findings))


def _plan(inventory: Inventory, database: Path | None) -> tuple[dict[Query, list[Copies]], list[Finding]]:
    """What to ask, and findings for the packages that cannot be asked about."""
    available = _ecosystems_in(database) if database else None
    asked: dict[Query, list[Copies]] = {}
    skipped: dict[str, list[Package]] = {}
    headers = []
    for copies in same_versions(inventory.packages).values():
        package = copies[0]
        queries = queries_for(package, inventory.image.os)
        if package.ecosystem == "deb" and source_package(package)[0] == "linux":
            headers.append(package.name)
        elif not queries:
            skipped.setdefault(f"OSV has no data for these {package.ecosystem} packages", []).extend(copies)
        elif available is not None and queries[0].database not in available:
            skipped.setdefault(f"{database} has no data for {queries[0].database}", []).extend(copies)
        elif not package.version:
            skipped.setdefault("their version is unknown", []).extend(copies)
        else:
            for query in queries:
                asked.setdefault(query, []).append(copies)
    findings = [not_checked(packages, reason) for reason, packages in skipped.items()]
    if headers:
        message = f"Not checked, since a container runs its host's kernel: {some_of(headers)}."
        findings.append(NOT_CHECKED.finding(message, severity=Severity.NOTE))
    return asked, findings


def _ecosystems_in(database: Path) -> set[str]:
    """osv-scanner goes on past a missing or damaged file, and would call its packages clean."""
    names = set()
    for path in database.glob("osv-scanner/*/all.zip"):
        try:
            with zipfile.ZipFile(path) as archive:
                if any(name.endswith(".json") for name in archive.namelist()):
                    names.add(path.parent.name)
        except zipfile.BadZipFile as error:
            raise PinwrightError("is not a whole zip file. Download it again.", path) from error
    if not names:
        raise NoVulnerabilityDataError(
            "holds no vulnerability data. It should have files such as osv-scanner/PyPI/all.zip.", database
        )
    return names


def _run(queries: Collection[Query], database: Path | None) -> process.Finished:
    """The scanner's own list format can name a distribution's release and source package; an SBOM cannot."""
    command = [
        PROGRAM,
        "scan",
        "source",
        "--format=json",
        "--all-packages",
        "--all-vulns",
        "--verbosity=warn",
    ]
    command += ["--offline"] if database else []
    with tempfile.TemporaryDirectory(prefix="pinwright-") as folder:
        # A list for each ecosystem: within one, a crate and a wheel of one name and version count as one.
        for number, (_, alike) in enumerate(groupby(sorted(queries), lambda query: query.ecosystem)):
            listing = {"results": [{"packages": [{"package": asdict(query)} for query in alike]}]}
            Path(folder, f"{number}.json").write_text(json.dumps(listing))
            command.append(f"--lockfile=osv-scanner:{number}.json")
        cache = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(database.absolute())} if database else {}
        finished = process.run(command, seconds=TIME_LIMIT, folder=Path(folder), environment=cache)
    if finished.status not in _CLEAN_OR_VULNERABLE:
        cause = finished.complaint[:_COMPLAINT] if finished.status else f"it took over {TIME_LIMIT} s"
        advice = "" if database else " Without a way to osv.dev, pass --db DIR."
        raise NoVulnerabilityDataError(f"{PROGRAM} failed: {cause.rstrip('.')}.{advice}")
    return finished


def _matches(answer: Any, asked: Mapping[Query, Sequence[Copies]]) -> Iterator[Match]:
    answered = {
        Query(*(entry["package"][field] for field in ("ecosystem", "name", "version"))): entry
        for result in answer["results"]
        for entry in result["packages"]
    }
    if dropped := [f"{query.name} {query.version}" for query in asked if query not in answered]:
        raise PinwrightError(f"{PROGRAM} gave no answer for {some_of(dropped)}.")
    for query, entry in answered.items():
        for copies in asked[query]:
            yield from matches_in(entry.get("vulnerabilities") or (), query, copies)
