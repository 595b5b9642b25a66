"""Decides which file has which variants' lock, and writes the result."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pinwright.common.files import write_atomic
from pinwright.common.findings import Finding
from pinwright.project.lock_file import LOCKS, Lock, lock_paths, new_lock, read_locks
from pinwright.project.source_lock import SOURCE_LOCK, SourceLock, read_source_lock
from pinwright.reports.text import plural

_SHARED = "shared"


@dataclass(frozen=True)
class Resolution:
    """A lock apart from its name and its variants."""

    inputs: str
    body: str
    seal: str | None
    is_new: bool = False  # resolved in this run

    @classmethod
    def of(cls, lock: Lock) -> "Resolution":
        return cls(lock.inputs, lock.body, lock.seal)


@dataclass
class LockUpdate:
    root: Path
    locks: dict[str, Lock] | None  # by variant id, as they will be; None leaves them alone
    findings: list[Finding] = field(default_factory=list)
    sources: SourceLock | None = None

    def apply(self) -> list[str]:
        """Returns what it did, a line for each file."""
        done = [] if self.locks is None else _replace_locks(self.root, self.locks.values())
        if self.sources and self.sources.entries != read_source_lock(self.root).entries:
            write_atomic(self.root / SOURCE_LOCK, self.sources.text)
            done.append(f"wrote {SOURCE_LOCK}: {plural(len(self.sources.entries), 'source')}")
        return done


def _replace_locks(root: Path, locks: Iterable[Lock]) -> list[str]:
    wanted = {lock.path: lock for lock in locks}
    existing = {lock.path: lock for lock in read_locks(root)}
    done = []
    for path, lock in wanted.items():
        if existing.get(path) != lock:
            write_atomic(path, lock.text)
            done.append(f"wrote {lock.relative_path}: {len(lock.salvaged)} packages")
    for path in sorted(existing.keys() - wanted.keys()):
        path.unlink()
        done.append(f"removed {existing[path].relative_path}")
    return done


def remove_empty_locks(root: Path) -> list[str]:
    """Nothing else opens a project with one, since nobody can tell whose lock it was."""
    empty = [path for path in lock_paths(root) if path.stat().st_size < 8 and not path.read_bytes().strip()]
    for path in empty:
        path.unlink()
    return [f"removed {LOCKS}/{path.name}, which was empty" for path in empty]


def arrange(
    root: Path, order: Sequence[str], before: Mapping[str, Lock], fresh: Mapping[str, Resolution | None]
) -> dict[str, Lock]:
    """`fresh` has the variants that were relocked; None takes a variant's lock away."""
    resolutions = {lock.inputs: Resolution.of(lock) for lock in before.values()}
    resolutions |= {each.inputs: each for each in fresh.values() if each}
    groups: dict[str, list[str]] = {}
    for name in order:
        if state := fresh.get(name, before.get(name)):
            groups.setdefault(state.inputs, []).append(name)
    paths = {
        lock.inputs: lock.path
        for lock in {each.path: each for each in before.values()}.values()
        if lock.inputs in groups and _keeps_name(lock, groups[lock.inputs], resolutions[lock.inputs], fresh)
    }
    taken = set(paths.values())
    locks: dict[str, Lock] = {}
    for inputs, names in groups.items():
        if inputs not in paths:
            stem = _stem(names)
            candidates = [before[n].path for n in names if n in before and _fits(before[n].path.stem, names)]
            candidates += [root / LOCKS / f"{each}.txt" for each in (stem, f"{stem}_{inputs[-8:]}")]
            paths[inputs] = next(path for path in candidates if path not in taken)
            taken.add(paths[inputs])
        found = resolutions[inputs]
        locks |= dict.fromkeys(names, new_lock(paths[inputs], inputs, names, found.body, found.seal))
    return locks


def _keeps_name(lock: Lock, names: Sequence[str], resolution: Resolution, relocked: Collection[str]) -> bool:
    """The name is in Dockerfiles, so even a poor one stays until all of its variants get another lock."""
    is_changing = resolution.is_new or not set(names) <= set(lock.variants)
    return _fits(lock.path.stem, names) or not (is_changing and all(name in relocked for name in names))


def _stem(names: Sequence[str]) -> str:
    """One variant's id, or the words that several have in common: `shared-dynamo-planner-amd64`."""
    if len(names) == 1:
        return names[0]
    common = set.intersection(*(set(name.split("-")) for name in names))
    return "-".join([_SHARED, *(word for word in names[0].split("-") if word in common)])


def _fits(stem: str, names: Sequence[str]) -> bool:
    first, *words = re.sub(r"_[0-9a-f]{8}$", "", stem).split("-")
    if first == _SHARED:
        return all(set(words) <= set(name.split("-")) for name in names)
    return list(names) == ["-".join([first, *words])]
