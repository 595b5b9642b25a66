"""A vendor's tag moves after its capture."""

import json

import pytest
from support.findings import findings_of, only
from support.images import dist_info, write_layout
from support.projects import edit, write_project
from support.vendors import BASE, CPU, XPU, as_first_release_stored, serving

from pinwright.project import Project

TEMPLATE = "FROM {{ pinwright.images[0] }}\n"
OURS = dist_info("transformers", "5.0.0") | {
    "opt/venv/lib/python3.12/site-packages/.wh.transformers-4.0.0.dist-info": ""
}


@pytest.fixture
def captured(vendors, baseline):
    baseline("capture", XPU)
    write_project(vendors.root, None, TEMPLATE)
    return f"{vendors.xpu}@{vendors.rows()[0]['from_digest']}"


@pytest.fixture
def verify_on(pinwright, vendors, captured, tmp_path):
    """Verifies our layer on these, stored uncompressed as in an engine unless told otherwise."""

    def run(*base, compression=None):
        history = [*({"created_by": "RUN"} for _ in base), {"created_by": "RUN"}]
        history.insert(len(base), {"created_by": "LABEL io.pinwright.base=true", "empty_layer": True})
        image = write_layout(tmp_path / "built", [*base, OURS], history=history, compression=compression)
        return pinwright("--root", vendors.root, "verify", XPU, image, "--format", "json")

    return run


def test_dockerfiles_start_from_the_captured_digest(pinwright, vendors, captured, tmp_path):
    def first_line(variant, **overrides):
        project = Project(vendors.root).with_overrides(overrides)
        return project.dockerfile(project.context.variant(variant)).strip()

    assert first_line(XPU) == f"FROM {captured}"
    assert first_line(CPU) == f"FROM {vendors.cpu}"
    assert "@" not in first_line(XPU, runtime_image_tag="v2")
    assert first_line(CPU, runtime_image=f"{vendors.prefix}/xpu") == f"FROM {captured}"
    own = "sha256:" + "0" * 64
    edit(vendors.root / "context.yaml", "/xpu\n", f"/xpu\n    runtime_image_digest: {own}\n")
    assert first_line(XPU).endswith(own)


def test_bake_builds_on_the_captured_digest(pinwright, vendors, captured):
    [target] = json.loads(pinwright("--root", vendors.root, "bake", XPU).stdout)["target"].values()
    assert captured in target["dockerfile-inline"]


def test_the_captured_base_passes_however_it_is_stored(verify_on):
    assert not [each for each in findings_of(verify_on(BASE, serving())) if each["rule"].startswith("base-")]


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ([BASE, serving() | {"etc/motd": "new"}], "they part at layer 2 of 2"),
        ([BASE, serving(), {"etc/motd": "new"}], "has 2 layers, and its base has 3"),
    ],
)
def test_any_other_base_is_an_error(verify_on, base, cause):
    assert cause in only(verify_on(*base), "error", "base-mismatch")


def test_a_baseline_without_diff_ids_is_compared_by_digests_or_else_by_packages(verify_on, vendors):
    as_first_release_stored(next(vendors.corpus.glob("xpu@*")))
    assert not findings_of(verify_on(BASE, serving(), compression="gzip"), rule="base-not-checkable")
    result = verify_on(BASE, serving())
    assert result.exit_code == 0
    assert "baseline capture" in findings_of(result, "note", "base-not-checkable")[0]["message"]
    assert "its base has patch 1.0" in only(verify_on(BASE, serving(patch="MIT")), "error", "base-mismatch")
