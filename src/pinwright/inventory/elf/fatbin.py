"""The GPU architectures in CUDA's fat binaries.

They are found by their magic, since the section headers that locate `.nv_fatbin` come after it. A fat binary
is a header and a run of entries, one per architecture. Only the entries' headers are read.
"""

import ctypes
import struct

_MAGIC = ctypes.c_int32.from_buffer_copy(b"\x50\xed\x55\xba")
_WORD = 4
_HEADER = struct.Struct("<6xHQ")  # its own size, and that of its entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header size, payload size, architecture, flags
_PREFIXES = {1: "compute", 2: "sm"}  # PTX and machine code; other kinds are input for a linker
_ONE_GPU, _ONE_FAMILY = 1 << 20, 1 << 21  # the `a` of sm_90a and the `f` of sm_100f
_ARCHITECTURES = range(10, 1000)

# The C library finds an aligned word some twenty times as fast as `bytes.find`, and there are gigabytes.
_find_word = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32, ctypes.c_size_t)(
    ("wmemchr", ctypes.CDLL(None))
)


def _find_magic(window: bytes, at: int) -> int:
    address = ctypes.cast(ctypes.c_char_p(window), ctypes.c_void_p).value or 0
    found: int | None = _find_word(address + at, _MAGIC, max(len(window) - at, 0) // _WORD)
    return found - address if found else -1


class FatbinSearch:
    def __init__(self, file_size: int) -> None:
        self.found: set[str] = set()
        self._file_size = file_size
        self._end = 0  # of the fat binary that is being walked

    def is_near_entries(self, offset: int) -> bool:
        """Whether a header is likely at `offset`, so that a short read will do."""
        return 0 < offset <= self._end

    def feed(self, start: int, window: bytes) -> int:
        """Takes the file's bytes from `start`, and gives the offset from which it needs more."""
        at = 0
        while at < len(window):
            if start + at < self._end:
                if at + _ENTRY.size > len(window):
                    break
                at += self._entry(start + at, *_ENTRY.unpack_from(window, at))
                continue
            at = _find_magic(window, at + -(start + at) % _WORD)
            if at < 0:
                return start + len(window)
            if at + _HEADER.size > len(window):
                break
            header_size, size = _HEADER.unpack_from(window, at)
            if header_size == _HEADER.size and start + at + header_size + size <= self._file_size:
                self._end = start + at + header_size + size
                at += header_size
            else:
                at += _WORD
        return start + at

    def _entry(self, offset: int, kind: int, header: int, payload: int, number: int, flags: int) -> int:
        """Gives its length, or 0 where the magic was there by chance."""
        if header < _ENTRY.size or offset + header + payload > self._end or number not in _ARCHITECTURES:
            self._end = 0
            return 0
        if kind in _PREFIXES:
            suffix = "a" if flags & _ONE_GPU else "f" if flags & _ONE_FAMILY else ""
            self.found.add(f"{_PREFIXES[kind]}_{number}{suffix}")
        return header + payload
