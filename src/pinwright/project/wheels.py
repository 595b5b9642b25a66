"""Reads what a team's own wheels declare."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB
from pinwright.common.findings import Severity
from pinwright.common.rules import Rule
from pinwright.context import Variant

MAX_METADATA_BYTES = 16 * MIB

SERVING_LAYER = Rule(
    "serving-layer",
    Severity.ERROR,
    "Your wheels or source trees are missing, contradict a pin, or need a package that is not locked. "
    "The last is a warning where the variant has no lock, and a contradiction is a note under `override`.",
    "Build the wheels, change the pin, or add the package to `requirements` and run `pinwright lock`.",
)


@dataclass(frozen=True)
class Wheel:
    file: str
    name: str
    version: str
    requires: tuple[str, ...]
    modules: tuple[str, ...]  # top-level


def serving_wheels(root: Path, variant: Variant) -> list[Wheel]:
    folder = variant.text("serving_wheels")
    return [_read(path) for path in sorted((root / folder).glob("*.whl"))] if folder else []


def _read(path: Path) -> Wheel:
    try:
        with zipfile.ZipFile(path) as wheel:
            names = wheel.namelist()
            [found] = (
                name for name in names if name.count("/") == 1 and name.endswith(".dist-info/METADATA")
            )
            if wheel.getinfo(found).file_size > MAX_METADATA_BYTES:
                raise PinwrightError(
                    f"its METADATA is past the limit of {MAX_METADATA_BYTES // MIB} MiB.", path
                )
            fields, _ = parse_email(wheel.read(found))
        name, version = canonicalize_name(fields["name"]), fields["version"]
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError) as error:
        raise PinwrightError("is not a wheel with one readable METADATA. Build it again.", path) from error
    # Importing a namespace package, which has no __init__.py, would prove nothing.
    tops = (
        entry.removesuffix("/__init__.py").removesuffix(".py") for entry in names if entry.endswith(".py")
    )
    modules = tuple(sorted(filter(str.isidentifier, tops)))
    return Wheel(path.name, name, version, tuple(fields.get("requires_dist", ())), modules)
