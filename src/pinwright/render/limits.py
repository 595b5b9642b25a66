"""Limits on one render, since `diff` renders the templates of a branch that nobody has reviewed."""

import resource
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

from pinwright.common.files import MIB

MAX_CPU_SECONDS = 2
MAX_MEMORY_BYTES = 256 * MIB

_MEMORY_IN_USE = Path("/proc/self/statm")
_DATA_PAGES = 5  # its field for what RLIMIT_DATA counts


class PastLimit(BaseException):
    """Not an Exception, which Jinja would swallow while it folds constants."""


@contextmanager
def limited() -> Iterator[None]:
    """Timers and resource limits belong to the process, so only the main thread sets them."""
    with ExitStack() as limits:
        if threading.current_thread() is threading.main_thread():
            limits.enter_context(_limited_time())
            if _MEMORY_IN_USE.exists():
                limits.enter_context(_limited_memory())
        yield


@contextmanager
def _limited_time() -> Iterator[None]:
    def stop(*_: object) -> NoReturn:
        raise PastLimit(f"its templates are past the limit of {MAX_CPU_SECONDS} CPU seconds")

    handler = signal.signal(signal.SIGVTALRM, stop)
    timer = signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
        signal.signal(signal.SIGVTALRM, handler)


@contextmanager
def _limited_memory() -> Iterator[None]:
    allowed = (
        int(_MEMORY_IN_USE.read_bytes().split()[_DATA_PAGES]) * resource.getpagesize() + MAX_MEMORY_BYTES
    )
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(
        resource.RLIMIT_DATA, (allowed if soft == resource.RLIM_INFINITY else min(soft, allowed), hard)
    )
    try:
        yield
    except MemoryError as error:
        past = PastLimit(f"its templates are past the limit of {MAX_MEMORY_BYTES // MIB} MiB of memory")
        raise past.with_traceback(error.__traceback__) from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
