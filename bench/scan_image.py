"""Makes the images that the scanner's benchmark reads.

The benchmark image is a real vLLM install on this machine's dpkg database. It needs PyPI, about 14 GB of disk
while it is made, and keeps 4.3 GB.

usage: python bench/scan_image.py SITE LAYOUT      (packs an install that is already there)
"""

import hashlib
import io
import json
import random
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from isal import igzip

REQUIREMENTS = ("vllm==0.32.0", "nixl==1.5.0")
SITE = "opt/venv/lib/python3.11/site-packages"
SYSTEM_FILES = ("etc/os-release", "usr/lib/os-release", "var/lib/dpkg/status", "usr/share/doc")
# The layer for each top-level name, by its start. The rest go in layer 2, so that transformers is on top.
LAYER_OF = {"nvidia": 0, "torch": 1, "triton": 1, "transformers": 3}
OCI = "application/vnd.oci.image"


def blob_path(layout: Path, descriptor: dict) -> Path:
    return layout.joinpath("blobs", *descriptor["digest"].split(":"))


def read_manifest(layout: Path) -> dict:
    top = json.loads((layout / "index.json").read_bytes())["manifests"][0]
    return json.loads(blob_path(layout, top).read_bytes())


def _digest(stream) -> str:
    with stream:
        return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"


def _file_away(layout: Path, media_type: str) -> dict:
    draft = layout / "draft"
    descriptor = {"mediaType": media_type, "digest": _digest(draft.open("rb")), "size": draft.stat().st_size}
    draft.rename(blob_path(layout, descriptor))
    return descriptor


def _add_layer(layout: Path, fill: Callable[[tarfile.TarFile], None]) -> dict:
    (layout / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    with igzip.open(layout / "draft", "wb") as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        fill(archive)
    return _file_away(layout, f"{OCI}.layer.v1.tar+gzip")


def _finish(layout: Path, layers: list[dict], known_diff_ids: list[str]) -> Path:
    def add(document: dict, kind: str) -> dict:
        (layout / "draft").write_text(json.dumps(document))
        return _file_away(layout, f"{OCI}.{kind}.v1+json")

    new_ids = [_digest(igzip.open(blob_path(layout, layer))) for layer in layers[len(known_diff_ids) :]]
    config = {"os": "linux", "architecture": "amd64", "config": {"Env": ["PATH=/opt/venv/bin:/usr/bin"]}}
    config["rootfs"] = {"type": "layers", "diff_ids": known_diff_ids + new_ids}
    manifest = {"schemaVersion": 2, "config": add(config, "config"), "layers": layers}
    manifest["mediaType"] = f"{OCI}.manifest.v1+json"
    (layout / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
    (layout / "index.json").write_text(
        json.dumps({"schemaVersion": 2, "manifests": [add(manifest, "manifest")]})
    )
    return layout


def pack(site: Path, layout: Path) -> Path:
    groups: list[dict[Path, str]] = [{}, {}, {}, {}]
    for path in sorted(site.iterdir()):
        number = next((number for start, number in LAYER_OF.items() if path.name.startswith(start)), 2)
        groups[number][path] = f"{SITE}/{path.name}"
    system = {Path("/", name): name for name in SYSTEM_FILES if Path("/", name).exists()}

    def add(group: dict[Path, str]) -> dict:
        def fill(archive: tarfile.TarFile) -> None:
            archive.format = tarfile.GNU_FORMAT
            for path, name in group.items():
                archive.add(path, name)

        return _add_layer(layout, fill)

    return _finish(layout, [add(group) for group in (system, *groups)], [])


def benchmark_image() -> Path:
    import platformdirs
    import uv

    layout = platformdirs.user_cache_path("pinwright-bench", ensure_exists=True) / "vllm-oci"
    if not (layout / "index.json").exists():
        print(f"Making the benchmark image in {layout}.", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=layout.parent) as site:
            install = [
                "pip",
                "install",
                "--no-cache",
                "--python-version=3.11",
                "--target",
                site,
                *REQUIREMENTS,
            ]
            subprocess.run([uv.find_uv_bin(), *install], check=True)
            pack(Path(site), layout)
    return layout


def with_bumped_top_layer(source: Path, layout: Path) -> Path:
    """The same image with another digest for its top layer, as after a transformers bump."""
    manifest = read_manifest(source)
    *kept, top = manifest["layers"]

    def fill(archive: tarfile.TarFile) -> None:
        with tarfile.open(blob_path(source, top), "r|gz") as old:
            for member in old:
                member.mtime += 1
                archive.addfile(member, old.extractfile(member) if member.isfile() else None)

    bumped = _add_layer(layout, fill)
    for layer in kept:
        blob_path(layout, layer).symlink_to(blob_path(source, layer))
    diff_ids = json.loads(blob_path(source, manifest["config"]).read_bytes())["rootfs"]["diff_ids"]
    return _finish(layout, [*kept, bumped], diff_ids[:-1])


def synthetic(layout: Path, scale: int) -> Path:
    """One layer of 100 libraries, 0.5 GB times `scale` in all."""
    content = (random.Random(0).randbytes(10_000) + bytes(40_000)) * 100 * scale

    def fill(archive: tarfile.TarFile) -> None:
        for number in range(100):
            member = tarfile.TarInfo(f"usr/lib/lib{number}.so")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

    return _finish(layout, [_add_layer(layout, fill)], [])


def _of_small_files(layout: Path, files: Iterable[tuple[str, str]]) -> Path:
    def fill(archive: tarfile.TarFile) -> None:
        for name, text in files:
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
            archive.members.clear()

    return _finish(layout, [_add_layer(layout, fill)], [])


def many_files(layout: Path, count: int) -> Path:
    """One layer of files with distinct names and contents, a hundred to a folder."""
    names = (f"{SITE}/package{number // 100}/module_{number}.py" for number in range(count))
    return _of_small_files(layout, ((name, name) for name in names))


def clashing(layout: Path, count: int) -> Path:
    """Packages that each record another hash for one file."""
    files = {}
    for number in range(count):
        files[f"{SITE}/p{number}-1.dist-info/METADATA"] = f"Name: p{number}\nVersion: 1\n"
        files[f"{SITE}/p{number}-1.dist-info/RECORD"] = f"shared.py,sha256={number},1\n"
    return _of_small_files(layout, files.items())


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]))
