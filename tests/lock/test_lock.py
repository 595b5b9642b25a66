import json
import subprocess
import sys

import pytest
from support.findings import findings_of, only
from support.images import dist_info, write_layout
from support.projects import edit, write_project
from support.registry import running_registry

from pinwright.project import Project

CONTEXT = """
    schema: 1
    matrix: {vllm: {cpu: {targets: [runtime, dev], arch: [amd64, arm64]}}}
    components:
      vllm: {key: vllm_ref, packages: ["pypi:vllm"]}
      transformers: {key: transformers_version, packages: ["pypi:transformers"]}
    vllm:
      python_version: 3.11
      heavy_packages: [torch]
      vllm_ref: v1.0
      transformers_version: 5.1
"""
RUNTIME, DEV, ARM = "vllm-runtime-cpu-amd64", "vllm-dev-cpu-amd64", "vllm-runtime-cpu-arm64"
LOCKED = {"torch": "2.0", "nixl": "1.0.0", "transformers": "5.1", "vllm": "1.0"}


class Locking:
    def __init__(self, pinwright, root):
        self.root, self._pinwright = root, pinwright

    def __call__(self, *args):
        return self._pinwright("--root", self.root, *args, "--format", "json")

    def lock(self, variant=RUNTIME):
        return Project(self.root).locks[variant]

    def add(self, *lines):
        with (self.root / "context.yaml").open("a") as context:
            context.writelines(f"  {line}\n" for line in lines)


@pytest.fixture
def run(pinwright, tmp_path, index):
    index.add("vllm", "1.0", "transformers>=5,<6", "torch", "nixl", "neon; platform_machine == 'aarch64'")
    index.add("torch", "2.0").add("nixl", "1.0.0").add("neon", "1")
    for version in ("4.9", "5.1", "5.2"):
        index.add("transformers", version)
    return Locking(pinwright, write_project(tmp_path / "project", CONTEXT, "FROM scratch\n"))


def test_locks_are_hashed_layered_shared_and_installable(run, index, tmp_path):
    assert run("lock").exit_code == 0
    lock = run.lock()
    assert lock.variants == (RUNTIME, DEV)
    assert list(lock.versions.items()) == list(LOCKED.items())
    assert run.lock(ARM).versions == LOCKED | {"neon": "1"}
    assert "# layer: heavy\ntorch==2.0 \\\n    --hash=sha256:" in lock.text
    assert str(tmp_path) not in lock.text
    install = [
        "pip",
        "install",
        "--require-hashes",
        "--no-deps",
        "--target",
        tmp_path / "site",
        "-r",
        lock.path,
    ]
    subprocess.run([sys.executable, "-m", "uv", *install, "--python", sys.executable], check=True)
    assert len(list((tmp_path / "site").glob("*.dist-info"))) == 4


def test_incident_a_transitive_release_cannot_arrive_between_builds(run, index, tmp_path):
    run("lock")
    index.add("nixl", "1.0.1").add("torch", "2.1")
    edit(run.root / "context.yaml", "5.1", "5.2")
    run("lock")
    assert run.lock().versions == LOCKED | {"transformers": "5.2"}

    def verify(**versions):
        layers = [dist_info(name, version) for name, version in (run.lock().versions | versions).items()]
        history = [{"created_by": "LABEL io.pinwright.base=true", "empty_layer": True}, *({} for _ in layers)]
        return run("verify", RUNTIME, write_layout(tmp_path / "image", layers, history=history))

    assert verify().exit_code == 0
    assert "nixl 1.0.0, but the image has 1.0.1" in only(verify(nixl="1.0.1"), "error", "lock-mismatch")
    assert "stray 1" in only(verify(stray="1"), "error", "lock-extra")
    run("lock", "--upgrade-package", "Torch")
    assert (run.lock().versions["torch"], run.lock().versions["nixl"]) == ("2.1", "1.0.0")
    run("lock", "--upgrade")
    assert run.lock().versions["nixl"] == "1.0.1"


