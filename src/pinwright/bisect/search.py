"""Finds the smallest set of changes that fails. It knows nothing of images: a change is a name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

Mix = frozenset[str]  # the changes that are applied


class Result(StrEnum):
    PASSES = "passes"
    FAILS = "fails"
    UNTESTABLE = "cannot be tested"


@dataclass(frozen=True)
class Culprits:
    names: Mix
    failing_mix: Mix  # they, and what they require
    is_smallest: bool  # false where untestable mixes kept some of them from being told apart


def find_culprits(implied: Mapping[str, Mix], test: Callable[[Mix], Result]) -> Culprits:
    """No change passes and all of them fail. `implied` has, for each change, those that it cannot go without.

    Each round narrows the suspects to one change that the failure needs. If what has been found fails by
    itself, that is the answer; else the next round looks for a partner among the changes that were cleared.
    """
    search = _Search(_closures(implied), test)
    found, applied, suspects = Mix(), Mix(), Mix(implied)
    while True:
        needed, failing = search.narrow(applied, suspects)
        found, applied = found | needed, applied | search.closure(needed)
        if applied == failing or (result := test(applied)) is Result.FAILS:
            return Culprits(found, applied, search.is_exact)
        search.is_exact &= result is Result.PASSES
        suspects = failing - applied


def _closures(implied: Mapping[str, Mix]) -> dict[str, Mix]:
    closures = {}
    for name in implied:
        reached, pending = {name}, [name]
        while pending:
            new = implied[pending.pop()] - reached
            reached |= new
            pending += new
        closures[name] = Mix(reached)
    return closures


class _Search:
    def __init__(self, closures: Mapping[str, Mix], test: Callable[[Mix], Result]) -> None:
        self._closures, self._test = closures, test
        self.is_exact = True

    def closure(self, names: Mix) -> Mix:
        return names.union(*(self._closures[name] for name in names))

    def narrow(self, cleared: Mix, suspects: Mix) -> tuple[Mix, Mix]:
        """The suspects that the failure needs, and a mix with them that fails."""
        while len(groups := self._groups(suspects)) > 1:
            for part in _parts(groups):
                tried = self.closure(part) - cleared
                result = Result.UNTESTABLE if tried == suspects else self._test(cleared | tried)
                if result is Result.FAILS:
                    suspects = tried
                    break
                if result is Result.PASSES:
                    cleared, suspects = cleared | tried, suspects - tried
                    break
            else:
                self.is_exact = False
                break
        return suspects, cleared | suspects

    def _groups(self, names: Mix) -> list[Mix]:
        """Changes that need each other form a group. A group comes after all that it needs."""
        groups: dict[Mix, Mix] = {}
        for name in sorted(names, key=lambda name: (len(self._closures[name]), name)):
            groups[self._closures[name]] = groups.get(self._closures[name], Mix()) | {name}
        return list(groups.values())


def _parts(groups: Sequence[Mix]) -> Iterator[Mix]:
    """The first half. Should that be untestable: the other half, then ever smaller parts and their rests."""
    size, everything = len(groups), Mix().union(*groups)
    while size > 1:
        size = (size + 1) // 2
        parts = [Mix().union(*groups[start : start + size]) for start in range(0, len(groups), size)]
        yield from parts
        yield from (everything - part for part in parts)
