import json

import pytest
from support import dynamo
from support.findings import findings_of, only
from support.images import SITE, dist_info, nixl_wheel, ucx

VARIANT = "vllm-runtime-cuda13.0-amd64"


@pytest.mark.parametrize(
    ("pin", "installed", "status"),
    [
        ("v0.32.0", "0.32.0+cu130", 0),
        ("0.32", "0.32.0", 0),
        ("0.32.0+cu130", "0.32.0+cpu", 1),
        ("0.32.0", "0.32.0.post1", 1),
        ("v0.32.0rc1", "0.32.0", 1),
        ("'>=0.24.0'", "0.24.0rc1", 1),
        ("'<5'", "5.0.0rc1", 1),
        ("'>=0.24,<1'", "0.32.0rc1", 0),
    ],
)
def test_versions_and_ranges(verify, pin, installed, status):
    assert verify(f"vllm_ref: {pin}", dist_info("vllm", installed)).exit_code == status


def test_a_wrong_version_names_both_and_an_sbom_gives_the_same(verify, pinwright, tmp_path):
    result = verify("transformers_version: 4.57.6", dist_info("transformers", "5.19.0"))
    message = only(result, "error", "pin-mismatch")
    assert "4.57.6" in message
    assert "5.19.0" in message
    pinwright("sbom", verify.image, "-o", sbom := tmp_path / "sbom.json")
    from_sbom = pinwright("--root", tmp_path / "p", "verify", VARIANT, sbom, "--format", "json")
    assert findings_of(from_sbom, "error") == findings_of(result, "error")
    assert json.loads(from_sbom.stdout)["pins"] == json.loads(result.stdout)["pins"]
    row = pinwright("--root", tmp_path / "p", "verify", VARIANT, sbom).stdout.splitlines()[1].split()
    assert row == ["transformers", "4.57.6", "5.19.0", f"/{SITE}/transformers-5.19.0.dist-info", "FAILED"]


@pytest.mark.parametrize(
    "site", [f"{SITE}/other/_vendor", "root/.cache/uv/archive-v0/x", "opt/other/lib/python3.11/site-packages"]
)
def test_a_vendored_cached_or_unselected_copy_never_meets_a_pin(verify, site):
    layer = dist_info("other", "1") | dist_info("vllm", "1.0", site=site)
    assert "does not count" in only(verify("vllm_ref: 1.0", layer), "error", "pin-missing")
    assert verify("vllm_ref: 2.0", layer | dist_info("vllm", "2.0")).exit_code == 0


def test_two_versions_in_one_environment_fail_though_one_matches(verify):
    assert only(
        verify("vllm_ref: 2", dist_info("vllm", "2"), dist_info("vllm", "1")), "error", "pin-ambiguous"
    )


@pytest.mark.parametrize(("pin", "rule"), [("v1.5.0", "pin-mismatch"), ("'>=1'", "pin-split")])
def test_a_back_end_apart_from_nixl(verify, pin, rule):
    layer = dist_info("nixl", "1.5.0") | dist_info("nixl-cu13", "1.5.0") | dist_info("nixl-cu12", "1.4.0")
    assert "nixl-cu12 1.4.0" in findings_of(verify(f"nixl_ref: {pin}", layer), "error", rule)[0]["message"]


def test_a_branch_cannot_be_checked(verify):
    assert only(verify("vllm_ref: main", dist_info("vllm", "1")), "error", "pin-not-checkable")


def test_the_ucx_pin_governs_the_copy_that_nixl_loads(verify):
    bundled, other = nixl_wheel("nixl-cu13", "1.5.0", "1.23.0"), ucx("1.20.0", prefix="opt/hpcx/ucx")
    result = verify("nixl_ucx_ref: v1.23.0-rc1", bundled, other)
    assert result.exit_code == 0
    assert "/opt/hpcx/ucx" in only(result, "warning", "pin-other-copy")
    built = ucx("1.22.0", ref="v1.22.0")
    assert "1.22.0" in findings_of(verify("nixl_ucx_ref: v1.23.0", bundled, built), "error")[0]["message"]
    assert "nixl_cu13.libs" in only(
        verify("nixl_ucx_ref: v1.22.0", bundled, built), "warning", "pin-other-copy"
    )


def test_a_source_builds_record_must_match_too(verify):
    built = ucx("1.23.0", ref="v1.23.0-rc2", commit="abc1234" + "0" * 33)
    assert "v1.23.0-rc2" in only(verify("nixl_ucx_ref: v1.23.0-rc1", built), "error", "pin-source-ref")
    assert verify("nixl_ucx_ref: v1.23.0-rc2", built).exit_code == 0
    assert verify("nixl_ucx_ref: abc1234", built).exit_code == 0
    assert verify("nixl_ucx_ref: 0123456", built).exit_code == 1


@pytest.mark.parametrize(("versions", "errors"), [(["1.0"], []), (["1.0", "2.0"], ["pin-not-checkable"])])
def test_another_tools_sbom_without_paths(pinwright, project_with, tmp_path, versions, errors):
    components = [
        {"type": "library", "name": "vllm", "version": v, "purl": f"pkg:pypi/vllm@{v}"} for v in versions
    ]
    document = {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components}
    (sbom := tmp_path / "other.json").write_text(json.dumps(document))
    result = pinwright("--root", project_with("vllm_ref: 1.0"), "verify", VARIANT, sbom, "--format", "json")
    assert [finding["rule"] for finding in findings_of(result, "error")] == errors


def test_an_sbom_by_syft(pinwright, repository):
    sbom = dynamo.TRTLLM_SBOM
    command = ("--root", repository, "verify", "trtllm-runtime-cuda13.1-amd64", sbom, "--format", "json")
    assert "1.3.0rc22" in findings_of(pinwright(*command), "error", "pin-mismatch")[0]["message"]
    result = pinwright(*command, "--set", "trtllm_ref=1.3.0rc22", "--set", "nixl_ucx_ref=v1.22.0")
    assert "not checkable" in only(result, "error", "pin-not-checkable")


def test_audit_takes_the_variant_from_the_images_label(verify, pinwright, tmp_path):
    verify("vllm_ref: 2.0", dist_info("vllm", "1.0"), labels={"io.pinwright.variant": VARIANT})
    pinwright("sbom", verify.image, "-o", sbom := tmp_path / "sbom.json")
    assert only(
        pinwright("--root", tmp_path / "p", "audit", sbom, "--format", "json"), "error", "pin-mismatch"
    )
