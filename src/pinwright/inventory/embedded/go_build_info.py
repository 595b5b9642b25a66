"""The build information that Go's linker puts in a binary."""

import re

from pinwright.common.files import MIB
from pinwright.inventory.elf.layout import ET_DYN, ET_EXEC, HEAD, DamagedElfError, Reading, read_layout

UNREADABLE = b"?"
_MAGIC = b"\xff Go buildinf:"
_ALIGNMENT = 16
_WINDOW = 1 << 16
_HEADER = 32
_INLINE_STRINGS = 2  # a flag, set since Go 1.18
_SENTINEL = 16  # bytes around the module list
_MAX_BUILD_INFO = MIB


def read_build_info(size: int) -> Reading[bytes]:
    """The Go version and the module lines, or nothing for another kind of file."""
    try:
        layout = yield from read_layout(size)
    except DamagedElfError:
        return b""
    if layout.header.kind not in (ET_EXEC, ET_DYN):
        return b""
    table = layout.header.segment_table
    position = table.offset if table.offset + table.size > HEAD else 0  # of the last request
    for segment in (each for each in layout.loads if each.writable):
        # Windows stay aligned as the linker aligns the magic, so it never straddles two of them.
        first = max(segment.offset - segment.offset % _ALIGNMENT, position + -position % _ALIGNMENT)
        end = min(segment.end + -segment.end % _ALIGNMENT, size)
        for position in range(first, end, _WINDOW):
            window = yield position, min(_WINDOW, end - position)
            at = window.find(_MAGIC)
            while at > 0 and at % _ALIGNMENT:  # the constant, in a program that reads Go binaries
                at = window.find(_MAGIC, at + 1)
            if at >= 0:
                return _decode((yield position + at, min(_MAX_BUILD_INFO, size - position - at)))
    return b""


def _decode(block: bytes) -> bytes:
    if len(block) < _HEADER or not block[len(_MAGIC) + 1] & _INLINE_STRINGS:
        return UNREADABLE
    strings, at = [], _HEADER
    for _ in range(2):
        length = re.match(rb"[\x80-\xff]{0,3}[\0-\x7f]", block[at : at + 4])  # a varint
        if length is None:
            return UNREADABLE
        start = at + len(length[0])
        at = start + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(length[0]))
        strings.append(block[start:at])
    if at > len(block):
        return UNREADABLE
    # Build settings are left behind: linker flags may hold secrets.
    lines = strings[1][_SENTINEL:-_SENTINEL].splitlines()
    return b"\n".join([strings[0], *(line for line in lines if not line.startswith(b"build\t"))])
