"""Finds the variants whose Dockerfile, pins, lock or copied files differ."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar

from click import format_filename

from pinwright.changes.model import Change, Diff
from pinwright.changes.paths import DockerIgnore
from pinwright.changes.states import States, without_scratch
from pinwright.common.errors import PinwrightError
from pinwright.common.findings import some_of
from pinwright.context import Variant
from pinwright.project.lock_file import Lock
from pinwright.render import TEMPLATES
from pinwright.render.dockerfile import parse_dockerfile

Item = TypeVar("Item")


def compare(states: States) -> Diff:
    old, new = states.old.context, states.new.context
    before, after = ({variant.id: variant for variant in side.variants} for side in (old, new))
    comparison = _Comparison(states)
    changes = [comparison.change(before[name], variant) for name, variant in after.items() if name in before]
    changed = [change for change in changes if change]
    added = [variant for name, variant in after.items() if name not in before]
    removed = [variant for name, variant in before.items() if name not in after]
    return Diff(old, new, changed, added, removed, len(changes) - len(changed), comparison.notes())


class _Comparison:
    def __init__(self, states: States) -> None:
        self._states, self._old, self._new = states, states.old, states.new
        self._renders = self._old.has_templates and self._new.has_templates
        self._any_value_counts = self._new.context.is_dynamo or not self._renders
        self._edited_templates = set(_differences(_templates(self._old.root), _templates(self._new.root)))
        self._ignores = DockerIgnore(self._old.root), DockerIgnore(self._new.root)
        self._copied = cache(self._copied_differences)
        self._lock_versions = cache(_lock_differences)
        self._sources: set[str] = set()
        self._idle_keys: set[str] = set()
        self._old_failure = ""

    def change(self, old: Variant, new: Variant) -> Change | None:
        values = _differences(old.values, new.values)
        pins = _differences(*({name: pin.text for name, pin in each.pins.items()} for each in (old, new)))
        dockerfiles, used = self._render(old, new) if self._renders else (("", ""), set())
        locks = self._old.locks.get(old.id), self._new.locks.get(new.id)
        lock = self._lock_versions(*locks)
        lock_paths = {each.relative_path for each in locks if each}
        sources = {source for source, _ in parse_dockerfile(dockerfiles[1]).sources} - lock_paths
        self._sources |= sources
        files = {path for source in sources for path in self._copied(source)}
        is_rewritten = dockerfiles[0] != dockerfiles[1]
        if lock is not None or (is_rewritten and len(lock_paths) > 1):
            files.add(next(each for each in reversed(locks) if each).relative_path)
        if not (is_rewritten or pins or files or (values and self._any_value_counts)):
            self._idle_keys.update(values)
            return None
        templates = sorted(used & self._edited_templates) if is_rewritten else []
        if templates and (values or files) and self._with_old_templates(new) == dockerfiles[1]:
            templates = []
        paths = [f"{TEMPLATES}/{name}" for name in templates]
        return Change(
            old, new, values, pins, paths, sorted(map(format_filename, files)), lock or {}, dockerfiles
        )

    def notes(self) -> list[str]:
        notes = list(self._new.context.notes)
        if self._old.context.cells and self._old.has_templates != self._new.has_templates:
            notes.append("Only one side has templates, so resolved values were compared, and no Dockerfiles.")
        if self._old_failure:
            notes.append(f"Variants that the old side cannot render count as changed: {self._old_failure}")
        if self._idle_keys:
            keys = ", ".join(sorted(self._idle_keys))
            notes.append(f"These keys also changed for variants whose build they do not reach: {keys}.")
        if self._states.unversioned:
            names = sorted({name for source in self._sources for name in self._states.new_files(source)})
            if ignored := self._states.unversioned([n for n in names if not self._ignores[1].hides(n)]):
                listed = some_of([format_filename(name) for name in ignored])
                notes.append(f"Builds copy files that git ignores, which were not compared: {listed}.")
        return notes

    def _render(self, old: Variant, new: Variant) -> tuple[tuple[str, str], set[str]]:
        """Both Dockerfiles, and the templates behind either."""
        after = self._new.dockerfile(new)
        used = self._new.renderer.last_templates
        try:
            before = self._old.dockerfile(old)
        except PinwrightError as error:  # the change may be the very one that repairs it
            self._old_failure = str(PinwrightError(error.message, without_scratch(error.path), error.line))
            return ("", after), used
        return (before, after), used | self._old.renderer.last_templates

    def _with_old_templates(self, new: Variant) -> str | None:
        lock = self._new.locks.get(new.id)
        try:
            return self._old.renderer.render(new, lock.relative_path if lock else None)
        except PinwrightError:
            return None

    def _copied_differences(self, source: str) -> list[str]:
        found = [p for p in self._states.differing(source) if not all(i.hides(p) for i in self._ignores)]
        if self._ignores[0].rules != self._ignores[1].rules:
            names = self._states.new_files(source)
            found += [name for name in names if self._ignores[0].hides(name) != self._ignores[1].hides(name)]
        return found


def _differences(
    old: Mapping[str, Item], new: Mapping[str, Item]
) -> dict[str, tuple[Item | None, Item | None]]:
    names = {**new, **old} if old != new else ()
    return {name: (old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)}


def _templates(root: Path) -> dict[str, bytes]:
    """Jinja reads CRLF as LF."""
    folder = root / TEMPLATES
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes().replace(b"\r\n", b"\n") for path in files}


def _lock_differences(old: Lock | None, new: Lock | None) -> dict[str, tuple[str | None, str | None]] | None:
    """None where they install the same. A lock's header, which lists its variants, is never installed."""
    if (old and old.body) == (new and new.body):
        return None
    return dict(sorted(_differences(old.versions if old else {}, new.versions if new else {}).items()))
