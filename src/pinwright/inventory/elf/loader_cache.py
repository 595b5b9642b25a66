"""glibc's /etc/ld.so.cache, which `ldconfig` writes."""

import struct

_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER = struct.Struct("<20xI24x")  # the number of entries
_ENTRY = struct.Struct("<4xII4xQ")  # name, path, processor features
_OLD_MAGIC = b"ld.so-1.7.0"
_OLD_HEADER = struct.Struct("<12xI")
_OLD_ENTRY_SIZE = 12
_MAX_PATH = 4096


def parse_loader_cache(data: bytes) -> dict[str, list[str]]:
    """By library name, its paths in the loader's order. The loader ignores a cache that is damaged."""
    if data.startswith(_OLD_MAGIC) and len(data) >= _OLD_HEADER.size:
        # Before glibc 2.32, a table in the old format came first.
        end = _OLD_HEADER.size + _OLD_HEADER.unpack_from(data)[0] * _OLD_ENTRY_SIZE
        data = data[end + -end % 8 :]
    if not data.startswith(_MAGIC) or len(data) < _HEADER.size:
        return {}
    end = _HEADER.size + _HEADER.unpack_from(data)[0] * _ENTRY.size
    if end > len(data):
        return {}

    def text(start: int) -> str:
        return data[start : start + _MAX_PATH].partition(b"\0")[0].decode("utf-8", "backslashreplace")

    paths: dict[str, list[str]] = {}
    for name, path, features in _ENTRY.iter_unpack(data[_HEADER.size : end]):
        if not features:  # a build for newer processors is no use on the others
            paths.setdefault(text(name), []).append(text(path))
    return paths
