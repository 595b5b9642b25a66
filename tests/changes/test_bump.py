import pytest
from support import dynamo
from support.history import CONTEXT, CPU, XPU, changed_ids, report_of, small_project
from support.projects import copy_shipped, edit, write_project
from support.wheels import Index

from pinwright.project import Project

DIGEST = f"sha256:{'a' * 64}"


@pytest.fixture
def root(tmp_path):
    return small_project(tmp_path / "project")


@pytest.fixture
def bump(pinwright, root):
    return lambda *args: pinwright("--root", root, "bump", "--format=json", *args)


def text(root):
    return (root / "context.yaml").read_bytes().decode()


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def rules(report):
    return {finding["rule"] for finding in report.get("findings", ())}


def test_several_components_keep_their_v_convention_and_every_other_byte(bump, root):
    before = "\ufeff" + CONTEXT.replace("\n", "\r\n")
    (root / "context.yaml").write_bytes(before.encode())
    assert len(changed_ids(bump("UCX", "1.23.0-rc1", "nixl_ref", "v1.5.0"))) == 9
    assert text(root) == before.replace("v1.22.0", "v1.23.0-rc1").replace("1.4.1", "1.5.0")


def test_vendor_tags_follow_the_framework_s_pin(bump, root):
    assert XPU[1] in changed_ids(bump("vllm", "0.33.0"))
    assert text(root) == CONTEXT.replace("0.32.0", "0.33.0")


def test_a_base_image_outside_the_selection_keeps_its_tag(bump):
    assert changed_ids(bump("vllm", "0.33.0", "--only", XPU[0])) == XPU[:1]


def test_a_moved_tag_drops_its_digest_and_names_its_stale_baseline(bump, root):
    edit(
        root / "context.yaml",
        "  xpu:\n",
        f"  xpu:\n    runtime_image_digest: {DIGEST}\n    baseline_sbom: x@1\n",
    )
    report = report_of(bump("vllm", "0.33.0", "--only", "device=xpu"))
    assert rules(report) == {"digest-dropped", "baseline-stale"}
    assert str(Project(root).context.variant(XPU[0]).from_image) == "vendor/xpu:v0.33.0"


def test_a_range_or_a_branch_leaves_the_tag_with_a_warning(bump, root):
    assert rules(report_of(bump("vllm", ">=0.32,<0.34", "nixl", "main"))) == {"tag-kept", "unverifiable-pin"}
    assert text(root) == CONTEXT.replace("ref: v0.32.0", 'ref: ">=0.32,<0.34"').replace("1.4.1", "main")


def test_an_equal_override_stays_until_pruned(bump, root):
    for version in ("1.23.0", "1.22.0"):
        assert changed_ids(bump("ucx", version, "--only", "device=cpu")) == CPU
    assert text(root) == CONTEXT + "  cpu:\n    nixl_ucx_ref: v1.22.0\n"
    assert changed_ids(bump("ucx", "1.22.0", "--only", "device=cpu", "--prune")) == []
    assert text(root) == CONTEXT


def test_a_dropped_pin_comes_back_except_where_a_target_opts_out(bump, root):
    assert changed_ids(bump("--unset", "nixl", "--only", "device=xpu")) == XPU[:1]
    assert "nixl" not in Project(root).context.variant(XPU[0]).pins
    assert changed_ids(bump("nixl", "v1.5.0", "--only", "device=xpu")) == XPU[:1]
    assert len(changed_ids(bump("nixl", "null"))) == 6


def test_a_dry_run_prints_the_edit(pinwright, root):
    result = pinwright("--root", root, "bump", "nixl", "1.5.0", "--dry-run")
    assert "-  nixl_ref: 1.4.1\n+  nixl_ref: 1.5.0\n" in result.stdout
    assert "nixl 1.4.1 → 1.5.0: 6 variants" in result.stdout
    assert text(root) == CONTEXT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nixl", "2", "--only", "*-amd64-efa"], "scopes cannot give nixl_ref"),
        (["nxil", "2"], "Did you mean nixl?"),
        (["nixl", "2\nmatrix: {}"], "is not a version"),
        (["nixl", ""], "is not a version"),
        (["nixl"], "Give a version"),
        (["nixl", "2", "nixl", "3"], "given twice"),
        (["nixl", "2", "--only", "device=tpu"], "no variant matches"),
    ],
)
def test_a_refusal_writes_nothing(bump, root, arguments, message):
    result = bump(*arguments)
    assert (result.exit_code, text(root)) == (2, CONTEXT)
    assert message in result.stderr


def test_only_an_advisory_that_it_brings_stops_a_bump(bump, root):
    advisories = """
        schema: 1
        advisories:
          - {id: old, bad: {vllm: 0.32.0}, reason: Old., fix: Move., source: here}
          - {id: new, bad: {nixl: 1.5.0}, reason: It crashes., fix: Wait., source: here}
        """
    write_project(root, None, files={"compliance/advisories.yaml": advisories})
    [finding] = report_of(bump("nixl", "1.5.0"), 1)["findings"]
    assert "It crashes." in finding["message"]
    assert text(root) == CONTEXT
    assert not rules(report_of(bump("nixl", "1.5.1")))


