"""Edits context.yaml so that chosen variants get new values and no other variant changes.

Every step is parsed again and held against the goal, because an anchor can carry an edit anywhere.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import TypeAlias

from pinwright.common.errors import PinwrightError
from pinwright.common.yamlsource import Value
from pinwright.context.dynamo import DYNAMO, TARGET_KEYS
from pinwright.context.edit_scopes import Move, best_moves, reach
from pinwright.context.edit_text import Document, Keys
from pinwright.context.loader import parse_context
from pinwright.context.model import Context
from pinwright.context.pins import Scope

Wanted: TypeAlias = Mapping[str, str | None]  # by variant id; None leaves the key without a value


def set_value(text: str, path: Path, key: str, wanted: Wanted) -> str:
    """The text after the smallest edit that gives exactly these variants these values of `key`."""
    return set_values(text, path, {key: wanted})


def set_values(text: str, path: Path, wanted: Mapping[str, Wanted]) -> str:
    """Several keys at once, so that a value which they share through an anchor is edited once."""
    editor = _Editor(text, path, wanted)
    for key in wanted:
        editor.settle(key)
    editor.prove()
    return editor.text


def prune(text: str, path: Path, key: str, variant_ids: Collection[str]) -> str:
    """Removes the overrides that serve only these variants and equal the value that they hide."""
    editor = _Editor(text, path, {})
    narrowest_first = sorted(editor.context.scopes, key=lambda s: (s[0] == editor.context.shared, -len(s)))
    for scope in narrowest_first:
        found = editor.context.scopes.get(scope, {}).get(key)
        if not found or found.value is None:
            continue
        served = [variant.id for variant in reach(editor.context, key).get(scope, ())]
        if served and all(name in variant_ids for name in served):
            editor.accept(Document(editor.text).remove((*scope, key)), tolerated=set())
    return editor.text


class _Editor:
    def __init__(self, text: str, path: Path, wanted: Mapping[str, Wanted]) -> None:
        self.text, self.context = text, parse_context(text, path)
        self._goal = {variant.id: dict[str, Value](variant.values) for variant in self.context.variants}
        for key, values in wanted.items():
            for name, value in values.items():
                if name not in self._goal:
                    raise PinwrightError(f"the matrix has no variant {name}.", path)
                self._goal[name][key] = value
        self._linked = _linked_keys(self.context, wanted)
        self._free = self._linked - wanted.keys()

    def settle(self, key: str) -> None:
        goal = {name: values.get(key) for name, values in self._goal.items()}
        spent: set[Scope] = set()
        while moves := best_moves(self.context, key, goal, spent):
            missed = self._missed(self.context)
            for move in moves:
                tolerated = missed - {(name, key) for name in move.fixes}
                if any(self.accept(draft, tolerated) for draft in self._drafts(key, move)):
                    break
            else:  # each one reaches a bystander, which the next moves shield
                move = moves[0]
                reached = set(product(goal, (key, *self._linked)))
                self.accept([*self._drafts(key, move)][-1], missed | reached)
            spent.add(move.scope)

    def accept(self, draft: str | None, tolerated: set[tuple[str, str]]) -> bool:
        """Takes the draft if it misses the goal in no other variants and keys than those tolerated."""
        if draft is None:
            return False
        context = parse_context(draft, self.context.path)
        if context.cells != self.context.cells or not self._missed(context) <= tolerated:
            return False
        self.text, self.context = draft, context
        return True

    def prove(self) -> None:
        if missed := self._missed(self.context):
            name, key = min(missed)
            has_twin = f"{name.removesuffix('-efa')}-efa" in self._goal
            twins = " An efa scope covers both architectures, so select both twins." if has_twin else ""
            raise PinwrightError(
                f"scopes cannot give {key} to exactly the selected variants: {name} would be wrong."
                f"{twins} Nothing was written.",
                self.context.path,
            )

    def _drafts(self, key: str, move: Move) -> Iterator[str | None]:
        """Ways to write the move, the smallest first."""
        document = Document(self.text, quote_numbers=self.context.is_dynamo)
        keys, value = self._spelling(document, move.scope, key, move.value)
        if value is None:
            yield document.remove(keys)
        yield document.set_at_source(keys, value)
        yield document.set(keys, value)

    def _spelling(
        self, document: Document, scope: Scope, key: str, value: str | None
    ) -> tuple[Keys, str | None]:
        """Dynamo writes the frontend's and the planner's keys in its own section, with a prefix."""
        if self.context.is_dynamo and scope[:-1] == (DYNAMO,) and not document.has((*scope, key)):
            if (prefixed := f"{scope[1]}_{key}") in TARGET_KEYS.get(scope[1], ()):
                return (DYNAMO, prefixed), value
            image = self.context.scopes.get(scope, {}).get("runtime_image")
            if (scope[1], key) == ("frontend", "runtime_image_tag") and image and value:
                return (DYNAMO, "frontend_image"), f"{image.value}:{value}"
        return (*scope, key), value

    def _missed(self, context: Context) -> set[tuple[str, str]]:
        return {
            (variant.id, key)
            for variant in context.variants
            for key in (variant.values.keys() | self._goal[variant.id].keys()) - self._free
            if variant.values.get(key) != self._goal[variant.id].get(key)
        }


def _linked_keys(context: Context, keys: Collection[str]) -> set[str]:
    """The keys of a Dynamo context that are other spellings of these, or are derived from them."""
    if not context.is_dynamo:
        return set()
    linked = {theirs for names in TARGET_KEYS.values() for theirs, ours in names.items() if ours in keys}
    if "runtime_image_tag" in keys:
        frameworks = {cell.framework for cell in context.cells} & context.components.keys()
        linked |= {"frontend_image", *(context.components[name].key for name in frameworks)}
    return linked
