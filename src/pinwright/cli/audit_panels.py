"""Gathers what the audit's page shows of vulnerabilities, loading and the signature."""

from pinwright.common.findings import Severity
from pinwright.compliance.panels import Panel, Panels, TableRow
from pinwright.reports.text import plural
from pinwright.vulns.model import Assessment, Vulnerability
from pinwright.vulns.report import HEADER, advisory_address, cells


def gather_panels(assessment: Assessment | None) -> Panels:
    by_verify = Panel.unchecked("`pinwright verify` checks this.")
    return Panels(_vulnerabilities(assessment), by_verify, by_verify)


def _vulnerabilities(assessment: Assessment | None) -> Panel:
    if assessment is None:
        return Panel.unchecked("Pass --vulns to ask osv.dev, or --db DIR to match offline.")
    figure = f"{len(assessment.open)} open" if assessment.open else "None open"
    rows = [
        TableRow(cells(each), _tone(each), advisory_address(each), each.summary)
        for each in assessment.vulnerabilities
    ]
    summary = (
        f"{len(rows) or 'None'} known in {plural(assessment.checked, 'package')}, by {assessment.source}."
    )
    return Panel(figure, summary, assessment.findings, HEADER, rows)


def _tone(vulnerability: Vulnerability) -> Severity:
    if vulnerability.fails:
        return Severity.ERROR
    return Severity.WARNING if vulnerability.status.is_open else Severity.NOTE
