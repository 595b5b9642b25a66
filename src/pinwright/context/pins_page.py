"""The matrix as a grid of pins, with the overrides marked."""

from collections.abc import Sequence
from dataclasses import dataclass

from pinwright.context import Component, Context, Definition, Variant
from pinwright.reports.html import page


@dataclass(frozen=True)
class _Cell:
    text: str | None
    winner: Definition | None = None
    overridden: Definition | None = None  # the wider definition, where the winner gives another value


def pins_page(context: Context, variants: Sequence[Variant]) -> str:
    components = [
        component
        for name, component in context.components.items()
        if any(name in variant.pins for variant in variants)
    ]
    rows = [(variant, [_cell(context, variant, each) for each in components]) for variant in variants]
    return page(__package__, "pins.html.j2", components=components, rows=rows)


def _cell(context: Context, variant: Variant, component: Component) -> _Cell:
    if component.key not in variant.definitions:
        return _Cell(None)
    winner, *hidden = context.explain(variant, component.key)
    overridden = next((each for each in hidden if each.value != winner.value), None)
    return _Cell(variant.text(component.key), winner, overridden)
