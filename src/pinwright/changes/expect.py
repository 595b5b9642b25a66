"""Holds a diff against the variants that its author meant to change."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence

from pinwright.changes.model import Change, Diff
from pinwright.common.findings import Finding, Severity
from pinwright.context import CONTEXT_FILE
from pinwright.context.edit_scopes import scopes_for
from pinwright.context.selectors import select

RULE = "unexpected-change"


def unexpected(diff: Diff, selectors: Sequence[str]) -> list[Finding]:
    expected = {variant.id for variant in select(diff.variants, selectors)}
    by_line: dict[tuple[str, str], list[Change]] = defaultdict(list)
    by_message: dict[tuple[str, str], list[str]] = defaultdict(list)
    for change in (change for change in diff.changed if change.id not in expected):
        for key in change.values:
            by_line[key, diff.cause(change, key)].append(change)
        for path in change.templates:
            by_message[path, "Put the edit under a condition, or widen --expect."].append(change.id)
        for path in change.files:
            by_message[path, "Give the expected variants their own file, or widen --expect."].append(
                change.id
            )
        if not (change.values or change.templates or change.files):
            by_message[CONTEXT_FILE, "It is in `components`, which all variants share."].append(change.id)
    for variant in (*diff.added, *diff.removed):
        if variant.id not in expected:
            by_message[CONTEXT_FILE, "The matrix gains or loses them. Widen --expect."].append(variant.id)
    findings = [
        _value_finding(diff, key, cause, changes, expected, selectors)
        for (key, cause), changes in by_line.items()
    ]
    lead = "This edit changes variants outside --expect."
    for (path, remedy), names in by_message.items():
        findings.append(Finding(RULE, Severity.ERROR, None, f"{lead} {remedy}", path, variants=tuple(names)))
    return findings


def _value_finding(
    diff: Diff,
    key: str,
    cause: str,
    changes: Sequence[Change],
    expected: Collection[str],
    selectors: Sequence[str],
) -> Finding:
    value, found = changes[0].values[key][1], changes[0].new.definitions.get(key)
    line = found.line if found and cause.startswith(found.origin) else None
    edit = f"{key} in {found.scope_name} reaches" if found and line else f"{cause}, which changes"
    component = next((each.name for each in diff.new.components.values() if each.key == key), None)
    # The edit may have missed the expected variants altogether, where an override shields them.
    meant = [variant for variant in diff.old.variants if variant.id in expected]
    holders = [variant for variant in meant if key in variant.values] or meant
    text = value if isinstance(value, str | None) else repr(value)
    moves = scopes_for(diff.old, key, {variant.id: text for variant in holders})
    scopes = [".".join(move.scope) for move in moves if move.value == text]
    remedy = "Undo it, or widen --expect."
    if scopes:
        remedy = (
            f"Undo it, and set {key}{' to null' if value is None else ''} in {', '.join(scopes)} instead."
        )
    if scopes and component:
        words = ["pinwright", "bump", *((component, text) if text else ("--unset", component))]
        words += [word for selector in selectors for word in ("--only", selector)]
        remedy += f" `{shlex.join(words)}` does that."
    message = f"{edit} variants outside --expect. {remedy}"
    names = tuple(change.id for change in changes)
    return Finding(RULE, Severity.ERROR, component, message, CONTEXT_FILE, line, names)
