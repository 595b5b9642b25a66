"""Loads context.yaml, expands its matrix into variants, and resolves their values and pins."""

from pinwright.context.loader import CONTEXT_FILE, find_root, load_context, parse_context
from pinwright.context.model import Context
from pinwright.context.pins import Component, Definition, Pin
from pinwright.context.variant import Variant

__all__ = [
    "CONTEXT_FILE",
    "Component",
    "Context",
    "Definition",
    "Pin",
    "Variant",
    "find_root",
    "load_context",
    "parse_context",
]
