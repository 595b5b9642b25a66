"""grype's or trivy's report in place of osv-scanner."""

import json

import pytest
from support.images import debian, dist_info, write_layout
from support.osv import advisory, write_database
from support.peer_databases import grype_with, trivy_with

LAYER = debian({"libssl3": "1:3.0.1-1"}) | {"etc/debian_version": "12.0"} | dist_info("urllib3", "1.25.11")


@pytest.fixture
def image(tmp_path):
    return write_layout(tmp_path / "image", [LAYER])


def test_trivys_report(tmp_path, vulns, image):
    advisories = [("CVE-1", "debian 12", "libssl3", "1:3.0.2-1"), ("CVE-2", "pip::test", "urllib3", "1.26.5")]
    report = trivy_with(tmp_path / "trivy", advisories)("image", "--input", image, "--format=cyclonedx")
    (tmp_path / "report.json").write_text(report.replace("version 1.26.5", "version 2.0.1, 1.26.5, 1.24.9"))
    for arguments in ([image, "--report", "report.json"], ["report.json"]):
        status, rows, findings = vulns(*arguments)
        assert (status, set(findings)) == (1, {"vulnerable"})
        found = {name: (row["package"], row["fixed"], row["severity"]) for name, row in rows.items()}
        assert found == {"CVE-1": ("libssl3", "1:3.0.2-1", "high"), "CVE-2": ("urllib3", "1.26.5", "high")}


def test_grypes_report_names_no_fixes_so_none_is_let_pass_as_unfixable(tmp_path, pinwright, vulns, image):
    grype = grype_with(tmp_path / "grype", [("CVE-2", "python", "urllib3", "1.26.5")])
    pinwright("sbom", image, "-o", "image.cdx.json")
    (tmp_path / "report.json").write_text(grype("sbom:image.cdx.json", "-o", "cyclonedx-json"))
    (tmp_path / "policy.yaml").write_text("only_fixable: true")
    status, rows, findings = vulns(image, "--report", "report.json", "--policy", "policy.yaml")
    assert (status, rows["CVE-2"]["severity"], rows["CVE-2"]["fixed"]) == (1, "high", None)
    assert [each["severity"] for each in findings["vulnerability-not-checkable"]] == ["note"]


def report(folder, *purls, **more):
    components = [{"name": purl[9:].partition("@")[0], "purl": purl, "bom-ref": purl} for purl in purls]
    document = {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components, **more}
    (folder / "report.json").write_text(json.dumps(document))
    return folder / "report.json"


@pytest.mark.parametrize(
    ("purl", "more", "complaint"),
    [
        ("pkg:pypi/urllib3@1.25.11", {}, "no vulnerability report"),
        ("pkg:pypi/urllib3@2", {"vulnerabilities": []}, "names no package of this image"),
        ("pkg:pypi/urllib3@1.25.11", {"vulnerabilities": [{"id": "A"}]}, "A affects no component"),
        ("pkg:pypi/urllib3@1.25.11", {"vulnerabilities": {"id": "A"}}, "should be a list"),
    ],
)
def test_a_file_that_cannot_vouch_for_the_image(tmp_path, pinwright, image, purl, more, complaint):
    result = pinwright("vulns", image, "--report", report(tmp_path, purl, **more))
    assert (result.exit_code, complaint in result.stderr) == (2, True)


def test_what_a_report_leaves_out_is_named(tmp_path, vulns, image):
    path = report(tmp_path, "pkg:pypi/urllib3@1.25.11", vulnerabilities=[])
    status, _, findings = vulns(image, "--report", path)
    missed, empty = (each["message"] for each in findings["vulnerability-not-checkable"])
    assert (status, "(libssl3)" in missed, "did not look" in empty) == (0, True, True)


def test_trivy_and_grype_honour_the_vex_that_we_write(
    tmp_path, pinwright, program, image, open_registry, image_name
):
    program("osv-scanner")
    pushed, cves = open_registry.push(image, f"{image_name}:1"), ("CVE-1", "CVE-2")
    database = write_database(
        tmp_path / "osv", [advisory(f"OSV-{cve}", "urllib3", aliases=[cve]) for cve in cves]
    )
    cleared = {"vulnerability": "CVE-1", "products": ["pkg:pypi/urllib3"], "status": "fixed"}
    (tmp_path / "in.json").write_text(
        json.dumps({"@context": "https://openvex.dev/ns", "statements": [cleared]})
    )
    pinwright("vulns", pushed, "--db", database, "--vex", "in.json", "--vex-out", "out.json")
    trivy = trivy_with(tmp_path / "trivy", [(cve, "pip::test", "urllib3", "2") for cve in cves])
    report = trivy("image", "--image-src=remote", pushed, "--vex=out.json", "--format=cyclonedx")
    assert [each["id"] for each in json.loads(report)["vulnerabilities"]] == ["CVE-2"]
    grype = grype_with(tmp_path / "grype", [(cve, "python", "urllib3", "2") for cve in cves])
    report = grype(f"registry:{pushed}", "--vex=out.json", "-o", "cyclonedx-json")
    assert [each["id"] for each in json.loads(report)["vulnerabilities"]] == ["CVE-2"]
