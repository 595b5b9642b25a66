"""Collects the rules that the rooms declare."""

import importlib
import pkgutil

import pinwright
from pinwright.common.rules import Rule


def all_rules() -> list[Rule]:
    """Sorted by id. It imports every module, so it is slow."""
    names = (module.name for module in pkgutil.walk_packages(pinwright.__path__, "pinwright."))
    modules = (importlib.import_module(name) for name in names if not name.endswith("__main__"))
    rules = {value for module in modules for value in vars(module).values() if isinstance(value, Rule)}
    return sorted(rules, key=lambda rule: rule.id)
