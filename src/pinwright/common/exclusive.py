"""Lets one command at a time change a project."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from pinwright.common import progress
from pinwright.common.errors import PinwrightError

_owned: ContextVar[frozenset[Path]] = ContextVar("owned", default=frozenset())


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Waits for whoever has the folder. Read what you will rewrite inside it, never before. It may nest.

    The lock is the kernel's, on the folder itself: it leaves no file, and ends with a killed process.
    """
    folder = folder.resolve()
    if folder in _owned.get():
        yield
        return
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise PinwrightError(f"cannot be opened: {error.strerror}.", folder) from error
    token = _owned.set(_owned.get() | {folder})
    try:
        _acquire(descriptor, folder)
        yield
    finally:
        _owned.reset(token)
        os.close(descriptor)


def _acquire(descriptor: int, folder: Path) -> None:
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.say("Waiting for another pinwright command that is changing this project")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError as error:  # some network file systems
        progress.say(f"{folder} cannot be locked ({error.strerror}), so run one command at a time in it")
