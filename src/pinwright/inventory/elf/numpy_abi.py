"""Which numpy an extension was compiled with, from the texts that numpy's headers leave in it."""

from pinwright.common.files import MIB

MAX_SEARCHED_FILE = 128 * MIB  # larger ones are libraries of kernels, and would double the search's time
_COMMON = b"multiarray"
# numpy 2 renamed `core` to `_core`. Its headers name both, so the highest that is found counts.
_MAJORS = {
    b"numpy.%s.%s\0" % (package, text): major
    for major, package in ((1, b"core"), (2, b"_core"))
    for text in (b"_multiarray_umath", b"multiarray failed to import")
}
_SEAM = max(map(len, _MAJORS))


class NumpySearch:
    def __init__(self, file_size: int) -> None:
        self.major: int | None = None
        self._is_wanted = file_size <= MAX_SEARCHED_FILE
        self._tail = b""

    def feed(self, window: bytes) -> None:
        if not self._is_wanted:
            return
        for part in (self._tail + window[:_SEAM], window):
            if _COMMON in part:
                named = (major for text, major in _MAJORS.items() if text in part)
                self.major = max((self.major or 0, *named)) or None
        self._tail = window[-_SEAM:]
