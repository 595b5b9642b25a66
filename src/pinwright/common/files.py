"""Bounded reads and atomic writes of users' files."""

import secrets
import shutil
from pathlib import Path

from pinwright.common.errors import PinwrightError

MIB = 1 << 20


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise PinwrightError(f"cannot be read: {error.strerror}.", path) from error
    if len(data) > limit:
        raise PinwrightError(f"is larger than the limit of {limit / MIB:g} MiB.", path)
    return data


def read_text(path: Path, limit: int, encoding: str = "utf-8-sig") -> str:
    """Line ends are kept. Pass `utf-8` to keep a byte order mark too."""
    try:
        return read_bytes(path, limit).decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PinwrightError("is not UTF-8 text. Save it as UTF-8.", path, line) from error


def write_atomic(path: Path, content: str | bytes) -> None:
    """Readers see the old content or the new, also after a kill. A file keeps its mode."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.is_char_device() or path.is_fifo():  # renaming over /dev/stdout would replace it
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise PinwrightError(f"cannot be written: {error.strerror}.", path) from error


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
