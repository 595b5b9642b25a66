"""One module per check. Each declares its rules and defines `check(subject)`, which gives findings.

A module may set `POSITION` to have its findings listed earlier; the others follow by name.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable

from pinwright.common.findings import Finding
from pinwright.verify.subject import Subject

_LAST = 100


def all_checks() -> list[Callable[[Subject], Iterable[Finding]]]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return [module.check for module in sorted(modules, key=lambda each: getattr(each, "POSITION", _LAST))]
