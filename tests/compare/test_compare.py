import json
import os
import subprocess

import pytest
from support import dynamo
from support.images import debian, dist_info, ucx, write_layout

from pinwright.compare.packages import compare
from pinwright.inventory.model import ImageInfo, Inventory, Package, Presence


def changes(old, new):
    comparison = compare(Inventory(ImageInfo("a"), tuple(old)), Inventory(ImageInfo("b"), tuple(new)), ())
    return [(each.change, each.old, each.new) for each in comparison.differences]


@pytest.mark.parametrize(
    ("ecosystem", "older", "newer"),
    [
        ("pypi", "1.9", "1.10"),
        ("pypi", "0.32.0rc1", "0.32.0"),
        ("deb", "9.9-1", "1:1.0-1"),
        ("deb", "1.0~rc1-1", "1.0-1"),
        ("rpm", "2.28-9.el8_1", "2.28-10.el8"),
        ("golang", "v1.2.0-beta.1", "v1.2.0"),
        ("golang", "go1.9.1", "v1.22.0"),
    ],
)
def test_each_ecosystem_orders_its_versions(ecosystem, older, newer):
    a, b = [Package(ecosystem, "x", older)], [Package(ecosystem, "x", newer)]
    assert changes(a, b) == [("upgraded", older, newer)]
    assert changes(b, a) == [("downgraded", newer, older)]


def test_spelling_is_no_change_and_an_unknown_version_has_no_direction():
    assert changes([Package("pypi", "Ruamel.YAML", "1.0")], [Package("pypi", "ruamel-yaml", "1.0.0")]) == []
    assert changes([Package("native", "ucx", None)], [Package("native", "ucx", "1.2")]) == [
        ("changed", "unknown", "1.2")
    ]


def test_a_vendored_copy_hides_no_move_of_the_installed_one():
    def wheels(installed, vendored):
        return [
            Package("pypi", "wheel", installed, path="/a"),
            Package("pypi", "wheel", vendored, Presence.VENDORED, "/b"),
        ]

    assert changes(wheels("1", "2"), wheels("2", "1")) == [("upgraded", "1", "2"), ("downgraded", "2", "1")]


@pytest.fixture
def tuesday_and_today(tmp_path):
    def image(name, bash, wheels, built):
        layer = debian({"bash": bash}) | built
        for package, (version, license) in wheels.items():
            layer |= dist_info(package, version, license=license)
        return write_layout(tmp_path / name, [layer | {"etc/debian_version": "12.0\n"}])

    kept = {"same": ("1", "MIT")}
    return (
        image(
            "a",
            "5.1-1",
            kept | {"vllm": ("0.32.0", "MIT"), "gone": ("1", "MIT"), "turned": ("1", "MIT")},
            ucx("1.23.0", ref="v1.23.0-rc1"),
        ),
        image(
            "b",
            "5.2-1",
            kept | {"vllm": ("0.31.0", "MIT"), "new": ("2", "MIT"), "turned": ("1", "BUSL-1.1")},
            ucx("1.23.0", ref="v1.23.0", commit="1" * 40),
        ),
    )


def test_two_images_with_pinned_packages_first(pinwright, tuesday_and_today):
    result = pinwright("compare", *tuesday_and_today)
    assert result.exit_code == 0
    assert [line.split()[:2] for line in result.stdout.splitlines()[1:6]] == [
        ["downgraded", "pypi:vllm"],
        ["changed", "native:ucx"],
        ["upgraded", "deb:bash"],
        ["added", "pypi:new"],
        ["removed", "pypi:gone"],
    ]
    document = json.loads(pinwright("compare", *tuesday_and_today, "--format", "json").stdout)
    assert [(each["name"], each["old"], each["new"]) for each in document["licenses"]] == [
        ("turned", "MIT", "BUSL-1.1")
    ]
    assert document["unchanged"] == 1


@pytest.mark.parametrize(
    "command",
    [
        "syft oci-dir:{} -o cyclonedx-json@1.4",
        "syft oci-dir:{} -o cyclonedx-json",
        "trivy image --input {} --format cyclonedx --offline-scan --skip-version-check "
        "--disable-telemetry --cache-backend memory",
    ],
)
def test_another_tools_sbom_stands_for_the_image(pinwright, program, tuesday_and_today, tmp_path, command):
    tool, *args = (word.format(tuesday_and_today[0]) for word in command.split())
    environment = os.environ | {"SYFT_CHECK_FOR_APP_UPDATE": "false"}
    made = subprocess.run([program(tool), *args], check=True, capture_output=True, env=environment)
    (tmp_path / "theirs.json").write_bytes(made.stdout)
    result = pinwright("compare", tmp_path / "theirs.json", tuesday_and_today[1], "--format", "json")
    document = json.loads(result.stdout)
    names = {key: [each["name"] for each in document[key]] for key in ("added", "removed", "changed")}
    assert names == {"added": ["new"], "removed": ["gone"], "changed": ["vllm", "bash"]}
    assert "UCX are not checkable" in document["notes"][0]


def test_sboms_in_the_format_of_dynamos(pinwright):
    python, trtllm = dynamo.DISTROLESS_SBOM, dynamo.TRTLLM_SBOM
    assert "No differences" in pinwright("compare", trtllm, trtllm).stdout
    added = json.loads(pinwright("compare", python, trtllm, "--format", "json").stdout)["added"]
    assert (added[0]["name"], added[0]["new"], added[0]["pinned"]) == ("tensorrt-llm", "1.3.0rc22", True)
