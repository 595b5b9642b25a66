"""Finds the strings by which a library gives itself away."""

import re
from collections.abc import Callable, Mapping

from pinwright.inventory.elf.layout import HEAD, DamagedElfError, Reading, parse_header, parse_layout

WINDOW = 1 << 18
_OVERLAP = 128  # longer than any match, so that none is lost between windows
_MAX_STRINGS = 16


def string_reader(patterns: Mapping[str, bytes], first_only: bool = False) -> Callable[[int], Reading[bytes]]:
    """Gives a line `name text` for each match, where the text is the pattern's groups.

    A pattern must start with a literal, or the search is a hundred times slower.
    """
    searches = {name: re.compile(pattern, re.DOTALL).finditer for name, pattern in patterns.items()}

    def read(size: int) -> Reading[bytes]:
        found: dict[str, set[bytes]] = {name: set() for name in patterns}
        enough = 1 if first_only else _MAX_STRINGS
        for start, end in _constants((yield 0, min(size, HEAD)), size):
            seam = b""
            for position in range(start, end, WINDOW):
                if not (wanted := [name for name, texts in found.items() if len(texts) < enough]):
                    break
                window = seam + (yield position, min(WINDOW, end - position))
                for name in wanted:
                    matches = (match for match in searches[name](window) if match.end() > len(seam))
                    found[name].update(b"".join(match.groups(b"")) for match in matches)
                seam = window[-_OVERLAP:]
        lines = (name.encode() + b" " + text for name in found for text in sorted(found[name])[:_MAX_STRINGS])
        return b"\n".join(lines)

    return read


def strings_in(facts: str | None) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, _, text in (line.partition(" ") for line in (facts or "").splitlines()):
        found.setdefault(name, []).append(text)
    return found


def _constants(head: bytes, size: int) -> list[tuple[int, int]]:
    """The stretches that can hold strings. Most of a file is code, which newer linkers keep apart."""
    try:
        header = parse_header(head)
        table = header.segment_table
        loads = parse_layout(header, head[table.offset : table.offset + table.size]).loads
    except DamagedElfError:
        return [(0, size)]
    fixed = [each for each in loads if not each.writable]
    code_is_apart = bool(fixed) and not fixed[0].executable
    stretches, position = [], 0
    for each in fixed:
        if not (code_is_apart and each.executable):
            stretches.append((max(each.offset, position), min(each.end, size)))
            position = max(position, each.end)
    return stretches or [(0, size)]