def test_the_shipped_context_takes_a_release_for_xpu_and_cpu(pinwright, tmp_path):
    root = copy_shipped(tmp_path, locks=False)
    before = text(root).splitlines()
    arguments = ["vllm", "9.1.0", "vllm-omni", "9.1.0", "--only", "framework=vllm,device=xpu,device=cpu"]
    changed = changed_ids(pinwright("--root", root, "bump", *arguments, "--format=json"))
    assert {name.split("-")[-2] for name in changed} == {"xpu", "cpu"}
    assert "vllm-base-xpu-amd64" in changed
    # Two pins and the runtime's tag for each device, and XPU's base tag.
    assert len([line for line in text(root).splitlines() if line not in before]) == 7


def test_on_dynamo_s_context_the_tag_is_the_pin(pinwright, tmp_path):
    before = dynamo.CONTEXT.read_text()
    root = write_project(tmp_path, before)
    assert pinwright("--root", root, "bump", "vllm", "0.32.1", "--only", "vllm-*-?pu-*").exit_code == 0
    assert text(root) == before.replace("_tag: v0.32.0", "_tag: v0.32.1") != before


class TestLocks:
    @pytest.fixture(autouse=True)
    def _locked(self, pinwright, root, tmp_path, monkeypatch):
        index = Index(tmp_path / "index").add("dep", "1").add("dep", "2").add("vllm", "0.32.0")
        index.add("nixl", "1.4.1", "dep==1").add("nixl", "1.5.0", "dep==2").add("nixl", "1.6.0", "dep==9")
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        edit(root / "context.yaml", "  runtime_image: vendor/cuda\n", "")
        assert pinwright("--root", root, "lock").exit_code == 0

    def test_a_bump_relocks_and_shows_what_moves_with_it(self, bump, pinwright, root):
        [change] = report_of(bump("nixl", "1.5.0", "--only", "device=cpu"))["changed"]
        assert change["lock"] == {"dep": ["1", "2"], "nixl": ["1.4.1", "1.5.0"]}
        assert pinwright("--root", root, "lock", "--check").exit_code == 0

    def test_a_conflict_or_a_dry_run_writes_nothing(self, bump, root):
        before = files(root)
        assert "cannot be locked" in bump("nixl", "1.6.0").stderr
        assert "dep" in report_of(bump("nixl", "1.5.0", "--dry-run"))["changed"][0]["lock"]
        assert files(root) == before

    def test_an_advisory_on_a_transitive_package_stops_it(self, bump, root):
        advisories = (
            "{schema: 1, advisories: [{id: a, bad: {dep: '2'}, reason: No., fix: No., source: here}]}"
        )
        before = files(write_project(root, None, files={"compliance/advisories.yaml": advisories}))
        assert rules(report_of(bump("nixl", "1.5.0"), 1)) == {"advisory"}
        assert files(root) == before

    def test_any_locked_package_can_be_pinned_in_the_variants_that_have_it(
        self, bump, pinwright, root, tmp_path
    ):
        Index(tmp_path / "index").add("nixl", "1.7", "dep", "some-lib").add("some-lib", "1")
        bump("nixl", "1.7")
        Index(tmp_path / "index").add("some-lib", "2").add("some-lib", "3")
        report = report_of(bump("Some_Lib", "2", "--only", "device=cpu", "--only", "target=base"))
        assert [(each["id"], each["lock"]) for each in report["changed"]] == [
            (CPU[0], {"some-lib": ["1", "2"]})
        ]
        assert rules(report) == {"component-added"}
        assert '  some-lib: {key: some_lib_version, packages: ["pypi:some-lib"]}\n' in text(root)
        assert pinwright("--root", root, "lock", "--upgrade").exit_code == 0
        assert Project(root).locks[CPU[0]].versions["some-lib"] == "2"
        assert changed_ids(bump("some-lib", "3")) == changed_ids(bump("--unset", "some-lib")) == CPU

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            (["dpe", "2"], "Did you mean dep?"),
            (["dep", "2"], "cannot be locked"),
            (["dep", "main"], "is not a version"),
            (["dep", "--unset"], "no pin to drop"),
            (["dep", "1", "--only", "target=base"], "nor in a lock"),
        ],
    )
    def test_a_package_that_cannot_move_writes_nothing(self, bump, root, arguments, message):
        before = files(root)
        assert message in bump(*arguments).stderr
        assert files(root) == before

    def test_no_lock_leaves_the_locks_stale(self, bump, pinwright, root):
        assert rules(report_of(bump("nixl", "1.6.0", "--no-lock"))) == {"lock-skipped"}
        assert pinwright("--root", root, "lock", "--check").exit_code == 1
