import json

import pytest
from support.images import dist_info, write_layout
from support.osv import advisory, write_database


@pytest.fixture(autouse=True)
def _outside_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def database(tmp_path, program):
    program("osv-scanner")
    return write_database(
        tmp_path / "osv",
        [
            advisory("TEST-1", "urllib3", fixed="1.26.5", aliases=["CVE-2021-1"], summary="Slow parsing"),
            advisory("TEST-2", "urllib3", fixed="1.26.18", severity="medium"),
        ],
    )


@pytest.fixture
def image(tmp_path):
    return write_layout(tmp_path / "image", [dist_info("urllib3", "1.25.11") | dist_info("six", "1.16.0")])


@pytest.fixture
def vulns(pinwright):
    """The exit status, the vulnerabilities by id, and the findings by rule."""

    def run(*arguments):
        result = pinwright("vulns", *arguments, "--format", "json")
        assert result.exit_code in (0, 1), result.output
        document = json.loads(result.stdout)
        findings = {}
        for finding in document["findings"]:
            findings.setdefault(finding["rule"], []).append(finding)
        return result.exit_code, {row["id"]: row for row in document["vulnerabilities"]}, findings

    return run
