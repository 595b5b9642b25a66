"""One layer, read once: its paths, and what the extractors asked of a few files."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isal import isal_zlib

from pinwright.common.files import MIB
from pinwright.image.streams import Cursor, StreamError
from pinwright.image.tar import Kind, Member, clean_path

MAX_METADATA_FILE = 64 * MIB
MAX_SUMMARY = 512 * MIB  # paths and kept content of one layer, before compression


def _whole(member: Member) -> bytes:
    return member.read(member.size)


@dataclass(frozen=True)
class Reader:
    """Which files an extractor needs, and what it keeps of each as it streams by."""

    name: str
    suffixes: tuple[str, ...]  # regular expressions for the end of a path, each from a slash or a dot on
    read: Callable[[Member], bytes] = _whole
    max_size: int | None = MAX_METADATA_FILE
    executables: bool = False  # also takes the executable files that no suffix matches


class Entry(NamedTuple):
    path: str
    kind: int  # a Kind; HARDLINK only where the target lies in a lower layer
    link: str = ""
    reader: str = ""
    kept: bytes | None = None  # compressed; None with a reader: the file is too large


# A file, by its number in the tar and its path, and the readers that only its hard links call for.
Wishes = Mapping[tuple[int, str], set[str]]


@dataclass
class Summary:
    entries: list[Entry] = field(default_factory=list)
    wishes: dict[tuple[int, str], set[str]] = field(default_factory=dict)  # to be met by a second reading


class Summariser:
    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = {reader.name: reader for reader in readers}
        groups = (f"(?P<{reader.name}>{'|'.join(reader.suffixes)})" for reader in readers)
        self._match = re.compile(rf"(?:{'|'.join(groups)})\Z").search
        # Nearly every path matches nothing. Without groups, `re` finds that out many times faster.
        suffixes = [suffix for reader in readers for suffix in reader.suffixes]
        after_slash = "|".join(suffix[1:] for suffix in suffixes if suffix.startswith("/"))
        after_dot = "|".join(suffix[2:] for suffix in suffixes if not suffix.startswith("/"))
        self._may_match = re.compile(rf"/(?:{after_slash})\Z|\.(?:{after_dot})\Z").search
        self._for_executables = next(reader.name for reader in readers if reader.executables)

    def summarise(self, members: Iterator[Member], wishes: Wishes) -> Summary:
        summary = Summary()
        entries = summary.entries
        origins: dict[str, int] = {}  # path to the number of the entry that holds its bytes
        wished: dict[int, dict[str, bytes | None]] = {}
        budget = MAX_SUMMARY
        for number, member in enumerate(members):
            path, kind = member.path, member.kind
            if path.endswith("/.wh."):
                raise StreamError(f"is malformed: the whiteout {path} names nothing")
            reader = self._reader_for(member) if member.executable or self._may_match(path) else ""
            origin = origins.get(clean_path(member.link)) if member.link and kind is Kind.HARDLINK else None
            if origin is not None:
                entry = entries[origin]._replace(path=path)
                if entry.kind == Kind.FILE and reader != entry.reader and reader:
                    if origin not in wished:
                        summary.wishes.setdefault((origin, entries[origin].path), set()).add(reader)
                    entry = entry._replace(reader=reader, kept=wished.get(origin, {}).get(reader))
                elif not reader:
                    entry = entry._replace(reader="", kept=None)
            elif (reader or (wishes and (number, path) in wishes)) and kind is Kind.FILE:
                more = wishes.get((number, path), set())
                kept = dict(self._read(member, {reader, *more} - {""}))
                budget -= sum(len(content or b"") for content in kept.values())
                packed = {name: data and isal_zlib.compress(data, 1) for name, data in kept.items()}
                if more:
                    wished[number] = packed
                entry = Entry(path, int(kind), "", reader, packed.get(reader))
            else:
                entry = Entry(path, int(kind), member.link, reader)
            origins[path] = number if origin is None else origin
            entries.append(entry)
            budget -= len(path) + len(member.link)
            if budget < 0:
                raise StreamError(
                    f"has more than the limit of {MAX_SUMMARY // MIB} MiB of paths and metadata"
                )
        return summary

    def _reader_for(self, member: Member) -> str:
        if member.kind is Kind.DIRECTORY:
            return ""
        if self._may_match(member.path) and (match := self._match(member.path)):
            return match.lastgroup or ""
        return self._for_executables if member.executable and member.kind is not Kind.SYMLINK else ""

    def _read(self, member: Member, names: set[str]) -> Iterable[tuple[str, bytes | None]]:
        shared = _whole(member) if len(names) > 1 and member.size <= MAX_METADATA_FILE else None
        for name in names:
            reader = self._readers[name]
            if shared is not None:
                member = Member(member.path, Kind.FILE, "", len(shared), member.executable, Cursor([shared]))
            elif len(names) > 1 or member.size > (reader.max_size or member.size):
                yield name, None
                continue
            yield name, reader.read(member)