def test_a_stale_lock_is_caught_offline(run, monkeypatch, tmp_path):
    assert findings_of(run("lock", "--check"), "note", "lock-absent")
    run("lock")
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "nowhere").as_uri())
    path = run.lock().path
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    run.add("# a comment changes no input")
    assert findings_of(run("lock", "--check")) == []
    run.add("dev: {amd64: {transformers_version: 5.2}}")
    for command in (["lock", "--check"], ["check"], ["build", DEV, "--dry-run"]):
        assert only(run(*command), "error", "lock-stale")
    assert run("build", RUNTIME, "--dry-run").exit_code == 0


def test_those_who_stay_keep_their_file(run):
    run("lock")
    before = run.lock(DEV).path
    run.add("runtime: {transformers_version: 5.2}")
    run("lock")
    assert run.lock(DEV).path == before != run.lock(RUNTIME).path
    edit(run.root / "context.yaml", "runtime: {transformers_version: 5.2}", "")
    run("lock")
    assert len(list(before.parent.iterdir())) == 2


def test_a_conflict_names_the_lines_behind_it_and_writes_nothing(run):
    edit(run.root / "context.yaml", "5.1", "4.9")
    message = findings_of(run("lock"), "error", "lock-conflict")[0]["message"]
    for part in (
        "transformers>=5,<6",
        "vllm==1.0 from context.yaml:9",
        "transformers==4.9 from context.yaml:10",
    ):
        assert part in message
    assert not (run.root / "container/locks").exists()


def test_omit_and_override(run):
    edit(run.root / "context.yaml", "5.1", "4.9")
    run.add(
        "omit: [{requirement: torch, reason: R}]", "override: [{requirement: transformers==4.9, reason: R}]"
    )
    assert run("lock").exit_code == 0
    assert run.lock().versions == {"nixl": "1.0.0", "transformers": "4.9", "vllm": "1.0"}


def test_a_damaged_lock_names_its_line(run):
    run("lock")
    edit(run.lock().path, "# layer: stable", "<<<<<<< HEAD")
    result = run("lock", "--check")
    assert result.exit_code == 2
    assert f"{run.lock().path}:9: " in result.stderr


def test_what_a_vendor_ships_is_held_and_only_additions_are_locked(run, index, tmp_path):
    index.add("omni", "1", "torch>=2", "numpy", "server[fast]", "extra-lib").add("extra-lib", "1")
    index.add("omni", "2", "torch>=2.1").add("torch", "2.1").add("numpy", "2").add("loop", "1")
    vendor = dist_info("vllm", "1.0+cpu", requires=["transformers>=5,<6", "on-no-index"])
    vendor |= dist_info("torch", "2.0+cpu") | dist_info("numpy", "1") | dist_info("transformers", "5.0")
    vendor |= dist_info("server", "1", requires=["loop; extra == 'fast'"])
    with running_registry(tmp_path) as registry:
        registry.push(write_layout(tmp_path / "vendor", [vendor]), "vendor:v1.0")
        run.add(f"runtime_image: {registry.host}/vendor", "runtime_image_tag: v1.0", "requirements: [omni]")
        assert "baseline capture" in only(run("lock", RUNTIME), "note", "lock-deferred")
        assert run("baseline", "capture", RUNTIME).exit_code == 0
    assert run("lock", RUNTIME).exit_code == 0
    assert run.lock().versions == {"extra-lib": "1", "loop": "1", "omni": "1", "transformers": "5.1"}
    edit(run.root / "context.yaml", "5.1", "4.9")
    assert "from vllm 1.0+cpu in 127.0.0.1" in only(run("lock", RUNTIME), "error", "lock-conflict")
    edit(run.root / "context.yaml", "4.9", "5.1")
    edit(run.root / "context.yaml", "[omni]", "[omni==2]")
    assert "torch 2.0+cpu from 127.0.0.1" in only(run("lock", RUNTIME), "error", "lock-conflict")
    run.add("replaceable_packages: [torch]")
    run("lock", RUNTIME)
    assert run.lock().versions == {"torch": "2.1", "omni": "2", "transformers": "5.1"}


@pytest.mark.network
def test_the_real_vllm_refuses_an_old_transformers(pinwright, shipped):
    edit(shipped / "context.yaml", "transformers_version: 5.19.0", "transformers_version: 4.57.6")
    result = pinwright("--root", shipped, "lock", "vllm-standalone-*-amd64", "--format", "json")
    assert "transformers>=5.16.1,<5.20.0" in json.loads(result.stdout)["findings"][0]["message"]
    assert result.exit_code == 1
