"""What one wheel becomes."""

import base64
import csv
import hashlib
import importlib.util
import io
import marshal
import platform
import random
import subprocess
import sys
import tarfile
import zipfile

import pytest
from support.assembling import MINOR, SITE, document_of, layers_of, list_files, python_layer, rules_of
from support.images import Executable, write_layout
from uv import find_uv_bin

NOISE = random.Random(0).randbytes(700_000) + bytes(3_000_000)
EVERYTHING = {
    "app/__init__.py": "def main():\n    print('ran')\n",
    "app/python2.py": "print 'no longer Python'\n",
    "app/empty.txt": "",
    "app/weights.bin": NOISE,
    "app/tool": Executable(b"#!/bin/sh\n"),
    f"app/{'long/' * 30}naïve, quoted.txt": "x",
    "{stem}.data/scripts/old-style": "#!python\nprint('old')\n",
    "{stem}.data/data/share/app/notes.txt": "notes",
    "{stem}.data/headers/app.h": "int f();",
    "{stem}.data/purelib/app_pure.py": "",
    "{stem}.data/platlib/app_plat.py": "",
    "{stem}.dist-info/entry_points.txt": "[console_scripts]\napp = app:main\n[gui_scripts]\nw = app:main\n",
}


def files_under(folder):
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_a_wheel_gives_the_files_that_uv_installs(release, locked, assemble, unpacked, tmp_path, method):
    wheel = release("app", "1.0", files=EVERYTHING, method=method)
    result = assemble(locked())
    assert rules_of(document_of(result)) == []
    layers_of(result.to)
    ours = files_under(unpacked(result.to) / "opt/venv")

    venv = tmp_path / "venv"
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, venv], check=True)
    empty = files_under(venv)
    install = [
        "pip",
        "install",
        "--quiet",
        "--compile-bytecode",
        "--python",
        venv,
        "--find-links",
        wheel.parent,
    ]
    subprocess.run([find_uv_bin(), *install, "app"], check=True)
    uvs_own = ("_virtualenv", ".lock", "uv_cache.json", "pyvenv.cfg", "bin/python")
    theirs = {name: path for name, path in files_under(venv).items() if name not in empty}
    theirs, ours = (
        {n: p for n, p in each.items() if not any(map(n.count, uvs_own))} for each in (theirs, ours)
    )
    assert sorted(ours) == sorted(theirs)
    for name, path in ours.items():
        assert path.stat().st_mode & 0o100 == theirs[name].stat().st_mode & 0o100, name
        if not name.startswith("bin/") and not name.endswith((".pyc", "RECORD", "INSTALLER")):
            assert path.read_bytes() == theirs[name].read_bytes(), name


def test_scripts_run_and_the_record_is_true(release, locked, assemble, unpacked):
    release("app", "1.0", files=EVERYTHING)
    root = unpacked(assemble(locked()).to)
    site = root / SITE
    for script, output in (("app", "ran\n"), ("old-style", "old\n")):
        path = root / "opt/venv/bin" / script
        assert path.read_text().startswith("#!/opt/venv/bin/python3\n")
        assert (
            subprocess.check_output([sys.executable, "-B", path], env={"PYTHONPATH": site}, text=True)
            == output
        )
    rows = list(csv.reader((site / "app-1.0.dist-info/RECORD").read_text().splitlines()))
    recorded = {(site / name).resolve() for name, _, _ in rows}
    left = {path.name for path in files_under(root / "opt/venv").values() if path not in recorded}
    assert left - {"python3"} == {"pyvenv.cfg", "_virtualenv.py"}
    for name, digest, size in (row for row in rows if not row[0].endswith(("/RECORD", ".pyc"))):
        data = (site / name).read_bytes()
        true = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        assert (digest, int(size)) == (f"sha256={true}", len(data))


def test_bytecode_goes_by_the_hash_of_its_source(release, locked, assemble, unpacked):
    shipped = f"app/__pycache__/__init__.{sys.implementation.cache_tag}.pyc"
    release("app", "1.0", files={"app/__init__.py": "answer = 42\n", shipped: b"the wheel's own"})
    root = locked()
    code = (unpacked(assemble(root).to) / SITE / shipped).read_bytes()
    header = importlib.util.MAGIC_NUMBER + b"\3\0\0\0" + importlib.util.source_hash(b"answer = 42\n")
    assert code[:16] == header
    assert marshal.loads(code[16:]).co_filename == f"/{SITE}/app/__init__.py"


@pytest.mark.parametrize(("keys", "options"), [(", bytecode: false", []), ("", ["--no-bytecode"])])
def test_bytecode_can_be_left_out(release, locked, assemble, keys, options):
    release("app", "1.0")
    result = assemble(locked(f"app_version: 1.0{keys}"), None, *options)
    assert rules_of(document_of(result)) == []
    assert not [name for name in layers_of(result.to)[-1].getnames() if "__pycache__" in name]


def test_a_python_that_this_machine_lacks_gets_no_bytecode(release, patch, fresh):
    release("app", "1.0")
    base = write_layout(fresh(), [python_layer("3.99")])
    result = patch(base, "app")
    assert rules_of(document_of(result)) == [("bytecode-skipped", None)]
    names = layers_of(result.to)[-1].getnames()
    assert [name for name in names if name.endswith((".py", ".pyc"))] == [
        "opt/venv/lib/python3.99/site-packages/app/__init__.py"
    ]
    refused = patch(base, "app", "--python", sys.executable)
    assert refused.exit_code == 2
    assert "the image has Python 3.99" in refused.stderr


