"""One forward pass over an ELF file.

The dynamic section says where the symbols and strings are, but comes after them, and patchelf moves any of
them to segments that it appends. So the parts that can hold tables are kept until the file has gone by.
Constants are searched as they pass, and code is stepped over.
"""

from dataclasses import replace
from itertools import pairwise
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
    parse_header,
    parse_layout,
)

KEPT_OF_SEGMENT = 32 * MIB
_KEPT_OF_END = MIB
_WINDOW = 1 << 18
_SHORT_WINDOW = 1 << 10
_ALIGNMENT = 8  # of a fat binary, so that its magic never lies across two windows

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

# numpy's headers import this module. Those of numpy 2 try `numpy._core` first, and `numpy.core` after it.
_NUMPY_MODULE = b"core._multiarray_umath"
_NUMPY_ABIS = {b"numpy." + _NUMPY_MODULE + b"\0": 1, b"numpy._" + _NUMPY_MODULE + b"\0": 2}
_SEAM = 32


class _Span(NamedTuple):
    start: int
    end: int
    keep: bool
    search: bool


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
        binary = replace(binary, numpy_abi=sweep.numpy_abi, gpu_code=sorted(sweep.fatbins.found))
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
    # Older linkers put tables, code and constants in one segment. Go's puts tables after the constants.
    searched = [range(each.offset, each.end) for each in (*fixed[:1], *constants)]
    with_tables = (*fixed[:1], *constants[:1], *(each for each in layout.loads if each.writable))
    named = filter(None, map(layout.first, (PT_INTERP, PT_DYNAMIC)))
    kept = [
        range(each.offset, min(each.end, each.offset + KEPT_OF_SEGMENT)) for each in (*with_tables, *named)
    ]
    kept += [range(max(each.offset, each.end - _KEPT_OF_END), each.end) for each in constants[:1]]
    edges = sorted({min(edge, size) for each in (*searched, *kept) for edge in (each.start, each.stop)})
    spans = (
        _Span(start, end, any(start in each for each in kept), any(start in each for each in searched))
        for start, end in pairwise(edges)
    )
    return [span for span in spans if span.keep or span.search]


class _Sweep:
    def __init__(self, size: int, head: bytes) -> None:
        self.kept, self.fatbins = KeptBytes(size), FatbinSearch(size)
        self.numpy_abi: int | None = None
        self._position = 0
        self._seam = b""
        self.kept.add(0, head)

    def cover(self, span: _Span) -> Reading[None]:
        while (start := max(self._position, span.start)) < span.end:
            length = _SHORT_WINDOW if self.fatbins.is_near_entries(start) else _WINDOW
            end = min(start + length - start % _ALIGNMENT, span.end)
            window = yield start, end - start
            if span.keep:
                self.kept.add(start, window)
            resume = self._search(start, window) if span.search else end
            self._position = resume if resume > start else end

    def _search(self, start: int, window: bytes) -> int:
        for text in (self._seam + window[:_SEAM], window):
            if _NUMPY_MODULE in text:
                named = (major for name, major in _NUMPY_ABIS.items() if name in text)
                self.numpy_abi = max((self.numpy_abi or 0, *named)) or None
        self._seam = window[-_SEAM:]
        return self.fatbins.feed(start, window)
