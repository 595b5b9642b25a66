"""What a scan says on its way."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from pinwright.common.findings import some_of
from pinwright.inventory.model import Gap
from pinwright.reports.text import plural

_PATHS_SHOWN = 3


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def reading_line(unread: int, total: int, size: int) -> str:
    return f"Reading {unread} of {plural(total, 'layer')}" + (f" ({megabytes(size)})." if size else ".")


def gap_warnings(gaps: Sequence[Gap]) -> Iterator[str]:
    ordered = sorted(gaps, key=lambda gap: (gap.ecosystem, gap.reason))
    for (ecosystem, reason), alike in groupby(ordered, key=lambda gap: (gap.ecosystem, gap.reason)):
        paths = [gap.path for gap in alike]
        yield f"warning: gap in {ecosystem} packages at {some_of(paths, _PATHS_SHOWN)}: {reason}"
