import subprocess
import sys

import pytest
from support.findings import findings_of, only
from support.images import dist_info, write_layout
from support.locking import ARM, DEV, LOCKED, RUNTIME, locking
from support.projects import edit, write_project
from support.registry import running_registry
from support.wheels import Index


@pytest.fixture
def run(pinwright, tmp_path, index):
    return locking(pinwright, tmp_path, index)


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


def test_a_shared_lock_is_named_after_what_its_variants_have_in_common(run):
    run("lock", RUNTIME)
    assert run.lock().path.name == f"{RUNTIME}.txt"
    run("lock", DEV)
    assert run.lock(DEV).path.name == f"{RUNTIME}.txt"  # renaming would change RUNTIME's Dockerfile
    assert run("lock", "--check").exit_code == 0
    run("lock", "--refresh")
    names = sorted(path.name for path in run.lock().path.parent.iterdir())
    assert names == ["shared-vllm-cpu-amd64.txt", "shared-vllm-cpu-arm64.txt"]


def test_a_lock_that_no_variant_uses_is_reported_and_removed(run):
    run("lock")
    unused = run.lock(ARM)
    edit(run.root / "context.yaml", "[amd64, arm64]", "[amd64]")
    [finding] = findings_of(run("lock", "--check"), "warning", "lock-unused")
    assert finding["file"] == unused.relative_path
    run("lock")
    assert not unused.path.exists()


@pytest.mark.parametrize(("glibc", "chosen"), [("2.41", "2.0"), ("2.30", "1.0"), ("2.35", "2.0")])
def test_any_glibc_gets_wheels_that_run_on_it(run, index, glibc, chosen):
    index.add("native", "1.0", platform="manylinux_2_28_x86_64")
    index.add("native", "2.0", platform="manylinux_2_31_x86_64")
    run.add(f"glibc_version: {glibc}", "requirements: [native]")
    assert run("lock", RUNTIME).exit_code == 0
    assert run.lock().versions["native"] == chosen


def test_a_glibc_that_no_wheel_serves_names_its_line(run):
    run.add("glibc_version: 2.4")
    assert "context.yaml:11: glibc_version must be" in run("lock").stderr


@pytest.mark.parametrize(
    ("version", "needs", "is_refused"),
    [
        ("3.0", "nvidia-cublas", True),
        ("3.0+cu130", "neon", True),
        ("3.0+cpu", "nvidia-cublas", False),
        ("3.0", "nvidia-ml-py", False),
    ],
)
def test_check_refuses_cuda_s_torch_on_another_device(run, index, version, needs, is_refused):
    index.add("torch", version, needs).add(needs, "1")
    assert bool(findings_of(run("lock"), "warning", "lock-device")) == is_refused
    assert bool(findings_of(run("check"), "error", "lock-device")) == is_refused
    edit(run.root / "context.yaml", "{cpu:", "{cuda13.0:")
    run("lock")
    assert bool(findings_of(run("check"), "error", "lock-device")) == version.endswith("+cpu")


def test_the_device_s_own_index_replaces_cuda_s_torch(run, index, tmp_path, monkeypatch):
    index.add("torch", "3.0", "nvidia-cublas").add("nvidia-cublas", "1")
    run("lock")
    monkeypatch.setenv("UV_INDEX", Index(tmp_path / "cpu").add("torch", "3.0+cpu").url)
    assert findings_of(run("lock", "--upgrade-package", "torch")) == []
    assert run.lock().versions == LOCKED | {"torch": "3.0+cpu"}


def test_the_dependencies_of_a_serving_source_are_locked_with_the_rest(run, index):
    project = '[project]\nname = "worker"\nversion = "1"\ndependencies = ["neon"]\n'
    write_project(run.root, None, files={"worker/pyproject.toml": project})
    run.add("serving_sources: [worker]")
    run("lock", RUNTIME)
    assert run.lock().versions == LOCKED | {"neon": "1"}
    edit(run.root / "worker/pyproject.toml", '"neon"', '"transformers<5"')
    assert only(run("lock", "--check", RUNTIME), "error", "lock-stale")
    assert "from worker/pyproject.toml" in only(run("lock", RUNTIME), "error", "lock-conflict")


class TestUpgradePackage:
    def test_a_version_moves_it_up_or_down(self, run, index):
        run("lock")
        index.add("nixl", "1.1").add("nixl", "1.2").add("torch", "2.1")
        for version in ("1.1", "1.0.0"):
            assert findings_of(run("lock", "--upgrade-package", f"nixl=={version}")) == []
            assert run.lock().versions == LOCKED | {"nixl": version}
        conflict = only(run("lock", RUNTIME, "--upgrade-package", "nixl==9"), "error", "lock-conflict")
        assert "nixl==9 from --upgrade-package" in conflict

    @pytest.mark.parametrize(
        ("given", "said"), [("troch", "Did you mean torch?"), ("nixl 1", "takes a name")]
    )
    def test_what_no_lock_has_is_refused(self, run, given, said):
        run("lock")
        result = run("lock", "--upgrade-package", given)
        assert (result.exit_code, said in result.stderr) == (2, True)

    def test_it_says_why_a_package_stays(self, run):
        run("lock")
        result = run("lock", "--upgrade-package", "transformers", "--upgrade-package", "nixl")
        assert "context.yaml:10 pins it" in only(result, "warning", "lock-not-moved")
        assert "newest release that fits" in only(result, "note", "lock-not-moved")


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
    assert "numpy comes from 127.0.0.1" in run("lock", RUNTIME, "--upgrade-package", "numpy").stderr
    edit(run.root / "context.yaml", "5.1", "4.9")
    assert "from vllm 1.0+cpu in 127.0.0.1" in only(run("lock", RUNTIME), "error", "lock-conflict")
    edit(run.root / "context.yaml", "4.9", "5.1")
    edit(run.root / "context.yaml", "[omni]", "[omni==2]")
    assert "torch 2.0+cpu from 127.0.0.1" in only(run("lock", RUNTIME), "error", "lock-conflict")
    run.add("replaceable_packages: [torch]")
    run("lock", RUNTIME)
    assert run.lock().versions == {"torch": "2.1", "omni": "2", "transformers": "5.1"}


@pytest.mark.network
def test_a_real_release_refuses_an_old_dependency(pinwright, tmp_path):
    context = """
        schema: 1
        matrix: {app: {cpu: {targets: [runtime], arch: [amd64]}}}
        shared: {python_version: 3.11, requirements: [requests==2.32.3, urllib3==1.20]}
        """
    result = pinwright("--root", write_project(tmp_path, context), "lock", "--format", "json")
    assert "urllib3>=1.21.1,<3" in only(result, "error", "lock-conflict")
