"""Runs an engine's program so that nothing outlives pinwright's interest in it."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from pinwright.build.engine import Outcome
from pinwright.common.errors import PinwrightError
from pinwright.common.progress import relay
from pinwright.common.redaction import without_credentials

_GRACE = 5  # seconds that a program gets to clean up
_TAIL = 16_384  # bytes of output that are kept


def stream(command: Sequence[str], doing: str, environment: Mapping[str, str] | None = None) -> None:
    """Its log goes to stderr as it comes."""
    with _started(command, subprocess.PIPE, subprocess.STDOUT, environment) as process:
        for line in process.stdout or ():
            relay(without_credentials(line.decode(errors="replace")))
        if process.wait():
            raise PinwrightError(
                f"{doing} failed with status {process.returncode}. The cause is in the log above."
            )


def capture(command: Sequence[str], seconds: float | None = None) -> Outcome:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with _started(command, stdout, stderr) as process:
            try:
                status: int | None = process.wait(seconds)
            except subprocess.TimeoutExpired:
                status = None
        return Outcome(status, _tail(stdout), _tail(stderr))


def output_of(command: Sequence[str]) -> str:
    outcome = capture(command)
    if outcome.status:
        raise PinwrightError(f"`{shlex.join(command)}` failed: {outcome.stderr.strip()}")
    return outcome.stdout.strip()


@contextmanager
def _started(
    command: Sequence[str],
    stdout: int | IO[bytes],
    stderr: int | IO[bytes],
    environment: Mapping[str, str] | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        env={**os.environ, **(environment or {})},
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                _stop(process)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    try:
        with suppress(subprocess.TimeoutExpired, ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE)
    finally:  # also after a second Ctrl-C
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
    return file.read().decode(errors="replace")
