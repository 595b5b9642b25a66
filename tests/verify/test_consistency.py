import pytest
from support.findings import findings_of, only
from support.images import SITE, dist_info


def test_markers_are_evaluated_for_the_image(verify):
    requires = [
        "old; python_version < '3.9'",
        "mac; sys_platform == 'darwin'",
        "x86; platform_machine == 'x86_64'",
    ]
    assert "requires x86" in only(
        verify("", dist_info("a", "1", requires=requires)), "error", "requirement-missing"
    )


def test_an_extra_counts_where_the_context_names_it(verify):
    layer = dist_info("ai-dynamo", "0.1.0", requires=["vllm==0.31.0; extra == 'vllm'"]) | dist_info(
        "vllm", "0.32.0"
    )
    assert verify("", layer).exit_code == 0
    message = only(verify("extras: ['ai-dynamo[vllm]']", layer), "error", "requirement-conflict")
    assert "ai-dynamo[vllm] 0.1.0 requires vllm==0.31.0, but 0.32.0 is installed" in message


def test_omit_and_override_turn_errors_into_notes(verify):
    layer = dist_info("a", "1", requires=["torch", "b<2"]) | dist_info("b", "2")
    keys = "omit: [{requirement: Torch, reason: Too big.}], override: [{requirement: b==%s, reason: Works.}]"
    result = verify(keys % 2, layer)
    assert result.exit_code == 0
    assert [note["message"].split(": ")[-1] for note in findings_of(result, "note")[:2]] == [
        "Too big.",
        "Works.",
    ]
    assert verify(keys % 3, layer).exit_code == 1
    assert "needs `reason`" in verify("omit: [{requirement: torch}]", layer).stderr


def test_the_vendors_conflicts_are_warnings_and_ours_are_errors(verify):
    vendor = dist_info("a", "1", requires=["b<1", "c<2"]) | dist_info("b", "1") | dist_info("c", "1")
    ours = {f"{SITE}/.wh.c-1.dist-info": ""} | dist_info("c", "2")
    result = verify("", vendor, ours, base_layers=1)
    assert "b<1" in only(result, "warning", "requirement-conflict")
    assert "c<2" in only(result, "error", "requirement-conflict")


@pytest.mark.parametrize(
    ("device", "version", "requires", "status"),
    [
        ("cuda13.0", "2.10.0+cu130", [], 0),
        ("cuda13.0", "2.10.0+cu128", [], 1),
        ("cuda13.0", "2.10.0+cpu", [], 1),
        ("cuda13.0", "2.8.0", ["nvidia-cublas-cu12; extra == 'x'"], 1),
        ("xpu", "2.10.0+xpu", [], 0),
        ("xpu", "2.13.0", ["nvidia-nccl-cu13; extra == 'x'"], 1),
    ],
)
def test_torch_must_fit_the_device(verify, device, version, requires, status):
    assert verify("", dist_info("torch", version, requires=requires), device=device).exit_code == status


def test_nixl_needs_the_back_end_of_the_devices_cuda(verify):
    assert "Install nixl-cu13" in only(
        verify("", dist_info("nixl-cu12", "1.5.0")), "error", "device-mismatch"
    )


def test_two_owners_of_one_file(verify):
    first, second = (dist_info(name, "1", files={"ep/x.so": name, "same.py": ""}) for name in "ab")
    assert "ep/x.so" in only(verify("", first, second), "error", "file-clash")
    assert only(verify("", first, second, {"x": ""}, base_layers=2), "warning", "file-clash")
    assert verify("overlaps: [{packages: [b, a], reason: Known.}]", first, second).exit_code == 0
    assert (
        verify("overlaps: [{packages: [b, a], paths: [bin/*], reason: Known.}]", first, second).exit_code == 1
    )


def test_what_could_not_be_checked_is_said(verify):
    result = verify("", dist_info("a", "1", requires=["not a requirement!"], record=False))
    assert only(result, "warning", "requirement-unreadable")
    assert findings_of(result, "note", "record-absent")
