"""The smoke checks that a variant lists."""

import re
from dataclasses import dataclass

from pinwright.common.errors import PinwrightError, did_you_mean
from pinwright.common.yamlsource import Node, text_of, texts_of
from pinwright.context.claims import claimed_models
from pinwright.context.variant import Variant

DEFAULT_SECONDS = 300
_ACTIONS = ("import", "script", "command")


@dataclass(frozen=True)
class SmokeCheck:
    name: str
    command: tuple[str, ...] = ()
    script: str | None = None  # a Python file in the project, in place of a command
    reports: str | None = None  # the component whose version it prints last
    gpu: bool = False
    seconds: float = DEFAULT_SECONDS
    line: int | None = None


def import_check(module: str) -> SmokeCheck:
    return SmokeCheck(f"import {module}", ("python3", "-c", f"import {module}"))


def smoke_checks(variant: Variant) -> list[SmokeCheck]:
    fields = (*_ACTIONS, "name", "when", "reports", "gpu", "timeout")
    entries = [entry for key in ("smoke", "smoke_extra") for entry in variant.records(key, (), fields)]
    checks = [check for entry in entries if (check := _check(entry, variant))]
    checks += [SmokeCheck(claim.name, claim.smoke) for claim in claimed_models(variant) if claim.smoke]
    return [check for check in checks if check.name not in variant.texts("smoke_skip")]


def _check(entry: dict[str, Node], variant: Variant) -> SmokeCheck | None:
    line = next((node.line for node in entry.values()), None)

    def wrong(message: str) -> PinwrightError:
        return PinwrightError(message, variant.path, line)

    texts = {
        key: text_of(node, key, variant.path) for key, node in entry.items() if key not in ("command", "gpu")
    }
    command = texts_of(entry.get("command"), "command", variant.path)
    if sum(action in entry for action in _ACTIONS) != 1 or ("command" in entry and not command):
        raise wrong("a smoke check takes exactly one of import, script and command.")
    for component in (texts[key] for key in ("when", "reports") if key in texts):
        if component not in variant.components:
            raise wrong(f"{component} is not a component.{did_you_mean(component, variant.components)}")
        if component not in variant.pins:
            return None
    if not re.fullmatch(r"[1-9]\d{0,5}", seconds := texts.get("timeout", str(DEFAULT_SECONDS))):
        raise wrong("timeout must be a whole number of seconds.")
    if not isinstance(gpu := entry["gpu"].content if "gpu" in entry else False, bool):
        raise wrong("gpu must be true or false.")
    name = texts.get("script") or " ".join(command)
    if module := texts.get("import"):
        if not all(map(str.isidentifier, module.split("."))):
            raise wrong(f"{module} is not the name of a module.")
        name, command = import_check(module).name, import_check(module).command
    return SmokeCheck(
        texts.get("name", name), command, texts.get("script"), texts.get("reports"), gpu, int(seconds), line
    )
