"""The exception that users are meant to see, and a way to report several at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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


class SeveralErrors(PinwrightError):
    """Its message and place are those of the first."""

    def __init__(self, errors: Sequence[PinwrightError]) -> None:
        super().__init__(errors[0].message, errors[0].path, errors[0].line)
        self.errors, self.args = errors, (errors,)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


def each_of(error: PinwrightError) -> Sequence[PinwrightError]:
    return error.errors if isinstance(error, SeveralErrors) else [error]


class Mistakes:
    """Gathers errors while the reading goes on, so that a user mends them all in one round."""

    def __init__(self) -> None:
        self._errors: dict[str, PinwrightError] = {}

    def __bool__(self) -> bool:
        return bool(self._errors)

    def __iter__(self) -> Iterator[PinwrightError]:
        """In the order of their files and lines."""
        return iter(sorted(self._errors.values(), key=lambda error: (str(error.path), error.line or 0)))

    def add(self, error: PinwrightError) -> None:
        for each in each_of(error):
            self._errors.setdefault(str(each), each)

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """An error ends the block, and is kept."""
        try:
            yield
        except PinwrightError as error:
            self.add(error)

    def as_error(self) -> PinwrightError:
        errors = list(self)
        return SeveralErrors(errors) if errors[1:] else errors[0]

    def raise_any(self) -> None:
        if self:
            raise self.as_error()


def did_you_mean(word: str, choices: Iterable[str], most: int = 1, likeness: float = 0.6) -> str:
    """A sentence to append to a message, with its leading space; empty where nothing is near."""
    by_folded = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower(), by_folded, n=most, cutoff=likeness)
    return f" Did you mean {' or '.join(by_folded[name] for name in near)}?" if near else ""
