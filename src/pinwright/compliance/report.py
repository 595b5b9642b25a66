"""An audit as a summary, a CSV table and NOTICES."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from pinwright.compliance.audit import Audit
from pinwright.compliance.policy import LicenseWaiver
from pinwright.compliance.verdicts import LicenseOutcome
from pinwright.inventory.model import Package
from pinwright.reports.text import plural, printable

NOTICES_FILE = "NOTICES.txt"
_RULE = "=" * 78
_COLUMNS = (
    "ecosystem",
    "name",
    "version",
    "license",
    "outcome",
    "reason",
    "presence",
    "owner",
    "path",
    "supplier",
    "purl",
)


def outcome_counts(audit: Audit) -> dict[LicenseOutcome, int]:
    counts = Counter(verdict.outcome for verdict in audit.verdicts)
    return {outcome: counts[outcome] for outcome in LicenseOutcome}


def policy_name(audit: Audit) -> str:
    return audit.policy.file or "pinwright's default"


def summary_lines(audit: Audit) -> list[str]:
    tally = ", ".join(f"{count} {outcome}" for outcome, count in outcome_counts(audit).items() if count)
    total = plural(len(audit.inventory.packages), "package")
    return [
        f"Image: {audit.inventory.image.name}",
        f"Baseline: {audit.baseline or 'none'}",
        f"Policy: {policy_name(audit)}",
        f"Audited {len(audit.verdicts)} of {total}{': ' if tally else ''}{tally}.",
    ]


def summary_document(audit: Audit, unused: Sequence[LicenseWaiver]) -> dict[str, object]:
    return {
        "image": audit.inventory.image.name,
        "baseline": audit.baseline,
        "packages": len(audit.inventory.packages),
        "outcomes": outcome_counts(audit),
        "unused_exceptions": [
            {"ecosystem": each.ecosystem, "name": each.name, "version": each.version, "line": each.line}
            for each in unused
        ],
    }


def packages_csv(audit: Audit) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for verdict in audit.verdicts:
        own = {"outcome": verdict.outcome, "reason": verdict.reason}
        cells = (own[name] if name in own else getattr(verdict.package, name) for name in _COLUMNS)
        writer.writerow(_inert(cell or "") for cell in cells)
    return buffer.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return re.sub(r"^(?=\s*[=+@-])", "'", printable(cell))


def without_text(audit: Audit) -> list[Package]:
    return [each.package for each in audit.verdicts if not audit.inventory.license_texts.get(each.package)]


def notices(audit: Audit) -> str:
    """Each distinct text stands once, below the packages that carry it."""
    carriers: dict[str, dict[str, None]] = defaultdict(dict)
    for verdict in audit.verdicts:
        for path, text in sorted(audit.inventory.license_texts.get(verdict.package, {}).items()):
            carriers[text.strip("\n")][f"{_title(verdict.package)}\n    {printable(path)}"] = None
    scope = f"adds to {audit.baseline}" if audit.baseline else "holds"
    sections = [
        "Third-party notices\n\n"
        + printable(f"The packages that the image {scope}, with the licence texts found in it."),
        *("\n".join([_RULE, *titles, _RULE, "", text]) for text, titles in carriers.items()),
    ]
    if bare := dict.fromkeys(map(_title, without_text(audit))):
        sections.append("\n".join([_RULE, "No licence text was found for these packages", _RULE, "", *bare]))
    return "\n\n".join(sections) + "\n"


def _title(package: Package) -> str:
    inside = f", in {package.owner}" if package.owner else ""
    return printable(
        f"{package.key} {package.version or '(no version)'}{inside}: {package.license or 'licence unknown'}"
    )
