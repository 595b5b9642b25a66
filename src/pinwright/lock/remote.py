"""Asks a git remote what its refs point at."""

from collections.abc import Sequence
from pathlib import Path

from pinwright.common import process
from pinwright.common.errors import PinwrightError

TIMEOUT = 30  # seconds

_SETTINGS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


def git_tags(remote: str, folder: Path) -> list[str]:
    refs = list_refs(remote, folder, "its tags", ["--tags", "--refs"])
    return [ref.removeprefix("refs/tags/") for ref in refs]


def list_refs(remote: str, folder: Path, what: str, options: Sequence[str] = ()) -> dict[str, str]:
    """Object ids by full ref name. A relative path starts at `folder`; `what` names the refs in an error."""
    command = ["git", "ls-remote", *options, "--", remote]
    done = process.run(command, seconds=TIMEOUT, folder=folder, environment=_SETTINGS)
    if done.status is None:
        raise PinwrightError(f"the remote did not answer in {TIMEOUT} s.")
    if done.status:
        complaint = done.complaint.partition("\n")[0].removeprefix("fatal: ")
        raise PinwrightError(f"git cannot list {what}: {complaint}")
    return {ref: found for found, _, ref in (line.partition("\t") for line in done.text.splitlines())}
