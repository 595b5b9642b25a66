"""Decides which file holds which variants' lock, and writes the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pinwright.common.files import write_atomic
from pinwright.common.findings import Finding
from pinwright.project.lock_file import LOCKS, Lock, read_locks, with_header


@dataclass(frozen=True)
class Resolved:
    inputs: str
    body: str  # a lock's text, from its first layer on


@dataclass
class LockUpdate:
    root: Path
    locks: dict[str, Lock]  # by variant id, as they will be
    findings: list[Finding] = field(default_factory=list)

    def apply(self) -> list[str]:
        """Returns what it did, a line for each file."""
        wanted = {lock.path: lock for lock in self.locks.values()}
        existing = {lock.path: lock for lock in read_locks(self.root)}
        done = []
        for path, lock in wanted.items():
            if existing.get(path) != lock:
                write_atomic(path, lock.text)
                done.append(f"wrote {lock.relative_path}: {len(lock.entries)} packages")
        for path in sorted(existing.keys() - wanted.keys()):
            path.unlink()
            done.append(f"removed {existing[path].relative_path}")
        return done


def arrange(
    root: Path, order: Sequence[str], before: Mapping[str, Lock], fresh: Mapping[str, Resolved | None]
) -> dict[str, Lock]:
    """`fresh` has the variants that were relocked; None takes a variant's lock away.

    A file's name is in Dockerfiles, so variants whose inputs did not change keep theirs.
    """
    bodies = {lock.inputs: lock.body for lock in before.values()}
    bodies |= {resolved.inputs: resolved.body for resolved in fresh.values() if resolved}
    groups: dict[str, list[str]] = {}
    for name in order:
        if state := fresh.get(name, before.get(name)):
            groups.setdefault(state.inputs, []).append(name)
    paths = {lock.inputs: lock.path for lock in before.values() if lock.inputs in groups}
    locks: dict[str, Lock] = {}
    for inputs, names in groups.items():
        if inputs not in paths:
            candidates = [before[name].path for name in names if name in before]
            candidates += [root / LOCKS / f"{stem}.txt" for stem in (*names, f"{names[0]}-{inputs[-8:]}")]
            paths[inputs] = next(path for path in candidates if path not in paths.values())
        lock = Lock(paths[inputs], inputs, tuple(names), with_header(inputs, names, bodies[inputs]))
        locks |= dict.fromkeys(names, lock)
    return locks
