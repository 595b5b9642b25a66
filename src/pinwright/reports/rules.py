"""The catalogue of rules as text, JSON and the page in the docs."""

from collections.abc import Sequence

from pinwright.common.rules import Rule
from pinwright.reports.text import as_json

_PAGE_HEAD = """\
# Rules

Every finding names one of these rules. The severity is the worst that the rule gives.
`pinwright rules RULE` prints one of them, and `pinwright rules --format markdown` writes this page.

| Rule | Severity | Meaning | Remedy |
|---|---|---|---|"""


def rules_report(rules: Sequence[Rule], output_format: str) -> str:
    if output_format == "json":
        return as_json(
            [{"rule": r.id, "severity": r.severity, "meaning": r.meaning, "remedy": r.remedy} for r in rules]
        )
    if output_format == "markdown":  # the texts are our own, and are Markdown already
        rows = ((f"`{rule.id}`", rule.severity, rule.meaning, rule.remedy) for rule in rules)
        cells = ([cell.replace("|", r"\|") for cell in row] for row in rows)
        return "\n".join([_PAGE_HEAD, *(f"| {' | '.join(row)} |" for row in cells)])
    return "\n\n".join(f"{rule.id} ({rule.severity})\n  {rule.meaning}\n  {rule.remedy}" for rule in rules)
