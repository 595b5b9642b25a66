"""conda packages, from each environment's conda-meta and from the package cache."""

import json

from pinwright.image.tar import Member
from pinwright.inventory import licenses
from pinwright.inventory.components import as_sha256, text_at
from pinwright.inventory.model import Package, Presence
from pinwright.inventory.purls import purl
from pinwright.inventory.summary import Reader
from pinwright.inventory.survey import Survey

_FIELDS = ("name", "version", "build", "channel", "subdir", "license", "sha256", "files")


def _needed_fields(member: Member) -> bytes:
    """Most of a record is per-file hashes, and its URL may hold a channel's token."""
    try:
        record = json.loads(member.read(member.size))
        kept = {field: record.get(field) for field in _FIELDS}
        channel = (text_at(record, "channel") or "").rstrip("/").removesuffix(f"/{kept['subdir']}")
        return json.dumps({**kept, "channel": channel.rpartition("/")[2].rpartition("@")[2]}).encode()
    except (AttributeError, RecursionError, TypeError, ValueError):
        return b""


RECORD = Reader("conda_record", (r"/conda-meta/[^/]+\.json", r"/pkgs/[^/]+/info/index\.json"), _needed_fields)
READERS = (RECORD,)


def extract(survey: Survey) -> None:
    for path in survey.files.paths_for(RECORD):
        try:
            _add(survey, json.loads(survey.files.read(path, RECORD) or b""), path)
        except (TypeError, ValueError):
            survey.gap("conda", path, "It is not a conda package record.")


def _add(survey: Survey, record: dict[str, list[object]], path: str) -> None:
    name, version = text_at(record, "name"), text_at(record, "version")
    if name is None:
        raise ValueError
    prefix, installed, _ = path.rpartition("/conda-meta/")
    qualifiers = {field: text_at(record, field) for field in ("build", "channel", "subdir")}
    package = Package(
        "conda",
        name,
        version,
        Presence.INSTALLED if installed else Presence.CACHED,
        path,
        survey.files.layer_of(path),
        purl=purl("conda", name, version, None, **qualifiers),
        license=licenses.normalise(text_at(record, "license") or ""),
        supplier=qualifiers["channel"],
        sha256=as_sha256(text_at(record, "sha256")),
    )
    survey.claim(package, map(str, record["files"] or ()), prefix)
    survey.add(package)
