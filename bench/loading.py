"""Two trials of `verify` on a real image, which must be both an OCI layout and in Docker.

    python bench/loading.py loader LAYOUT NAME
    python bench/loading.py breaks LAYOUT NAME [--variant ID] [--confirm]

`loader` compares pinwright's verdict on each extension module and unlinked library of a wheel with the real
loader's. `breaks` damages the standalone vLLM image with one small layer at a time, and counts the faults
that `verify` names; `--confirm` also shows in a container that each is real. Both exit 1 on a miss.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from loading_breaks import Break, all_breaks  # noqa: E402
from support.images import blob_path, digest_of, layer_tar, read_document, write_blob, write_index  # noqa: E402
from support.native import library  # noqa: E402

from pinwright.inventory.model import Inventory  # noqa: E402
from pinwright.scan.load import scan_image  # noqa: E402
from pinwright.verify.loading.faults import Role  # noqa: E402
from pinwright.verify.loading.harmless import BUILT_IN_FILE, parse_harmless  # noqa: E402
from pinwright.verify.loading.survey import NativeSurvey  # noqa: E402

# Runs in the container. A file loads if it does so alone, after torch, or after its own top-level package.
REAL_LOADER = """
import ctypes, importlib.util, json, os, sys

def failure(path, first=None):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            try:
                first and importlib.import_module(first)
            except Exception:
                pass
            ctypes.CDLL(path, os.RTLD_NOW)
        except OSError as error:
            os.write(writing, str(error).encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        error = pipe.read()
    return "crashed" if os.waitpid(child, 0)[1] else error

errors = {path: failure(path) for path in json.load(open("/trial/paths.json"))}
if importlib.util.find_spec("torch"):
    import torch
errors = {path: error and failure(path) for path, error in errors.items()}
top = lambda path: path.partition("-packages/")[2].partition("/")[0]
errors = {path: error and failure(path, top(path)) for path, error in errors.items()}
print(json.dumps(errors))
"""

APPLY_LAYER = """
import os, shutil, tarfile
with tarfile.open("/trial/layer.tar") as layer:
    for entry in layer:
        folder, name = os.path.split("/" + entry.name)
        path = os.path.join(folder, name.removeprefix(".wh."))
        if os.path.lexists(path) and not entry.isdir():
            (shutil.rmtree if os.path.isdir(path) else os.remove)(path)
        if not name.startswith(".wh."):
            layer.extract(entry, "/")
"""
DRIVERS = {"libcuda.so.1": r"cu[A-Z]\w+", "libnvidia-ml.so.1": r"nvml\w+"}


class Docker:
    """Runs commands in the image, with stand-ins for the host's driver libraries."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder

    def run(self, script: str, *options: str) -> subprocess.CompletedProcess[bytes]:
        mount = f"--volume={self.folder}:/trial:ro"
        command = ["docker", "run", "--rm", "--network=none", mount, *options, "--entrypoint=/bin/sh"]
        script = f"export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}/trial/driver; {script}"
        return subprocess.run([*command, self.name, "-c", script], capture_output=True)

    def output(self, script: str) -> bytes:
        if (ran := self.run(script)).returncode:
            sys.exit(ran.stderr.decode())
        return ran.stdout

    def add_drivers(self, paths: list[str]) -> None:
        """Each defines what `nm` says that these files want of it, and answers that there is no device."""
        (self.folder / "driver").mkdir()
        (self.folder / "paths").write_text("\n".join(paths))
        listing = self.run("xargs -a /trial/paths nm -D --undefined-only").stdout.decode()
        for soname, pattern in DRIVERS.items():
            names = sorted(set(re.findall(rf" U ({pattern})$", listing, re.MULTILINE)))
            source = "".join(f"int {name}(void) {{ return 100; }}\n" for name in names)
            (self.folder / "driver" / soname).write_bytes(library(soname, source))


def surveyed(inventory: Inventory) -> dict[str, tuple[Role, str]]:
    """For each file that is opened, its role and pinwright's first fault, before anything excuses that."""
    harmless = parse_harmless([(BUILT_IN_FILE, BUILT_IN_FILE.read_text())])
    survey = NativeSurvey(inventory, (inventory.image.platform or "").split("/")[1], harmless)
    survey.report()
    return {
        path: (role, next((each.text for each in faults if each.needs not in DRIVERS), ""))
        for path, (role, faults) in survey.tried.items()
        if role is Role.MODULE or (role is Role.LIBRARY and "-packages/" in path)
    }


def compare_with_loader(ours: dict[str, tuple[Role, str]], docker: Docker) -> bool:
    (docker.folder / "paths.json").write_text(json.dumps(list(ours)))
    (docker.folder / "loader.py").write_text(REAL_LOADER)
    real = json.loads(docker.output("python3 /trial/loader.py").splitlines()[-1])
    counts: Counter[tuple[Role, str]] = Counter()
    for path, (role, fault) in ours.items():
        agrees = bool(fault) == bool(real[path])
        counts[role, "differ" if not agrees else "fail for both" if fault else "load for both"] += 1
        if not agrees:
            print(f"{path}\n  pinwright: {fault or 'loads'}\n  loader: {real[path] or 'loads'}")
    for (role, outcome), count in sorted(counts.items()):
        print(f"{role}: {count} {outcome}")
    return not counts[Role.MODULE, "differ"]


def broken_copy(layout: Path, damage: Break, copy: Path) -> Path:
    """Shares the image's blobs by hard links."""
    top = read_document(layout)
    manifest = read_document(layout, top["manifests"][0]) if "manifests" in top else top
    config, tar = read_document(layout, manifest["config"]), layer_tar(damage.files)
    (copy / "blobs/sha256").mkdir(parents=True)
    for digest in {layer["digest"] for layer in manifest["layers"]}:
        blob_path(copy, digest).hardlink_to(blob_path(layout, digest))
    config["rootfs"]["diff_ids"].append(digest_of(tar))
    config.setdefault("history", []).append({"created_by": damage.name})
    config["config"]["Env"] += damage.env
    config["config"] |= {"Entrypoint": [damage.entrypoint]} if damage.entrypoint else {}
    manifest["layers"].append(write_blob(copy, tar, "application/vnd.oci.image.layer.v1.tar"))
    manifest["config"] = write_blob(copy, config, manifest["config"]["mediaType"])
    return write_index(copy, [write_blob(copy, manifest, manifest["mediaType"])])


def loud_findings(variant: str, layout: Path) -> set[tuple[str, str, str]]:
    command = [sys.executable, "-m", "pinwright", "--root", str(ROOT), "verify", variant, f"oci:{layout}"]
    ran = subprocess.run([*command, "--format", "json"], capture_output=True, text=True)
    if ran.returncode > 1:
        sys.exit(ran.stderr)
    findings = json.loads(ran.stdout)["findings"]
    return {
        (each["severity"], each["rule"], each["message"]) for each in findings if each["severity"] != "note"
    }


def is_real(damage: Break, docker: Docker) -> bool:
    (docker.folder / "layer.tar").write_bytes(layer_tar(damage.files))
    (docker.folder / "apply.py").write_text(APPLY_LAYER)
    exports = "".join(f"export {each}:${each.partition('=')[0]}; " for each in damage.env)
    ran = docker.run(f"python3 /trial/apply.py || exit 0; {exports}{damage.probe}", "--user=0")
    print("     in a container:", (ran.stderr.decode().strip().splitlines() or ["no error"])[-1][:160])
    return ran.returncode != 0


def try_breaks(inventory: Inventory, layout: Path, variant: str, docker: Docker, confirm: bool) -> bool:
    healthy, named, held = loud_findings(variant, layout), 0, True
    breaks = all_breaks(inventory, lambda path: docker.output(f"cat /{path}"))
    for damage in breaks:
        with tempfile.TemporaryDirectory(dir=layout.parent) as folder:
            new = loud_findings(variant, broken_copy(layout, damage, Path(folder))) - healthy
        rules = sorted({f"{severity} {rule}" for severity, rule, _ in new})
        is_named = any(damage.word in message and damage.rule in (None, rule) for _, rule, message in new)
        named += is_named
        print(f"{'named ' if is_named else 'MISSED'} {damage.name}: {', '.join(rules)}", flush=True)
        held &= is_named or damage.rule is None
        held &= not confirm or is_real(damage, docker)
    print(f"verify names {named} of {len(breaks)}")
    return held


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=["loader", "breaks"])
    parser.add_argument("layout", type=Path)
    parser.add_argument("name")
    parser.add_argument("--variant", default="vllm-standalone-cuda13.0-amd64")
    parser.add_argument("--confirm", action="store_true")
    arguments = parser.parse_args()
    inventory = scan_image(f"oci:{arguments.layout}")
    verdicts = surveyed(inventory)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        docker = Docker(arguments.name, Path(folder))
        docker.add_drivers(list(verdicts))
        if arguments.trial == "loader":
            return not compare_with_loader(verdicts, docker)
        return not try_breaks(inventory, arguments.layout, arguments.variant, docker, arguments.confirm)


if __name__ == "__main__":
    sys.exit(main())
