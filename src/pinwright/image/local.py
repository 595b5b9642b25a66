"""Images in files: OCI layouts, OCI archives, and `docker save` archives old and new."""

import json
import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pinwright.common.errors import PinwrightError
from pinwright.image import manifests
from pinwright.image.archive import Files
from pinwright.image.documents import Config, Descriptor, collect, reading, sha256
from pinwright.image.export import ExportedImage
from pinwright.image.model import Image, StoredImage, blaming_layer
from pinwright.image.platforms import Platform
from pinwright.image.streams import StreamError, verified

_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
Entry = TypeVar("Entry")


@contextmanager
def open_source(location: str, platform: Platform | None) -> Iterator[Image]:
    path, tag = _split_tag(location)
    files = Files(path)
    if files.find("index.json"):
        image = _from_layout(files, tag, platform)
    elif files.find("manifest.json"):
        image = _from_docker_archive(files, tag)
    else:
        raise PinwrightError("is not an image: it has neither index.json nor manifest.json.", path)
    if files.is_compressed:  # so it can only be read from end to end
        image = ExportedImage(
            image.name, image.digest, image.platform, image.diff_ids, files.stream, image.config
        )
    yield image


def _split_tag(location: str) -> tuple[Path, str | None]:
    """Both a path and a tag may hold colons, so the longest path that exists wins."""
    path = location
    while not os.path.exists(path):  # noqa: PTH110  (Path.exists raises on an overlong name)
        if ":" not in path:
            raise PinwrightError("no such file or folder.", path or location)
        path = path.rpartition(":")[0]
    if not (Path(path).is_dir() or Path(path).is_file()):
        raise PinwrightError("is a pipe or a device. Save the image to a file first.", path)
    return Path(path), location[len(path) + 1 :] or None


def _select(named: Mapping[Entry, list[str]], tag: str | None, root: Path) -> tuple[Entry, str | None]:
    """The entry that the tag names, or the only one, with its fullest name."""
    spellings = (tag, f"{tag}:latest")
    matches = [
        entry
        for entry, names in named.items()
        if tag is None or any(name in spellings or name.endswith(f":{tag}") for name in names)
    ] or [
        entry
        for entry, names in named.items()
        if any(name.endswith(f"/{spelling}") for name in names for spelling in spellings)
    ]
    if len(matches) != 1:
        choices = ", ".join(names[0] for names in named.values() if names) or "(none has a name)"
        problem = f"holds {len(matches) or 'no'} images" + (f" named {tag!r}" if tag else "")
        raise PinwrightError(f"{problem}. Name one after a colon, as in oci:PATH:NAME: {choices}.", root)
    return matches[0], next((name for name in named[matches[0]] if name != "latest"), None)


def _from_layout(files: Files, tag: str | None, platform: Platform | None) -> Image:
    with reading(str(files.root / "index.json")):
        raw = collect(files.require("index.json").chunks())
        entries = [Descriptor.parse(entry) for entry in json.loads(raw)["manifests"] or ()]
    entries = [entry for entry in entries if entry.may_be_image]
    names: dict[str, list[str]] = {}
    for entry in entries:
        known = names.setdefault(entry.digest, [])
        known += filter(None, map(entry.annotations.get, _NAME_ANNOTATIONS))
    one_name = len({tuple(known) for known in names.values()}) == 1
    if len(names) > 1 and one_name and len({entry.platform for entry in entries}) > 1:
        # index.json is itself the multi-platform index.
        _, name = _select({raw: names[entries[0].digest]}, tag, files.root)
        return manifests.resolve(files, raw, name, platform)
    digest, name = _select(names, tag, files.root)
    top = next(entry for entry in entries if entry.digest == digest)
    return manifests.resolve(files, manifests.read_manifest_bytes(files, top), name, platform)


def _from_docker_archive(files: Files, tag: str | None) -> Image:
    with reading(str(files.root / "manifest.json")):
        entries = json.loads(collect(files.require("manifest.json").chunks()))
        names = {number: list(map(str, entry.get("RepoTags") or ())) for number, entry in enumerate(entries)}
        number, name = _select(names, tag, files.root)
        config_name, layer_names = str(entries[number]["Config"]), list(entries[number]["Layers"] or ())
    with reading(f"configuration {config_name}"):
        chunks = files.require(config_name).chunks()
        stem = posixpath.basename(config_name).removeprefix("sha256:").removesuffix(".json")
        raw = collect(verified(chunks, f"sha256:{stem}") if len(stem) == 64 else chunks)
        config = Config.parse(raw)
        if len(config.diff_ids) != len(layer_names):
            raise StreamError(f"lists {len(config.diff_ids)} layers, and manifest.json {len(layer_names)}")
    layers = []
    for diff_id, layer_name in zip(config.diff_ids, map(str, layer_names), strict=True):
        files.blob_names[diff_id] = layer_name
        with blaming_layer(diff_id):
            layers.append(Descriptor(diff_id, files.require(layer_name).size))
    image_id = sha256(raw)
    return StoredImage(name, image_id, image_id, config, tuple(layers), files, digests_cover_tar=True)
