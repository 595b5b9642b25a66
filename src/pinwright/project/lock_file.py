"""The lock format: a pip requirements file with a header, cut into the layers that builds install."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB, read_text

LOCKS = "container/locks"
FORMAT = "1"
LAYERS = ("heavy", "stable", "pinned")
MAX_LOCK_BYTES = 16 * MIB

_LAYER = "# layer: "
_FIELD = re.compile(r"^# (format|inputs|content|variant): (\S+)", re.MULTILINE)
_PACKAGE = re.compile(r"([A-Za-z0-9][\w.-]*)==([\w.+!-]+)\s*\\?")


@dataclass(frozen=True)
class LockedPackage:
    version: str
    hashes: tuple[str, ...]  # each as `sha256:HEX`


@dataclass(frozen=True)
class Lock:
    path: Path
    inputs: str  # digest of what it was resolved from
    variants: tuple[str, ...]
    text: str
    seal: str | None = None  # the digest that its header states for its content; older locks have none

    @property
    def relative_path(self) -> str:
        return f"{LOCKS}/{self.path.name}"

    @cached_property
    def body(self) -> str:
        """All but the comments of the header."""
        head, mark, layers = self.text.partition(_LAYER)
        strays = (line for line in head.splitlines(keepends=True) if line.strip() and line[0] != "#")
        return "".join(strays) + mark + layers

    @cached_property
    def is_edited(self) -> bool:
        return self.seal is not None and self.seal != seal_of(self.inputs, self.body)

    @cached_property
    def entries(self) -> dict[str, LockedPackage]:
        return parse_entries(self.text, self.path)

    @cached_property
    def versions(self) -> dict[str, str]:
        return {name: entry.version for name, entry in self.entries.items()}

    @cached_property
    def salvaged(self) -> dict[str, LockedPackage]:
        """What can be read of it, however damaged it is."""
        return parse_entries(self.text, None)

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(re.findall(rf"^{_LAYER}(\S*)", self.text, re.MULTILINE))


def lock_paths(root: Path) -> list[Path]:
    return sorted((root / LOCKS).glob("*.txt"))


def read_locks(root: Path) -> list[Lock]:
    return [read_lock(path) for path in lock_paths(root)]


def read_lock(path: Path) -> Lock:
    text = read_text(path, MAX_LOCK_BYTES).replace("\r\n", "\n")
    fields = _FIELD.findall(text.partition(_LAYER)[0])
    header = dict(fields)
    if "format" not in header or "inputs" not in header:
        raise PinwrightError("has no lock header. Delete it and run `pinwright lock`.", path, 1)
    if header["format"] != FORMAT:
        raise PinwrightError(f"has lock format {header['format']}, not {FORMAT}. Upgrade pinwright.", path, 2)
    variants = tuple(value for name, value in fields if name == "variant")
    return Lock(path, header["inputs"], variants, text, header.get("content"))


def parse_entries(text: str, path: Path | None) -> dict[str, LockedPackage]:
    """With a `path` to name, a foreign line is an error, unless the text was cut off in the middle of it."""
    found: dict[str, tuple[str, list[str]]] = {}
    hashes: list[str] | None = None
    lines = text.split("\n")
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith("--hash=") and hashes is not None:
            hashes.append(line.removeprefix("--hash=").rstrip(" \\"))
        elif package := _PACKAGE.fullmatch(line):
            hashes = []
            found[canonicalize_name(package[1])] = package[2], hashes
        elif path and line and not line.startswith("#") and not (number == len(lines) and _is_stump(line)):
            raise PinwrightError("this is not a line of a lock. `pinwright lock` repairs it.", path, number)
    return {name: LockedPackage(version, tuple(hashes)) for name, (version, hashes) in found.items()}


def layered(entries: Mapping[str, LockedPackage], layer_of: Callable[[str], str]) -> str:
    lines = []
    for layer in LAYERS:
        lines.append(f"{_LAYER}{layer}")
        for name in sorted(name for name in entries if layer_of(name) == layer):
            hashes = (f"--hash={digest}" for digest in entries[name].hashes)
            lines.append(" \\\n    ".join([f"{name}=={entries[name].version}", *hashes]))
    return "\n".join(lines) + "\n"


def seal_of(inputs: str, body: str) -> str:
    """It covers the inputs too, so that a merge cannot pair one side's header with the other's packages."""
    content = "\n".join(filter(None, map(str.strip, [inputs, *body.splitlines()])))
    return f"sha256:{hashlib.sha256(content.encode()).hexdigest()}"


def new_lock(path: Path, inputs: str, variants: Sequence[str], body: str, seal: str | None) -> Lock:
    return Lock(path, inputs, tuple(variants), "\n".join([*_header(inputs, variants, seal), body]), seal)


def _header(inputs: str, variants: Sequence[str], seal: str | None) -> Iterator[str]:
    yield "# Generated by `pinwright lock`. Edit context.yaml, not this file."
    yield f"# format: {FORMAT}"
    yield f"# inputs: {inputs}"
    if seal:
        yield f"# content: {seal}"
    yield from (f"# variant: {name}" for name in variants)


def _is_stump(line: str) -> bool:
    return "--hash".startswith(line) or bool(re.fullmatch(r"\w[\w.-]*={0,2}", line))
