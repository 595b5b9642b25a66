"""Builds small OCI layouts.

    layout = write_layout(tmp_path / "image", [{**dist_info("vllm", "0.32.0"), **ucx("1.23.0")}])

A layer maps paths to text, bytes, DIRECTORY, Symlink, Hardlink or Executable, in tar order.
"""

import base64
import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import dataclass

import zstandard

SITE = "opt/venv/lib/python3.12/site-packages"
PATH = "PATH=/opt/venv/bin:/usr/bin"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
DIRECTORY = object()
COMPRESSORS = {"gzip": lambda data: gzip.compress(data, 1, mtime=0), "zstd": zstandard.compress, None: bytes}


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Hardlink:
    target: str


@dataclass(frozen=True)
class Executable:
    content: bytes = b""


@dataclass(frozen=True)
class Owned:
    """A file or DIRECTORY with a mode and an owner."""

    content: object
    mode: int
    uid: int = 0
    gid: int = 0


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def layer_tar(files, tar_format=tarfile.PAX_FORMAT):
    """`files` is a mapping, or pairs where a path repeats."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tar_format) as archive:
        for path, content in files.items() if isinstance(files, dict) else files:
            info, data = tarfile.TarInfo(path), b""
            owned = content if isinstance(content, Owned) else None
            content = owned.content if owned else content
            if content is DIRECTORY:
                info.type, info.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(content, Symlink | Hardlink):
                info.type = tarfile.SYMTYPE if isinstance(content, Symlink) else tarfile.LNKTYPE
                info.linkname = content.target
            elif isinstance(content, Executable):
                info.mode, data = 0o755, content.content
            else:
                data = _bytes(content)
            if owned:
                info.mode, info.uid, info.gid = owned.mode, owned.uid, owned.gid
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def blob_path(layout, digest):
    return layout / "blobs" / digest.replace(":", "/")


def write_blob(layout, content, media_type):
    """Stores bytes or a JSON document, and returns its descriptor."""
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    path = blob_path(layout, digest_of(data))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def write_image(
    layout,
    layers,
    *,
    env=(PATH,),
    arch="amd64",
    labels=None,
    history=None,
    compression="gzip",
    user="",
    **settings,
):
    """Stores one image's blobs, and returns its manifest's descriptor. A layer may also be a ready tar."""
    tars = [layer if isinstance(layer, bytes) else layer_tar(layer) for layer in layers]
    layer_type = "application/vnd.oci.image.layer.v1.tar" + (f"+{compression}" if compression else "")
    platform = {"architecture": arch, "os": "linux"}
    config = {
        **platform,
        "config": {"Env": list(env), "Labels": labels or {}, "User": user, **settings},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in tars]},
        **({"history": history} if history else {}),
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": write_blob(layout, config, "application/vnd.oci.image.config.v1+json"),
        "layers": [write_blob(layout, COMPRESSORS[compression](tar), layer_type) for tar in tars],
    }
    return {**write_blob(layout, manifest, MANIFEST), "platform": platform}


def write_nested_index(layout, descriptors):
    return write_blob(layout, {"schemaVersion": 2, "mediaType": INDEX, "manifests": descriptors}, INDEX)


def write_index(layout, descriptors):
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": descriptors}))
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return layout


def tagged(descriptor, tag):
    return {**descriptor, "annotations": {"org.opencontainers.image.ref.name": tag}}


def write_layout(layout, layers, *, tag="latest", **options):
    """One image in a layout; returns `layout`. The options are those of `write_image`."""
    return write_index(layout, [tagged(write_image(layout, layers, **options), tag)])


def write_multi_platform_layout(layout, layers_by_arch, *, tag="latest", **options):
    images = [write_image(layout, layers, arch=arch, **options) for arch, layers in layers_by_arch.items()]
    return write_index(layout, [tagged(write_nested_index(layout, images), tag)])


def read_document(layout, descriptor=None):
    """The JSON that a descriptor points at; by default the first entry of index.json."""
    descriptor = descriptor or json.loads((layout / "index.json").read_text())["manifests"][0]
    return json.loads(blob_path(layout, descriptor["digest"]).read_bytes())


def dist_info(name, version, *, site=SITE, license="MIT", requires=(), files=None, headers=(), record=True):
    """An installed wheel. `files` are relative to `site` and go into its RECORD."""
    folder = f"{name.replace('-', '_')}-{version}.dist-info"
    lines = ["Metadata-Version: 2.4", f"Name: {name}", f"Version: {version}", *headers]
    lines += [f"License-Expression: {license}"] if license else []
    lines += [f"Requires-Dist: {requirement}" for requirement in requires]
    content = {**(files or {}), f"{folder}/METADATA": "\n".join(lines) + "\n"}
    if record:
        rows = [f"{path},sha256={_record_hash(data)},{len(data)}\n" for path, data in content.items()]
        content[f"{folder}/RECORD"] = "".join(rows) + f"{folder}/RECORD,,\n"
    return {f"{site}/{path}": data for path, data in content.items()}


def _record_hash(content):
    return base64.urlsafe_b64encode(hashlib.sha256(_bytes(content)).digest()).rstrip(b"=").decode()


def libucp(version):
    """The strings around the version in a real libucp."""
    return b"\x7fELF\0e\xcd\xcdA" + version.encode() + b"\0%s\n\0GLIBC_2.2.5\0libucs.so.0.0.0\0"


def ucx(version, *, prefix="usr/local/ucx", ref=None, commit="0" * 40):
    """UCX built from source; with `ref`, also the record that the build leaves."""
    files = {
        f"{prefix}/lib/libucp.so.0.0.0": libucp(version),
        f"{prefix}/lib/libucp.so.0": Symlink("libucp.so.0.0.0"),
    }
    if ref:
        record = {"name": "ucx", "ref": ref, "commit": commit, "license": "BSD-3-Clause"}
        files[f"{prefix}/share/pinwright/ucx.json"] = json.dumps(record)
        files[f"{prefix}/share/pinwright/ucx.LICENSE"] = "The licence of UCX.\n"
    return files


def nixl_wheel(name, version, ucx_version, **options):
    """A NIXL backend wheel with its bundled UCX."""
    library = f"{name.replace('-', '_')}.libs/libucp-b39b3ed9.so.0.0.0"
    return dist_info(name, version, files={library: libucp(ucx_version)}, **options)


def debian(packages, *, licenses=None):
    """Debian 12 with these packages, by name and version. `licenses` gives some a copyright file."""
    stanzas = [
        f"Package: {name}\nStatus: install ok installed\nArchitecture: amd64\nVersion: {version}\n"
        for name, version in packages.items()
    ]
    files = {"etc/os-release": 'ID=debian\nVERSION_ID="12"\n', "var/lib/dpkg/status": "\n".join(stanzas)}
    for name, license in (licenses or {}).items():
        files[f"usr/share/doc/{name}/copyright"] = (
            "Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/\n\n"
            f"Files: *\nCopyright: The {name} authors\nLicense: {license}\n"
        )
    return files
