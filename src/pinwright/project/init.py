"""Writes the shipped project into a folder."""

import json
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

from pinwright.common.errors import PinwrightError
from pinwright.common.files import write_atomic
from pinwright.common.findings import some_of
from pinwright.common.redaction import without_credentials
from pinwright.project.folder import Project
from pinwright.project.shipped import shipped_files, shipped_root
from pinwright.project.subset import cut_down


def init_project(folder: Path, keep_existing: bool, only: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """The names written, and those that were there already. Never overwrites."""
    files = {name: path.read_bytes() for name, path in shipped_files().items()}
    if only:
        files = cut_down(Project(shipped_root()), files, only)
    files["requirements.txt"] = _own_requirement().encode()
    existing = [name for name in files if (folder / name).exists() or (folder / name).is_symlink()]
    if existing and not keep_existing:
        message = (
            f"already has {some_of(existing)}, so nothing was written. --keep-existing writes the others."
        )
        raise PinwrightError(message, folder)
    written = [name for name in files if name not in existing]
    for name in written:
        write_atomic(path := folder / name, files[name])
        if files[name].startswith(b"#!"):
            path.chmod(path.stat().st_mode | 0o111)
    return written, existing


def _own_requirement() -> str:
    """Names this very copy, since a bare name would ask an index for whatever is called pinwright."""
    comment = "# What `make setup` installs. Point it at a copy of pinwright that your CI can reach.\n"
    origin = json.loads(distribution("pinwright").read_text("direct_url.json") or "{}")
    if not (url := origin.get("url")):
        return f"{comment}pinwright=={distribution('pinwright').version}\n"
    if url.startswith("http"):
        url = without_credentials(url)
    if source := origin.get("vcs_info"):
        url = f"{source['vcs']}+{url}@{source['commit_id']}"
    return f"{comment}pinwright @ {url}\n"
