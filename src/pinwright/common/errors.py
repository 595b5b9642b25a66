"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class PinwrightError(Exception):
    """A command could not do its job. The message gives the cause, then the remedy."""

    def __init__(self, message: str, path: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(message, path, line)
        self.message, self.path, self.line = message, path, line

    def __str__(self) -> str:
        if self.path is None:
            return self.message
        return f"{self.path}:{self.line}: {self.message}" if self.line else f"{self.path}: {self.message}"


def did_you_mean(word: str, choices: Iterable[str], most: int = 1) -> str:
    """A sentence to append to a message, with its leading space; empty where nothing is near."""
    by_folded = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower(), by_folded, n=most)
    return f" Did you mean {' or '.join(by_folded[name] for name in near)}?" if near else ""
