"""What differs between two states of a project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pinwright.common.yamlsource import Value
from pinwright.context import Context, Variant


@dataclass(frozen=True)
class Change:
    old: Variant
    new: Variant
    values: Mapping[str, tuple[Value, Value]]  # every resolved key that differs
    pins: Mapping[str, tuple[str | None, str | None]]  # by component
    templates: Sequence[str]  # the edited ones that shaped its Dockerfile
    files: Sequence[str]  # the edited ones that it copies, and its lock
    lock: Mapping[str, tuple[str | None, str | None]]  # versions by package
    dockerfiles: tuple[str, str]

    @property
    def id(self) -> str:
        return self.new.id


@dataclass(frozen=True)
class Diff:
    old: Context
    new: Context
    changed: Sequence[Change]
    added: Sequence[Variant]
    removed: Sequence[Variant]
    unchanged: int
    notes: Sequence[str]

    @cached_property
    def variants(self) -> list[Variant]:
        """Of either side."""
        return [*self.new.variants, *self.removed]

    def cause(self, change: Change, key: str) -> str:
        """The line behind a changed value."""
        old, new = change.old.definitions.get(key), change.new.definitions.get(key)
        before = self.old.scopes.get(new.scope, {}).get(key) if new else None
        if old and (not new or (before and before.value == new.value)):
            return f"{old.scope_name}.{key} was removed"
        assert new
        return f"{new.origin} ({new.scope_name})"
