"""The scan cache: one file per layer summary or result, in a folder named after the scanner's code."""

import hashlib
import marshal
import os
import re
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pinwright
from pinwright.common.errors import PinwrightError
from pinwright.common.files import write_atomic

_SCANNER_SOURCES = ("image/*.py", "inventory/**/*.py", "sbom/*.py", "common/*.py", "scan/*.py")
# Only files of this shape are ever deleted, in case the folder is shared.
_OWN_FILE = re.compile(r"scan-[0-9a-f]{16}/\.?[a-z]+-[0-9a-f]{64}(\.\w+\.tmp)?")
_ABANDONED_AFTER = 3600  # seconds; a younger draft may belong to a running scan


def cache_root() -> Path:
    if chosen := os.environ.get("PINWRIGHT_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("pinwright")


@cache
def scanner_fingerprint() -> str:
    """Changes with any line of the scanner, so that no version number has to be remembered."""
    hasher = hashlib.sha256(sys.version.encode())
    for pattern in _SCANNER_SOURCES:
        for source in sorted(Path(pinwright.__file__).parent.glob(pattern)):
            hasher.update(source.read_bytes())
    return hasher.hexdigest()[:16]


@dataclass(frozen=True)
class CacheFile:
    path: Path
    size: int
    idle_seconds: float
    stale: bool  # from another version of the scanner, or left by a killed run

    @property
    def kind(self) -> str:
        return self.path.name.partition("-")[0]


class Cache:
    """Files appear by rename and carry a checksum, so concurrent and killed runs need no lock."""

    def __init__(self) -> None:
        self.root = cache_root()
        self._folder = self.root / f"scan-{scanner_fingerprint()}"
        self.write_error: PinwrightError | None = None

    def _path(self, kind: str, key: str) -> Path:
        return self._folder / f"{kind}-{hashlib.sha256(key.encode(errors='replace')).hexdigest()}"

    def load(self, kind: str, key: str) -> Any:
        """None where there is no entry, or a damaged one."""
        path = self._path(kind, key)
        try:
            value = marshal.loads(zlib.decompress(path.read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            return None
        with suppress(OSError):
            os.utime(path)  # `prune` goes by last use
        return value

    def store(self, kind: str, key: str, value: Any) -> None:
        """`value` is made of built-in types. A scan goes on without a cache that cannot be written."""
        try:
            with suppress(OSError):
                self._folder.mkdir(mode=0o700, parents=True)  # it describes private images
            write_atomic(self._path(kind, key), zlib.compress(marshal.dumps(value), 1))
        except PinwrightError as error:
            self.write_error = error

    def files(self) -> Iterator[CacheFile]:
        for path in sorted(self.root.glob("scan-*/*")):
            if _OWN_FILE.fullmatch(f"{path.parent.name}/{path.name}"):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    idle = time.time() - status.st_mtime
                    abandoned = path.suffix == ".tmp" and idle > _ABANDONED_AFTER
                    yield CacheFile(path, status.st_size, idle, abandoned or path.parent != self._folder)

    def prune(self, max_idle_seconds: float) -> list[CacheFile]:
        doomed = [
            file
            for file in self.files()
            if file.stale or (file.idle_seconds >= max_idle_seconds and file.path.suffix != ".tmp")
        ]
        for file in doomed:
            file.path.unlink(missing_ok=True)
        for folder in {file.path.parent for file in doomed} - {self._folder}:
            with suppress(OSError):
                folder.rmdir()
        return doomed
