"""Small sections of an ELF file: notes, and those that the loader does not map.

The table that names them comes last, so the parts of the file where they can lie are kept until then.
"""

from collections.abc import Callable, Mapping

from pinwright.common.files import MIB
from pinwright.inventory.elf.kept import KeptBytes, NotKeptError
from pinwright.inventory.elf.layout import (
    HEAD,
    DamagedElfError,
    Header,
    Reading,
    Section,
    parse_layout,
    parse_sections,
)

# Linkers put small sections before or after the debugging information, which can run to gigabytes.
_KEPT_OF_EACH_END = MIB // 4
_KEPT_AFTER_PATCHELF = 2 * MIB
_PADDING = 4096
_MAX_SECTIONS = 256  # a linked file has a few dozen
_PT_NOTE = 4


def read_sections(
    size: int, head: bytes, header: Header, wanted: Mapping[bytes, Callable[[bytes], bool]]
) -> Reading[dict[bytes, bytes | None]]:
    """By name, those that the file has; None for one that went by unseen. Raises DamagedElfError.

    Each name comes with a test of the content, for files where the names themselves went by unseen: lld
    puts them between two large tables of symbols.
    """
    table = header.section_table
    if not table.entries or table.offset + table.size > size:
        return {}
    kept, position = KeptBytes(size), len(head)
    kept.add(0, head)
    places = [*_places(size, head, header), (table.offset, table.offset + table.size)]
    for start, end in sorted(places):
        if (start := max(start, position)) < end:
            kept.add(start, (yield start, end - start))
            position = end
    sections = parse_sections(header, kept.read(table.offset, table.size))
    if header.names_section >= len(sections):
        return {}
    names = _kept(kept, sections[header.names_section])
    sections = sections[:_MAX_SECTIONS]
    if names is None:
        contents = list(
            filter(None, (_kept(kept, each) for each in sections if each.size <= _KEPT_OF_EACH_END))
        )
        return {name: content for name, is_it in wanted.items() for content in contents if is_it(content)}
    return {
        name: _kept(kept, section)
        for name in wanted
        if name in names
        for section in sections
        if names.startswith(name + b"\0", section.name_offset)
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


def _kept(kept: KeptBytes, section: Section) -> bytes | None:
    try:
        return kept.read(section.offset, section.size)
    except (DamagedElfError, NotKeptError):
        return None
