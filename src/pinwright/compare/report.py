"""The differences between two images."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from pinwright.common.findings import some_of
from pinwright.compare.packages import Difference, Movement
from pinwright.compare.run import ImageComparison
from pinwright.inventory.model import Presence
from pinwright.reports.text import as_json, markdown_table, markdown_text, plural, printable, table

_JSON_LISTS = {
    "added": (Movement.ADDED,),
    "removed": (Movement.REMOVED,),
    "changed": (Movement.UPGRADED, Movement.DOWNGRADED, Movement.CHANGED),
    "licenses": (Movement.RELICENSED,),
}


def comparison_report(comparison: ImageComparison, output_format: str) -> str:
    if output_format == "json":
        return as_json(_document(comparison))
    grid, inert = (markdown_table, markdown_text) if output_format == "markdown" else (table, printable)
    tables = [grid(header, rows) for header, rows in _tables(comparison) if rows]
    notes = (inert(f"note: {note}") for note in (*comparison.packages.notes, *comparison.unchecked))
    return "\n\n".join([*tables, *notes, *_pull_line(comparison), _tally(comparison)])


def _document(comparison: ImageComparison) -> dict[str, object]:
    packages = comparison.packages
    return {
        **{
            name: [asdict(each) for each in packages.differences if each.change in changes]
            for name, changes in _JSON_LISTS.items()
        },
        "unchanged": packages.unchanged,
        "notes": packages.notes,
        "files": list(map(asdict, comparison.files)),
        "settings": list(map(asdict, comparison.settings)),
        "lost_gpu_architectures": list(map(asdict, comparison.lost_architectures)),
        "pull": comparison.pull and asdict(comparison.pull),
        "unchecked": comparison.unchecked,
    }


def _tables(comparison: ImageComparison) -> Iterator[tuple[tuple[str, ...], list[tuple[str, ...]]]]:
    differences = comparison.packages.differences
    # Licence expressions can be long, so they get columns of their own.
    yield (
        ("change", "package", "old", "new"),
        [_row(each) for each in differences if each.change is not Movement.RELICENSED],
    )
    yield (
        ("change", "package", "old licence", "new licence"),
        [_row(each) for each in differences if each.change is Movement.RELICENSED],
    )
    yield (
        ("package", "version", "files that changed"),
        [
            (f"{each.ecosystem}:{each.name}", each.version or "-", some_of(each.paths))
            for each in comparison.files
        ],
    )
    yield (
        ("setting", "old", "new"),
        [(each.name, each.old or "-", each.new or "-") for each in comparison.settings],
    )
    yield (
        ("package", "lost GPU architectures"),
        [(each.package, ", ".join(each.architectures)) for each in comparison.lost_architectures],
    )


def _pull_line(comparison: ImageComparison) -> list[str]:
    if not (pull := comparison.pull) or not pull.layers:
        return []
    size = f", {pull.bytes / 1e6:,.1f} MB" if pull.bytes else ""
    return [f"A node that has the old image pulls {plural(pull.layers, 'layer')}{size}."]


def _tally(comparison: ImageComparison) -> str:
    counts = Counter(each.change for each in comparison.packages.differences)
    tally = [f"{counts[change]} {change}" for change in Movement if counts[change]]
    tally += [f"{len(comparison.files)} with other files"] if comparison.files else []
    tally += [plural(len(comparison.settings), "other setting")] if comparison.settings else []
    return f"{', '.join(tally) or 'No differences'}; {comparison.packages.unchanged} unchanged."


def _row(each: Difference) -> tuple[str, ...]:
    mark = "pinned" if each.pinned else None if each.presence is Presence.INSTALLED else each.presence
    name = f"{each.ecosystem}:{each.name}{f' ({mark})' if mark else ''}"
    return each.change, name, each.old or "-", each.new or "-"
