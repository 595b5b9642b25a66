"""Layer summaries merged into the file system that a container would see."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from isal import isal_zlib

from pinwright.common.errors import PinwrightError
from pinwright.image.tar import Kind, clean_path
from pinwright.inventory.summary import Entry, Reader

MAX_LINK_DEPTH = 40  # as in Linux
_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_DIRECTORY, _HARDLINK = int(Kind.DIRECTORY), int(Kind.HARDLINK)  # looked up for every path


class File(NamedTuple):
    entry: Entry
    layer: str


Folder: TypeAlias = dict[str, "Folder | File"]


class _LinkLoopError(Exception):
    pass


class Overlay:
    """Paths given to it are absolute. Links are followed inside the image, never out of it."""

    def __init__(self) -> None:
        self._root: Folder = {}
        self._by_reader: dict[str, list[str]] | None = None

    def apply(self, entries: Sequence[Entry], layer: str) -> None:
        self._by_reader = None
        # Whiteouts act on lower layers only, wherever they stand in the tar, so they go first.
        whiteouts = [entry.path for entry in entries if f"/{_WHITEOUT}" in entry.path]
        replaced = {entry.path for entry in entries} if whiteouts else set()
        try:
            for path in whiteouts:
                self._white_out(path, replaced)
            self._add(entries, layer)
        except _LinkLoopError as error:
            raise PinwrightError(
                f"layer {layer} writes to {error}, which takes more than the limit of {MAX_LINK_DEPTH} links."
            ) from error

    def _white_out(self, path: str, replaced: set[str]) -> None:
        parent, name = posixpath.split(path)
        for ancestor in accumulate(f"/{part}" for part in parent.split("/") if part):
            if ancestor in replaced and not isinstance(self._find(ancestor, follow=False)[1], dict):
                return  # this layer replaces a link on the way, so what lies behind it is not meant
        if name == _OPAQUE and parent == "/":
            self._root.clear()
        elif name == _OPAQUE:
            self._make_folder(posixpath.dirname(parent))[posixpath.basename(parent)] = {}
        elif name.startswith(_WHITEOUT) and isinstance(folder := self._find(parent)[1], dict):
            folder.pop(name.removeprefix(_WHITEOUT), None)

    def _add(self, entries: Sequence[Entry], layer: str) -> None:
        last_parent, folder = "", self._root
        for entry in entries:
            parent, _, name = entry.path.rpartition("/")
            if not name or f"/{_WHITEOUT}" in entry.path:
                continue
            if parent != last_parent:
                last_parent, folder = parent, self._make_folder(parent)
            old = folder.get(name)
            is_folder = entry.kind == _DIRECTORY
            if is_folder and isinstance(old, dict):
                continue
            if old is not None:
                last_parent = "?"  # the way to this folder may have led through what is replaced
            if is_folder:
                folder[name] = {}
            elif entry.kind != _HARDLINK:
                folder[name] = File(entry, layer)
            elif not isinstance(target := self._find(clean_path(entry.link), follow=False)[1], File):
                raise PinwrightError(f"layer {layer} links {entry.path} to {entry.link}, which is no file.")
            elif target.entry.reader == entry.reader or target.entry.kind != Kind.FILE:
                folder[name] = File(target.entry._replace(reader=entry.reader), layer)
            else:  # its bytes went by unread in a lower layer
                folder[name] = File(entry, layer)

    def _make_folder(self, path: str, is_real: bool = False) -> Folder:
        folder = self._root
        for name in filter(None, path.split("/")):
            child = folder.get(name)
            if not isinstance(child, dict):
                if not is_real:
                    return self._make_folder(self._find(path)[0], is_real=True)
                child = folder[name] = {}
            folder = child
        return folder

    def _find(self, path: str, follow: bool = True) -> tuple[str, Folder | File | None]:
        """The path without links, and what is there. `follow` is about a link in last place."""
        names: list[str] = []
        nodes: list[Folder | File | None] = [self._root]
        pending = path.split("/")[::-1]
        links = 0
        while pending:
            name = pending.pop()
            if name in ("", "."):
                continue
            if name == "..":
                if names:
                    del names[-1], nodes[-1]
                continue
            node = folder.get(name) if isinstance(folder := nodes[-1], dict) else None
            if isinstance(node, File) and node.entry.kind == Kind.SYMLINK and (follow or pending):
                links += 1
                if links > MAX_LINK_DEPTH:
                    raise _LinkLoopError(path)
                if node.entry.link.startswith("/"):
                    del names[:], nodes[1:]
                pending += node.entry.link.split("/")[::-1]
            else:
                names.append(name)
                nodes.append(node)
        return "/" + "/".join(names), nodes[-1]

    def _look_up(self, path: str, follow: bool = True) -> tuple[str, Folder | File | None]:
        try:
            return self._find(path, follow)
        except _LinkLoopError:
            return path, None

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self._look_up(path)[1] is not None

    def real_path(self, path: str) -> str:
        return self._look_up(path)[0]

    def file(self, path: str, follow: bool = True) -> File | None:
        node = self._look_up(path, follow)[1]
        return node if isinstance(node, File) else None

    def layer_of(self, path: str) -> str | None:
        file = self.file(path, follow=False)
        return file.layer if file else None

    def names_in(self, path: str) -> list[str]:
        node = self._look_up(path)[1]
        return sorted(node) if isinstance(node, dict) else []

    def walk(self, path: str = "/") -> Iterator[tuple[str, Folder | File]]:
        """Everything under a folder, without following the links in it."""
        top = self._look_up(path)[1]
        stack = [(path.rstrip("/"), top)] if isinstance(top, dict) else []
        while stack:
            prefix, folder = stack.pop()
            for name, node in folder.items():
                yield f"{prefix}/{name}", node
                if isinstance(node, dict):
                    stack.append((f"{prefix}/{name}", node))

    def paths_for(self, *readers: Reader) -> list[str]:
        """The files and links that these readers match, sorted; with no reader, those that any matches."""
        if self._by_reader is None:
            self._by_reader = {}
            for path, node in self.walk():
                if isinstance(node, File) and node.entry.reader:
                    self._by_reader.setdefault(node.entry.reader, []).append(path)
        names = [reader.name for reader in readers] or list(self._by_reader)
        return sorted(path for name in names for path in self._by_reader.get(name, ()))

    def read(self, path: str, reader: Reader) -> bytes | None:
        """What the reader kept. None for no such file, and for a link to one that it did not read."""
        file = self.file(path)
        if file is None or file.entry.kind != Kind.FILE or file.entry.reader != reader.name:
            return None
        if file.entry.kept is None:
            limit = f" of {reader.max_size >> 20} MiB" if reader.max_size else ""
            raise PinwrightError(
                f"{path} in layer {file.layer} is larger than the limit{limit} for metadata."
            )
        return file.entry.kept and isal_zlib.decompress(file.entry.kept)

    def text(self, path: str, reader: Reader) -> str | None:
        data = self.read(path, reader)
        return None if data is None else data.decode("utf-8-sig", "replace")
