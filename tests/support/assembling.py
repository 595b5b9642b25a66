"""Wheels as builders write them, images with an environment, and what a written image really holds."""

import gzip
import hashlib
import io
import json
import sys
import tarfile
import zipfile

from support.images import Executable, Symlink, blob_path, debian, read_document

MINOR = f"{sys.version_info.major}.{sys.version_info.minor}"  # so that bytecode can be had
SITE = f"opt/venv/lib/python{MINOR}/site-packages"
VARIANT = "app-runtime-cpu-amd64"
CONTEXT = f"""\
schema: 1
matrix:
  app:
    cpu: {{targets: [runtime], arch: [amd64, arm64]}}
components:
  app: {{key: app_version, packages: ["pypi:app"]}}
shared: {{python_version: "{MINOR}", base_image: debian, venv: /opt/venv}}
"""


def python_layer(minor=MINOR, libc="2.36-9"):
    """Debian with an empty environment in /opt/venv."""
    return {
        **debian({"libc6": libc}),
        f"usr/bin/python{minor}": Executable(b"a program"),
        "opt/venv/pyvenv.cfg": f"home = /usr/bin\ninclude-system-site-packages = false\nversion = {minor}\n",
        "opt/venv/bin/python3": Symlink(f"/usr/bin/python{minor}"),
        f"opt/venv/lib/python{minor}/site-packages/_virtualenv.py": "",
    }


def build_wheel(
    folder, name, version, requires=(), files=None, tag="py3-none-any", method=zipfile.ZIP_DEFLATED
):
    """`{stem}` in a path stands for NAME-VERSION. By default it holds one module that knows its version."""
    module = name.replace("-", "_")
    stem = f"{module}-{version}"
    headers = ["Metadata-Version: 2.4", f"Name: {name}", f"Version: {version}", "License-Expression: MIT"]
    content = {
        "{stem}.dist-info/METADATA": "\n".join([*headers, *(f"Requires-Dist: {r}" for r in requires), ""]),
        "{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **({f"{module}/__init__.py": f"version = {version!r}\n"} if files is None else files),
    }
    content = {path.replace("{stem}", stem): data for path, data in content.items()}
    record = f"{stem}.dist-info/RECORD"
    content[record] = "".join(f'"{path}",,\n' for path in [*content, record])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{stem}-{tag}.whl", "w") as wheel:
        for member, data in content.items():
            info = zipfile.ZipInfo(member)
            info.external_attr = (0o100755 if isinstance(data, Executable) else 0o100644) << 16
            wheel.writestr(info, data.content if isinstance(data, Executable) else data, method)
    return path


def list_files(folder):
    """Writes the page of one package of an index."""
    files = sorted(path for path in folder.iterdir() if path.name != "index.html")
    links = (
        f'<a href="{p.name}#sha256={hashlib.sha256(p.read_bytes()).hexdigest()}">{p.name}</a>' for p in files
    )
    (folder / "index.html").write_text("\n".join(links))


def layers_of(layout):
    """Each layer as a tar, read by the standard library, which also checks gzip's CRCs."""
    manifest = read_document(layout)
    tars = [gzip.decompress(blob_path(layout, each["digest"]).read_bytes()) for each in manifest["layers"]]
    stated = read_document(layout, manifest["config"])["rootfs"]["diff_ids"]
    assert stated == [f"sha256:{hashlib.sha256(tar).hexdigest()}" for tar in tars]
    return [tarfile.TarFile(fileobj=io.BytesIO(tar)) for tar in tars]


def document_of(result, status=0):
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def rules_of(document, *severities):
    wanted = severities or ("error", "warning")
    return sorted(
        (each["rule"], each["package"]) for each in document["findings"] if each["severity"] in wanted
    )
