"""One forward pass over an ELF file.

The dynamic section says where the symbols and strings are, but comes after them, and patchelf moves any of
them to segments that it appends. So the parts that can hold tables are kept until the file has gone by.
Constants are searched as they pass, and code is stepped over.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, starmap
from typing import NamedTuple

from pinwright.common.files import MIB
from pinwright.inventory.elf.binary import Binary, Symbols, to_facts
from pinwright.inventory.elf.dynamic import read_dynamic
from pinwright.inventory.elf.fatbin import FatbinSearch
from pinwright.inventory.elf.kept import KeptBytes, NotKeptError
from pinwright.inventory.elf.layout import (
    ET_DYN,
    ET_EXEC,
    HEAD,
    PT_DYNAMIC,
    PT_INTERP,
    DamagedElfError,
    Header,
    Layout,
    Reading,
    Segment,
    parse_header,
    parse_layout,
)
from pinwright.inventory.elf.numpy_abi import NumpySearch

KEPT_OF_SEGMENT = 32 * MIB
_KEPT_OF_END = MIB
_WINDOW = 1 << 18
_SHORT_WINDOW = 1 << 10
_ALIGNMENT = 8  # of the windows, so that a fat binary's magic never lies across two

# By the header's machine, and whether the file has 64 bits.
_MACHINES = {
    (62, True): "amd64",
    (183, True): "arm64",
    (3, False): "386",
    (40, False): "arm",
    (21, True): "ppc64le",
    (22, True): "s390x",
    (243, True): "riscv64",
}
_ACCELERATORS = {190, 205, 224, 247}  # CUDA, Intel's and AMD's GPUs, BPF: a driver loads these

# Relative relocations of x86-64 and AArch64. Every linker puts them after the symbols and strings.
_RELOCATIONS = re.compile(rb".{0,23}?(?:.{4}\0{4}(?:\x08\0|\x03\x04)\0{6}.{4}\0{4}){8}", re.DOTALL)


class _Span(NamedTuple):
    start: int
    end: int
    keep: bool
    search: bool
    leads: bool = False  # it starts the first segment, which is kept up to its relocations


def read_binary(size: int) -> Reading[bytes]:
    """Gives no facts for a file that is neither a program nor a library, such as an object file."""
    binary, symbols = Binary(), Symbols()
    try:
        head = yield 0, min(size, HEAD)
        header = parse_header(head)
        if header.kind not in (ET_EXEC, ET_DYN) or header.machine in _ACCELERATORS:
            return b""
        binary = Binary(_MACHINES.get((header.machine, header.wide), f"machine {header.machine}"))
        sweep = _Sweep(size, head)
        for span in _spans(header, head, size):
            yield from sweep.cover(span)
        binary = replace(binary, numpy_abi=sweep.numpy.major, gpu_code=sorted(sweep.fatbins.found))
        binary, symbols = _describe(binary, header, sweep.kept, size)
    except DamagedElfError as error:
        binary = replace(binary, damage=str(error))
    except NotKeptError:
        binary = replace(binary, unread=True)
    return to_facts(binary, symbols)


def _describe(binary: Binary, header: Header, kept: KeptBytes, size: int) -> tuple[Binary, Symbols]:
    layout = parse_layout(header, kept.read(header.segment_table.offset, header.segment_table.size))
    _require_whole(layout, size)
    if loader := layout.first(PT_INTERP):
        path = kept.read(loader.offset, min(loader.size, HEAD)).partition(b"\0")[0]
        binary = replace(binary, interpreter=path.decode("utf-8", "backslashreplace"))
    dynamic = layout.first(PT_DYNAMIC)
    return read_dynamic(binary, layout, dynamic, kept) if dynamic else (binary, Symbols())


def _require_whole(layout: Layout, size: int) -> None:
    if not layout.loads:
        raise DamagedElfError("has no segment to load")
    if (end := max(each.end for each in layout.loads)) > size:
        raise DamagedElfError(f"is cut short: it has {size:,} of at least {end:,} bytes")


def _spans(header: Header, head: bytes, size: int) -> list[_Span]:
    table = header.segment_table
    if table.offset + table.size > size:
        raise DamagedElfError("is cut short before its program headers")
    if table.offset + table.size > len(head):
        # patchelf moved the program headers, to where it also puts the tables that it moves.
        front = min(KEPT_OF_SEGMENT, size)
        back = max(table.offset - KEPT_OF_SEGMENT, front)
        return [_Span(0, front, True, True), _Span(front, back, False, True), _Span(back, size, True, True)]
    layout = parse_layout(header, head[table.offset : table.offset + table.size])
    _require_whole(layout, size)
    fixed = [each for each in layout.loads if not each.writable]
    constants = [each for each in fixed if not each.executable]
    # Older linkers put tables, code and constants in one segment.
    searched = [range(each.offset, each.end) for each in (*fixed[:1], *constants)]
    leading = [_front(each) for each in fixed[:1]]
    kept = list(_other_places_of_tables(layout, fixed, constants))
    edges = sorted(
        {min(edge, size) for each in (*searched, *leading, *kept) for edge in (each.start, each.stop)}
    )

    def span(start: int, end: int) -> _Span:
        is_kept, leads, search = (any(start in each for each in group) for group in (kept, leading, searched))
        return _Span(start, end, is_kept, search, leads)

    return [each for each in starmap(span, pairwise(edges)) if each.keep or each.search]


def _other_places_of_tables(
    layout: Layout, fixed: list[Segment], constants: list[Segment]
) -> Iterator[range]:
    yield from map(_front, filter(None, map(layout.first, (PT_INTERP, PT_DYNAMIC))))
    writable = [each for each in layout.loads if each.writable]
    data = next((each for each in writable if fixed and each.offset > fixed[0].offset), None)
    for each in writable:  # patchelf adds segments, or lengthens the last
        yield _back(each) if each is data else _front(each)
    if layout.first(PT_INTERP) and constants and constants[0] is not fixed[0]:
        yield from (_front(constants[0]), _back(constants[0]))  # Go's linker puts them among the constants


def _front(segment: Segment) -> range:
    return range(segment.offset, min(segment.end, segment.offset + KEPT_OF_SEGMENT))


def _back(segment: Segment) -> range:
    return range(max(segment.offset, segment.end - _KEPT_OF_END), segment.end)


class _Sweep:
    def __init__(self, size: int, head: bytes) -> None:
        self.kept, self.fatbins = KeptBytes(size), FatbinSearch(size)
        self.numpy = NumpySearch(size)
        self._position = 0
        self._is_past_tables = False
        self.kept.add(0, head)

    def cover(self, span: _Span) -> Reading[None]:
        while (start := max(self._position, span.start)) < span.end:
            length = _SHORT_WINDOW if self.fatbins.is_near_entries(start) else _WINDOW
            end = min(start + length - start % _ALIGNMENT, span.end)
            window = yield start, end - start
            if span.keep or (span.leads and not self._is_past_tables):
                self.kept.add(start, window)
                self._is_past_tables |= span.leads and bool(_RELOCATIONS.match(window))
            self._position = end
            if span.search:
                self.numpy.feed(window)
                if (resume := self.fatbins.feed(start, window)) > start:
                    self._position = resume
