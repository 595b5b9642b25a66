"""What the command line changes in its own process, and undoes when the command ends."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout

from pinwright.cli.console import Console
from pinwright.common.progress import listening

_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # a scan makes many objects and few cycles


@contextmanager
def as_command() -> Iterator[None]:
    with ExitStack() as undo:
        undo.enter_context(listening(Console()))
        undo.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        _interrupt_on_termination(undo)
        if sys.stdout is sys.__stdout__:
            _fill_closed_streams()
            undo.enter_context(redirect_stdout(_reliable_stdout()))
        yield


def discard_output() -> None:
    """After a failed write, so that Python's last flush does not fail again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _interrupt_on_termination(undo: ExitStack) -> None:
    """A cancelled CI job or a closed terminal unwinds as Ctrl-C does: engines stop and drafts go."""
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                undo.callback(signal.signal, number, signal.SIG_DFL)


def _fill_closed_streams() -> None:
    """Else the next file to be opened would become stderr. A closed stdout stays one that takes nothing."""
    for descriptor, stream, mode in ((1, sys.stdout, os.O_RDONLY), (2, sys.stderr, os.O_WRONLY)):
        if stream is None:
            os.dup2(os.open(os.devnull, mode), descriptor)


def _reliable_stdout() -> io.TextIOWrapper:
    """Buffered, since an unbuffered stream drops the rest of a short write. Files and pipes get UTF-8."""
    encoding = sys.stdout.encoding if sys.stdout and sys.stdout.isatty() else "utf-8"
    return open(1, "w", encoding=encoding, errors="backslashreplace", closefd=False)
