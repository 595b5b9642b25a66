"""The differences between two images."""

from collections import Counter
from dataclasses import asdict

from pinwright.compare.packages import Change, Comparison, Difference
from pinwright.inventory.model import Presence
from pinwright.reports.text import as_json, markdown_table, markdown_text, printable, table

_JSON_LISTS = {
    "added": (Change.ADDED,),
    "removed": (Change.REMOVED,),
    "changed": (Change.UPGRADED, Change.DOWNGRADED, Change.CHANGED),
    "licenses": (Change.RELICENSED,),
}


def comparison_report(comparison: Comparison, output_format: str) -> str:
    differences = comparison.differences
    if output_format == "json":
        lists = {
            name: [asdict(each) for each in differences if each.change in changes]
            for name, changes in _JSON_LISTS.items()
        }
        return as_json({**lists, "unchanged": comparison.unchanged, "notes": comparison.notes})
    grid, inert = (markdown_table, markdown_text) if output_format == "markdown" else (table, printable)
    counts = Counter(each.change for each in differences)
    tally = [f"{counts[change]} {change}" for change in Change if counts[change]] or ["No differences"]
    # Licence expressions can be long, so they get columns of their own.
    versions = [_row(each) for each in differences if each.change is not Change.RELICENSED]
    licenses = [_row(each) for each in differences if each.change is Change.RELICENSED]
    parts = [
        *([grid(("change", "package", "old", "new"), versions)] if versions else []),
        *([grid(("change", "package", "old licence", "new licence"), licenses)] if licenses else []),
        *(inert(f"note: {note}") for note in comparison.notes),
        f"{', '.join(tally)}; {comparison.unchanged} unchanged.",
    ]
    return "\n\n".join(parts)


def _row(each: Difference) -> tuple[str, ...]:
    mark = "pinned" if each.pinned else None if each.presence is Presence.INSTALLED else each.presence
    name = f"{each.ecosystem}:{each.name}{f' ({mark})' if mark else ''}"
    return each.change, name, each.old or "-", each.new or "-"
