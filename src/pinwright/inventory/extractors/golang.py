"""Go modules, from the build information that the linker puts in a binary."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace

from pinwright.common.files import MIB
from pinwright.inventory.extractors.native import locate
from pinwright.inventory.model import Package, Presence
from pinwright.inventory.purls import purl
from pinwright.inventory.readers import Reader, Reading
from pinwright.inventory.survey import Found, Survey

_MAGIC = b"\xff Go buildinf:"
_ALIGNMENT = 16
_WINDOW = 1 << 16
_HEADER = 32
_INLINE_STRINGS = 2  # a flag, set since Go 1.18
_SENTINEL = 16  # bytes around the module list
_MAX_BUILD_INFO = MIB
_ELF_HEAD = 4096  # linkers put the program headers right after the file header
_LOAD, _WRITABLE = 1, 2
_UNREADABLE = b"?"


def read_build_info(size: int) -> Reading:
    """The Go version and the module lines, or nothing for another kind of file."""
    head = yield 0, _ELF_HEAD
    start = 0
    for offset, length in _data_segments(head):
        # Windows stay aligned as the linker aligns the magic, so it never straddles two of them.
        start, end = max(start, offset - offset % _ALIGNMENT), min(offset + length, size)
        while start < end:
            window = yield start, min(_WINDOW, end + -end % _ALIGNMENT - start)
            at = window.find(_MAGIC)
            while at > 0 and at % _ALIGNMENT:  # the constant, in a program that reads Go binaries
                at = window.find(_MAGIC, at + 1)
            if at >= 0:
                return _decode((yield start + at, _MAX_BUILD_INFO))
            start += len(window)
    return b""


def _data_segments(head: bytes) -> list[tuple[int, int]]:
    """Offset and size of each writable segment of an ELF file."""
    if not head.startswith(b"\x7fELF") or len(head) < 64:
        return []
    order, wide = "<" if head[5] == 1 else ">", head[4] == 2
    table, entry_size, count = struct.unpack_from(order + ("32xQ14xHH" if wide else "28xI10xHH"), head)
    layout = struct.Struct(order + ("IIQ16xQ" if wide else "II8xI4xI"))
    segments = set()
    for at in range(table, min(table + count * entry_size, len(head) - layout.size + 1), entry_size or 1):
        kind, *rest = layout.unpack_from(head, at)
        flags, offset, size = rest if wide else (rest[2], rest[0], rest[1])
        if kind == _LOAD and flags & _WRITABLE:
            segments.add((offset, size))
    return sorted(segments)


def _decode(block: bytes) -> bytes:
    if len(block) < _HEADER or not block[len(_MAGIC) + 1] & _INLINE_STRINGS:
        return _UNREADABLE
    strings, at = [], _HEADER
    for _ in range(2):
        length = re.match(rb"[\x80-\xff]{0,3}[\0-\x7f]", block[at : at + 4])  # a varint
        if length is None:
            return _UNREADABLE
        start = at + len(length[0])
        at = start + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(length[0]))
        strings.append(block[start:at])
    if at > len(block):
        return _UNREADABLE
    # Build settings are left behind: linker flags may hold secrets.
    lines = strings[1][_SENTINEL:-_SENTINEL].splitlines()
    return b"\n".join([strings[0], *(line for line in lines if not line.startswith(b"build\t"))])


BINARY = Reader("go_binary", 1, magics=(b"\x7fELF",), read=read_build_info)
READERS = (BINARY,)


def extract(survey: Survey, found: Found) -> None:
    files = survey.files
    for path in files.paths_for(BINARY):
        info = files.text(path, BINARY)
        if not info or files.real_path(path) != path:
            continue
        if info == _UNREADABLE.decode():
            found.gap("golang", path, "Its build information is damaged, or from a Go before 1.18.")
            continue
        presence, environment, owner = locate(survey, path)
        place = Package(
            "golang",
            "",
            None,
            presence,
            path,
            files.layer_of(path),
            environment,
            owner.key if owner else None,
        )
        found.packages += _packages(info, place)


def _packages(info: str, place: Package) -> Iterator[Package]:
    def module(base: Package, name: str, version: str | None) -> Package:
        namespace, _, last = name.rpartition("/")
        version = None if version in ("", "(devel)") else version
        return replace(base, name=name, version=version, purl=purl("golang", last, version, namespace))

    toolchain, *lines = info.split("\n")
    rows = [row for line in lines if len(row := [*line.split("\t"), ""]) > 2 and row[1]]
    mains = [
        row
        for kind in ("mod", "path")
        for row in rows
        if row[0] == kind and row[1] != "command-line-arguments"
    ]
    if mains:
        main = module(place, mains[0][1], mains[0][2])
        yield main
        place = replace(place, owner=main.key)
    if place.presence is not Presence.CACHED:
        place = replace(place, presence=Presence.VENDORED, environment=None)
    yield replace(
        module(place, "stdlib", toolchain.partition(" ")[0].removeprefix("go")), license="BSD-3-Clause"
    )
    for row, following in zip(rows, [*rows[1:], [""]], strict=False):
        if row[0] != "dep":
            continue
        if following[0] != "=>":
            yield module(place, row[1], row[2])
        elif following[1].startswith((".", "/")):
            yield replace(
                module(place, row[1], row[2]), evidence="the required version; built from a local folder"
            )
        else:
            yield module(place, following[1], following[2])
