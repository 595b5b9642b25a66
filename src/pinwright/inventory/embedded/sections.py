"""Small sections of an ELF file: notes, and those that the loader does not map.

The table that names them comes last, so the parts of the file where they can lie are kept until then.
"""

from collections.abc import Collection

from pinwright.common.files import MIB
from pinwright.inventory.elf.kept import KeptBytes, NotKeptError
from pinwright.inventory.elf.layout import HEAD, Header, Reading, parse_layout, parse_sections

# Linkers put small sections before or after the debugging information, which can run to gigabytes.
_KEPT_OF_EACH_END = MIB
_KEPT_AFTER_PATCHELF = 8 * MIB
_PADDING = 4096
_PT_NOTE = 4


def read_sections(
    size: int, head: bytes, header: Header, names: Collection[bytes]
) -> Reading[dict[bytes, bytes | None]]:
    """Those of `names` that the file has; None for one that went by unseen. Raises DamagedElfError."""
    table = header.section_table
    if not table.entries or table.offset + table.size > size:
        return {}
    kept, position = KeptBytes(size), len(head)
    kept.add(0, head)
    wanted = [*_places(size, head, header), (table.offset, table.offset + table.size)]
    for start, end in sorted(wanted):
        if (start := max(start, position)) < end:
            kept.add(start, (yield start, end - start))
            position = end
    sections = parse_sections(header, kept.read(table.offset, table.size))
    if header.names_section >= len(sections):
        return {}
    listed = sections[header.names_section]
    text = _kept(kept, listed.offset, listed.size) or b""
    return {
        name: _kept(kept, section.offset, section.size)
        for name in names
        if name in text
        for section in sections
        if text.startswith(name + b"\0", section.name_offset)
    }


def _places(size: int, head: bytes, header: Header) -> list[tuple[int, int]]:
    """The notes, and both ends of each stretch that no segment covers."""
    table = header.segment_table
    if table.offset + table.size > HEAD:  # patchelf moved it to the end, after what the linker wrote
        return [(max(table.offset - _KEPT_AFTER_PATCHELF, 0), min(table.offset, size))]
    layout = parse_layout(header, head[table.offset : table.offset + table.size])
    loads = layout.loads
    stretches = zip([each.end for each in loads], [*(each.offset for each in loads[1:]), size], strict=False)
    notes = (each for each in layout.segments if each.kind == _PT_NOTE and each.size <= _PADDING)
    places = [(each.offset, min(each.end, size)) for each in notes]
    for start, end in stretches:
        if (end := min(end, size)) == size or end - start >= _PADDING:
            places += [
                (start, min(start + _KEPT_OF_EACH_END, end)),
                (max(end - _KEPT_OF_EACH_END, start), end),
            ]
    return places


def _kept(kept: KeptBytes, offset: int, size: int) -> bytes | None:
    try:
        return kept.read(offset, size)
    except NotKeptError:
        return None
