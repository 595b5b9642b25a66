"""The variants, their pins, and where a value comes from."""

import json
from collections.abc import Sequence

from pinwright.context import Definition, Variant
from pinwright.context.variant import FIELDS
from pinwright.reports.text import as_json, table, table_as


def variants_report(variants: Sequence[Variant], output_format: str) -> str:
    if output_format == "json":
        return as_json([{name: getattr(variant, name) for name in ("id", *FIELDS)} for variant in variants])
    return "\n".join(variant.id for variant in variants)


def pins_report(variants: Sequence[Variant], output_format: str) -> str:
    pins = {variant.id: variant.pins_as_written for variant in variants}
    if output_format == "json":
        return as_json(pins)
    columns = [name for name in variants[0].components if any(name in row for row in pins.values())]
    rows = [[name, *(row.get(column, "-") for column in columns)] for name, row in pins.items()]
    return table_as(output_format, ["variant", *columns], rows)


def explanation_report(definitions: Sequence[Definition], output_format: str) -> str:
    if output_format == "json":
        winner, *shadowed = ({"value": d.value, "scope": d.scope_name, "line": d.line} for d in definitions)
        return as_json({**winner, "shadowed": shadowed})
    rows = [
        ("hides" if index else "uses", _shown(found), found.scope_name, found.origin)
        for index, found in enumerate(definitions)
    ]
    return table(("", "value", "scope", "where"), rows)


def _shown(found: Definition) -> str:
    return found.value if isinstance(found.value, str) else json.dumps(found.value, ensure_ascii=False)