CP = f"cp{MINOR.replace('.', '')}"
TAGS = [
    "py3-none-any",
    "cp38-abi3-manylinux2014_x86_64",
    f"{CP}-{CP}-manylinux_2_28_x86_64",
    f"{CP}-{CP}-manylinux_2_39_x86_64",
    f"{CP}-{CP}-manylinux_2_28_aarch64",
    f"{CP}-{CP}-musllinux_1_2_x86_64",
    "cp399-cp399-manylinux_2_28_x86_64",
]


@pytest.mark.parametrize(
    ("arch", "libc", "chosen"),
    [("amd64", "2.36-9", 2), ("amd64", "2.39-0ubuntu8", 3), ("amd64", "2.27-3", 1), ("arm64", "2.36-9", 4)],
)
def test_the_wheel_fits_the_images_python_glibc_and_processor(
    release, locked, assemble, fresh, arch, libc, chosen
):
    for tag in TAGS:
        release("app", "1.0", files={"tag.txt": tag}, tag=tag)
    base = write_layout(fresh(), [python_layer(libc=libc)], arch=arch)
    result = assemble(locked(), base, variant=f"app-runtime-cpu-{arch}")
    assert layers_of(result.to)[-1].extractfile(f"{SITE}/tag.txt").read().decode() == TAGS[chosen]


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"../../../../../etc/passwd": ""}, "outside its own files"),
        ({"/etc/passwd": ""}, "outside its own files"),
        ({"{stem}.data/data/../../etc/passwd": ""}, "outside its own files"),
        ({"{stem}.data/data/.wh.pyvenv.cfg": ""}, "outside its own files"),
        (
            {"{stem}.dist-info/entry_points.txt": "[console_scripts]\n../../x = a:b\n"},
            "outside its own files",
        ),
        ({"{stem}.dist-info/entry_points.txt": "[console_scripts]\nx = a\n"}, "NAME = MODULE:CALL"),
        ({"{stem}.data/elsewhere/x": ""}, "no folder that the wheel specification knows"),
        ({"{stem}.dist-info/WHEEL": "Wheel-Version: 2.0\n"}, "only 1.x"),
    ],
)
def test_a_bad_wheel_is_refused_by_name(release, locked, assemble, files, complaint):
    release("app", "1.0", files=files)
    result = assemble(locked())
    assert result.exit_code == 2
    assert "app-1.0-py3-none-any.whl" in result.stderr
    assert complaint in result.stderr
    assert not result.to.exists()


@pytest.mark.parametrize("offset", [2000, 600_000, 701_000])
def test_a_damaged_member_never_reaches_a_layer(release, locked, assemble, offset):
    wheel = release("app", "1.0", files={"weights.bin": NOISE})
    data = bytearray(wheel.read_bytes())
    data[offset] ^= 0x55
    wheel.write_bytes(data)
    list_files(wheel.parent)
    result = assemble(locked())
    assert result.exit_code == 2
    assert "weights.bin is damaged" in result.stderr


@pytest.mark.parametrize("relisted", [False, True])
def test_a_wheel_that_changed_after_locking_is_refused(release, locked, assemble, relisted):
    wheel = release("app", "1.0")
    root = locked()
    wheel.write_bytes(wheel.read_bytes() + b"\0")
    if relisted:
        list_files(wheel.parent)
    result = assemble(root)
    assert result.exit_code == 2
    assert "lock" in result.stderr
    assert not result.to.exists()


BACKEND = """
import pathlib, shutil
def build_wheel(folder, *_, **__):
    with open({log!r}, "a") as log:
        log.write("built\\n")
    return pathlib.Path(shutil.copy({wheel!r}, folder)).name
"""


@pytest.fixture
def source_package(release, tmp_path):
    """One that builds a wheel with this tag. Gives the file where each build leaves a line."""

    def add(tag):
        wheel = release("app", "1.0", tag=tag)
        folder, log = wheel.parent, tmp_path / "builds"
        files = {
            "PKG-INFO": "Metadata-Version: 2.4\nName: app\nVersion: 1.0\n",
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
            'backend-path = ["."]\n',
            "backend.py": BACKEND.format(log=str(log), wheel=str(wheel.rename(tmp_path / wheel.name))),
        }
        with tarfile.open(folder / "app-1.0.tar.gz", "w:gz") as archive:
            for name, text in files.items():
                info = tarfile.TarInfo(f"app-1.0/{name}")
                info.size = len(text)
                archive.addfile(info, io.BytesIO(text.encode()))
        list_files(folder)
        return log

    return add


def test_a_pure_source_package_is_built_once(source_package, locked, assemble, image):
    log = source_package("py3-none-any")
    root = locked()
    log.write_text("")
    document_of(assemble(root))
    other = assemble(root, image(arch="arm64"), variant="app-runtime-cpu-arm64")
    assert f"{SITE}/app/__init__.py" in layers_of(other.to)[-1].getnames()
    assert log.read_text() == "built\n"


def test_a_source_package_with_native_code_is_refused(source_package, locked, assemble):
    source_package(f"{CP}-{CP}-linux_{platform.machine()}")
    result = assemble(locked())
    assert result.exit_code == 2
    assert "not pure Python" in result.stderr
    assert "--no-assemble" in result.stderr


def test_patch_can_be_kept_from_running_a_build_script(source_package, patch, image):
    log = source_package("py3-none-any")
    refused = document_of(patch(image(), "app", "--wheels-only"), status=1)
    assert rules_of(refused) == [("patch-conflict", "app")]
    assert not log.exists()
    document_of(patch(image(), "app"))
    assert log.exists()
