import json

from support.images import debian
from support.projects import edit
from support.vendors import BASE, CPU, XPU, rules, serving


def test_a_rebuilt_base_breaks_the_prefix_and_no_layer_is_read(vendors, baseline, monkeypatch, tmp_path):
    baseline("capture", XPU, "--baseline", vendors.base)
    vendors.publish("base:12", debian({"bash": "5.3"}))
    monkeypatch.delattr("pinwright.image.model.StoredImage.read_layers")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    assert rules(baseline("drift", status=1)) == ["baseline-moved", "baseline-layers"]
    assert "baseline-layers" in (tmp_path / "summary.md").read_text()


def test_a_failed_lookup_exits_2_and_hides_no_other_row(vendors, baseline):
    baseline("capture", "*-amd64")
    edit(vendors.corpus / "manifest.json", '"from_tag": "v1.0.0"', '"from_tag": "gone"')
    vendors.publish("xpu:v1.0.0", BASE, serving(patch="MIT"))
    assert rules(baseline("drift", status=2)) == ["baseline-lookup", "baseline-moved"]


def test_a_selector_limits_the_rows(vendors, baseline):
    baseline("capture")
    vendors.publish("xpu:v1.0.0", BASE, serving(patch="MIT"))
    assert json.loads(baseline("drift", CPU).stdout) == {"findings": [], "rows": 1}


def test_an_empty_manifest_is_clean_and_a_missing_one_is_not(vendors, baseline):
    assert "manifest.json" in baseline("drift", status=2).stderr
    vendors.corpus.mkdir()
    (vendors.corpus / "manifest.json").write_text('{"entries": []}')
    assert rules(baseline("drift")) == []
