"""Reads a section of context.yaml into its scopes."""

import re
from collections.abc import Collection
from pathlib import Path

from pinwright.common.architectures import ARCHITECTURES
from pinwright.common.errors import PinwrightError, did_you_mean
from pinwright.common.yamlsource import Node, mapping_of
from pinwright.context.model import RESERVED_KEYS
from pinwright.context.pins import Definition, Scope
from pinwright.context.variant import Cell

KEY = re.compile(r"[a-z_][a-z0-9_]*")
REFINEMENTS = (*ARCHITECTURES, "efa")

Scopes = dict[Scope, dict[str, Definition]]


def read_section(name: str, node: Node, cells: Collection[Cell], shared: str, path: Path) -> Scopes:
    devices = {cell.device for cell in cells if name in (cell.framework, shared)}
    # Scopes nest in this order, and any level may be left out.
    levels = [devices, {cell.target for cell in cells}, set(REFINEMENTS)]
    scopes: Scopes = {}
    _read_scope((name,), node, levels, set().union(*levels), path, scopes)
    return scopes


def _read_scope(
    scope: Scope, node: Node, levels: list[set[str]], names: set[str], path: Path, scopes: Scopes
) -> None:
    where = ".".join(scope)
    definitions = scopes[scope] = {}
    for key, child in mapping_of(node, f"the scope {where}", path).items():
        level = next((index for index, known in enumerate(levels) if key in known), None)
        if level is not None:
            _read_scope((*scope, key), child, levels[level + 1 :], names, path, scopes)
        elif key in names:
            message = (
                f"{key} cannot be inside {where}. Nest device, then target, then one of amd64, arm64, efa."
            )
            raise PinwrightError(message, path, child.line)
        elif isinstance(child.content, dict):
            allowed = sorted(set().union(*levels))
            hint = did_you_mean(key, allowed) or f" Scopes here: {', '.join(allowed) or 'none'}."
            raise PinwrightError(f"unknown scope {key} in {where}.{hint}", path, child.line)
        elif key in RESERVED_KEYS:
            raise PinwrightError(
                f"{key} is a name that pinwright gives templates. Rename it.", path, child.line
            )
        elif not KEY.fullmatch(key):
            message = f"the key {key} is not a name that templates can use. Use letters, digits and _."
            raise PinwrightError(message, path, child.line)
        else:
            definitions[key] = Definition(child, scope)
