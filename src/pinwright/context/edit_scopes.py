"""Chooses the scope in which to write a value, so that it reaches the right variants."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from pinwright.common.yamlsource import Node, Value
from pinwright.context.model import Context
from pinwright.context.pins import Definition, Scope
from pinwright.context.variant import Variant


@dataclass(frozen=True)
class Move:
    scope: Scope
    value: str | None
    fixes: frozenset[str]  # variant ids


def reach(context: Context, key: str) -> dict[Scope, list[Variant]]:
    """For each scope, the variants that would take `key` from it."""
    reached = defaultdict(list)
    for variant in context.variants:
        winner = variant.definitions.get(key)
        for scope in variant.scopes(context.shared):
            reached[scope].append(variant)
            if winner and scope == winner.scope:
                break
    if context.is_dynamo:  # there, a new device section would add variants
        devices = {cell.device for cell in context.cells}
        return {s: v for s, v in reached.items() if not devices & {*s[1:2]} or s[:2] in context.scopes}
    return reached


def best_moves(context: Context, key: str, goal: Mapping[str, Value], spent: Collection[Scope]) -> list[Move]:
    """Equally good next steps toward the goal, the most natural first. Empty where there is none.

    An existing line is best, then the override that settles most variants. Where every scope takes in
    a bystander, as an architecture does its EFA twin, a narrow one is used and a later move shields it.
    """
    safe, harmful = [], []
    for scope, variants in reach(context, key).items():
        wrong = [variant for variant in variants if variant.values.get(key) != goal[variant.id]]
        if scope in spent or not wrong or not isinstance(value := goal[wrong[0].id], str | None):
            continue
        move = Move(scope, value, frozenset(variant.id for variant in wrong if goal[variant.id] == value))
        count, harmed = len(move.fixes), sum(goal[variant.id] != value for variant in variants)
        taste = (count - len(variants), -len(scope), scope[0] != context.shared, scope in context.scopes)
        if not harmed:
            safe.append(((key in context.scopes.get(scope, ()), count), taste, move))
        elif scope[:3] == (wrong[0].framework, wrong[0].device, wrong[0].target):
            harmful.append(((False, 2 * count - harmed), taste, move))
    fixable = frozenset[str]().union(*(move.fixes for _, _, move in safe))
    needed = [entry for entry in harmful if entry[2].fixes - fixable]
    ranked = sorted(needed or safe, key=lambda entry: entry[:2], reverse=True)
    return [move for merit, _, move in ranked if merit == ranked[0][0]]


def scopes_for(context: Context, key: str, wanted: Mapping[str, str | None]) -> list[Move]:
    """The lines that would give exactly these variants these values. Empty where none can."""
    goal = {variant.id: wanted.get(variant.id, variant.values.get(key)) for variant in context.variants}
    made: dict[Scope, Move] = {}
    while moves := best_moves(context, key, goal, made):
        move = made[moves[0].scope] = moves[0]
        written = {**context.scopes.get(move.scope, {}), key: Definition(Node(move.value, 0), move.scope)}
        context = replace(context, scopes={**context.scopes, move.scope: written})
    is_met = all(variant.values.get(key) == goal[variant.id] for variant in context.variants)
    return list(made.values()) if is_met else []
