"""Runs uv on a lock's inputs, and explains a conflict by the context lines behind it."""

import re
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from pinwright.common import process
from pinwright.common.errors import PinwrightError
from pinwright.common.python_index import configured_indexes
from pinwright.common.versions import parse_version
from pinwright.lock.inputs import LockInputs, Shipped
from pinwright.project.lock_file import Entry, parse_entries


class ConflictError(PinwrightError):
    """The requirements have no solution."""


def resolve(inputs: LockInputs, preferred: Mapping[str, str]) -> dict[str, Entry]:
    """`preferred` versions stay unless something forces them to move."""
    plan = inputs.plan
    with tempfile.TemporaryDirectory(prefix="pinwright-lock-") as name:
        folder = Path(name)
        held = {key: package for key, package in inputs.held.items() if parse_version(package.version)}
        stand_ins = {
            key: f"{key} @ {_stand_in(folder, key, package).as_uri()}" for key, package in held.items()
        }
        # A bare name keeps what the vendor installed.
        overrides = [each if each.specifier else stand_ins.get(each.name, each) for each in plan.override]
        files: dict[str, Sequence[object]] = {
            "requirements": plan.requirements,
            "constraints": [*plan.constraints, *inputs.vendor_limits, *stand_ins.values()],
            "overrides": overrides,
            "excludes": [*(wanted.name for wanted in plan.omit), *(inputs.held.keys() - held.keys())],
            "output-file": [
                f"{key}=={version}" for key, version in {**inputs.replaceable, **preferred}.items()
            ],
        }
        for option, lines in files.items():
            (folder / f"{option}.txt").write_text("".join(f"{line}\n" for line in lines))
        command = [find_uv_bin(), "pip", "compile", "requirements.txt", "--quiet", "--color=never"]
        command += [f"--{option}={option}.txt" for option in files if option != "requirements"]
        command += [f"--python={sys.executable}", f"--python-version={inputs.python}"]
        command += [
            f"--python-platform={inputs.platform}",
            "--generate-hashes",
            "--no-header",
            "--no-annotate",
        ]
        command += [f"--only-binary={package}" for package in inputs.wheels_only]
        command += [f"--no-emit-package={package}" for package in held]
        environment = configured_indexes().uv_environment | {"UV_NO_WRAP": "1"}
        done = process.run(command, folder=folder, environment=environment)
        if done.status:
            raise _failure(done.complaint, inputs)
        entries = parse_entries((folder / "output-file.txt").read_text(), Path("the output of uv"))
    asked = {wanted.name for wanted in plan.requirements}
    return {
        key: entry
        for key, entry in entries.items()
        if key in asked or inputs.replaceable.get(key) != entry.version
    }


def _stand_in(folder: Path, name: str, package: Shipped) -> Path:
    """A wheel of metadata alone, since a build such as torch 2.13.0+xpu is on no index.

    It declares only its extras: what it needs in itself, the vendor has settled.
    """
    stem = f"{name.replace('-', '_')}-{parse_version(package.version)}"
    optional = [text for text in package.requires if re.search(r";.*\bextra\b", text) and "\n" not in text]
    extras = {extra for text in optional for extra in re.findall(r"""extra\s*==\s*["']([\w.-]+)""", text)}
    headers = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {package.version}"]
    headers += [
        *(f"Provides-Extra: {extra}" for extra in extras),
        *(f"Requires-Dist: {text}" for text in optional),
    ]
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(headers) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path


def _failure(stderr: str, inputs: LockInputs) -> PinwrightError:
    said = " ".join(stderr.split())
    if "No solution found" not in said:
        return PinwrightError(f"uv could not resolve: {said}")
    said = re.sub(r"^.*?No solution found when resolving dependencies\W*(cause: )?", "", said)
    named = set(re.findall(r"[a-z0-9][a-z0-9-]*", said))
    plan = inputs.plan
    asked = (*plan.requirements, *plan.constraints, *plan.override, *inputs.vendor_limits)
    behind = [f"{wanted} from {wanted.origin}" for wanted in asked if wanted.name in named]
    held = [
        f"{name} {found.version} from {found.origin}" for name, found in inputs.held.items() if name in named
    ]
    remedy = "Change a pin, or break the requirement under `override` with a reason."
    if held:
        remedy += " `replaceable_packages` lets a vendor's package move."
    return ConflictError(f"{said} Behind this: {'; '.join(behind + held)}. {remedy}")
