import json
import os
import random
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support import dynamo
from support.images import SITE, debian, dist_info, nixl_wheel, ucx, write_layout

from pinwright.common.errors import PinwrightError
from pinwright.inventory.model import ImageInfo, Inventory, Package
from pinwright.sbom import read_sbom, reader, write_sbom
from pinwright.scan.load import load_inventory, scan_image

AUDITWHEEL = {
    "bomFormat": "CycloneDX",
    "components": [{"name": "aio", "version": "1", "purl": "pkg:rpm/x/aio@1"}],
}
BASE = {
    **debian({"libc6": "2.36-9", "perl": "5.36"}, licenses={"perl": "GPL-1+ or Artistic, and odd_one"}),
    **dist_info("torch", "1"),
    "etc/debian_version": "12.0",
    "lib/rpm/Packages": "",
}
OURS = {
    f"{SITE}/.wh.torch-1.dist-info": "",
    **dist_info("torch", "2+cpu", requires=["wheel; os_name == 'nt'"], files={"x.py": "1"}),
    **dist_info(
        "vllm",
        "0.32.0",
        requires=["torch", "nixl[cu13]", "absent", "wheel; extra == 'dev'", "not valid !"],
        files={"x.py": "2", "vllm/reasoning/__init__.py": "_REASONING_PARSERS_TO_REGISTER = {'a': 1}"},
    ),
    **dist_info(
        "nixl", "1.5.0", requires=['nixl-cu13; extra == "cu13"'], license="MIT AND Apache-2.0", record=False
    ),
    **nixl_wheel("nixl-cu13", "1.5.0", "1.23.0"),
    f"{SITE}/nixl_cu13-1.5.0.dist-info/sboms/auditwheel.cdx.json": json.dumps(AUDITWHEEL),
    **dist_info("wheel", "0.46", license=None),
    **dist_info("wheel", "0.45", site=f"{SITE}/torch/_vendor"),
    **ucx("1.22.0", ref="v1.22.0"),
}
HISTORY = [
    {},
    {"created_by": "LABEL io.pinwright.base=x", "empty_layer": True},
    {"created_by": "RUN hunter2"},
]
TRIVY = "--format cyclonedx --offline-scan --skip-db-update --skip-java-db-update --skip-version-check"


@pytest.fixture
def layout(tmp_path):
    return write_layout(tmp_path / "image", [BASE, OURS], history=HISTORY)


@pytest.fixture
def inventory(layout):
    return scan_image(str(layout))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "read.json").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_inventory(str(tmp_path / "read.json"))

    return read


def assert_valid(text):
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    document = json.loads(text)
    references = [
        component["bom-ref"] for component in (document["metadata"]["component"], *document["components"])
    ]
    edges = {
        ref
        for entry in document.get("dependencies", ())
        for ref in (entry["ref"], *entry.get("dependsOn", ()))
    }
    assert len(references) == len(set(references))
    assert edges == set(references)


def test_it_is_valid_and_reads_back_equal_however_it_is_saved(inventory, read):
    assert all([inventory.gaps, inventory.clashes, inventory.displaced, inventory.python, inventory.image.os])
    text = write_sbom(inventory)
    assert_valid(text)
    assert "hunter2" not in text
    assert read(text) == read("\ufeff" + text.replace("\n", "\r\n")) == inventory


def test_the_same_image_gives_the_same_bytes_anywhere(tmp_path, pinwright, layout, inventory):
    copy = shutil.make_archive(tmp_path / "elsewhere", "tar", layout)
    assert pinwright("sbom", f"oci-archive:{copy}", "-o", tmp_path / "out.json").exit_code == 0
    assert (tmp_path / "out.json").read_text() == write_sbom(inventory)


def test_the_time_is_the_images_or_unknown(inventory):
    metadata = json.loads(write_sbom(inventory))["metadata"]
    assert "timestamp" not in metadata
    assert {"name": "pinwright:unknown", "value": "author,signature,timestamp"} in metadata["properties"]
    dated = replace(inventory, image=replace(inventory.image, created="2026-01-02T04:04:05.123456789+01:00"))
    assert json.loads(write_sbom(dated))["metadata"]["timestamp"].startswith("2026-01-02T03:04:05")


def test_the_graph_has_entries_only_where_dependencies_are_known(inventory):
    document = json.loads(write_sbom(inventory))
    names = {component["bom-ref"]: component["name"] for component in document["components"]}
    graph = {
        names.get(entry["ref"], "the image"): sorted(map(names.get, entry.get("dependsOn", ())))
        for entry in document["dependencies"]
    }
    top = ["aio", "debian", "ucx", "ucx", "vllm", "wheel", "wheel"]
    assert graph == {
        "the image": top,
        "debian": ["libc6", "perl"],
        "vllm": ["nixl", "torch"],
        "nixl": ["nixl-cu13"],
        "nixl-cu13": [],
        "torch": [],
        "wheel": [],
    }


def test_filtered_bare_and_repeated_packages(inventory, read):
    filtered = replace(inventory, packages=inventory.packages[::2])
    bare = Inventory(ImageInfo("x"), (Package("native", "a", None), *[Package("pypi", "b", "1")] * 2))
    for case in (filtered, bare, replace(bare, packages=())):
        assert_valid(write_sbom(case))
        assert read(write_sbom(case)) == case


def run_peer(program, tmp_path, tool, kind, source):
    if tool == "syft":
        words = [
            *(["convert"] if kind == "sbom" else ["scan", "--from=oci-dir"]),
            source,
            "-o",
            "cyclonedx-json",
        ]
    else:
        words = [
            kind,
            *TRIVY.split(),
            "--disable-telemetry",
            "--cache-dir",
            tmp_path / "trivy",
            *(["--input"] if kind == "image" else []),
            source,
        ]
    env = os.environ | {"SYFT_CHECK_FOR_APP_UPDATE": "false"}
    return subprocess.run([program(tool), *words], env=env, capture_output=True, check=True).stdout


def python_and_debian(inventory, *fields):
    wanted = [package for package in inventory.packages if package.ecosystem in ("pypi", "deb")]
    return {tuple(getattr(package, field) for field in ("key", "version", *fields)) for package in wanted}


@pytest.mark.parametrize("tool", ["syft", "trivy"])
def test_peers_read_ours(tmp_path, program, inventory, read, tool):
    (tmp_path / "ours.json").write_text(write_sbom(inventory))
    converted = read(run_peer(program, tmp_path, tool, "sbom", tmp_path / "ours.json"))
    assert python_and_debian(converted) == python_and_debian(inventory)


@pytest.mark.parametrize("tool", ["syft", "trivy"])
def test_we_read_theirs_and_agree(tmp_path, program, read, tool):
    layout = write_layout(tmp_path / "plain", [BASE, {**OURS, ".wh.lib": ""}])
    theirs = read(run_peer(program, tmp_path, tool, "image", layout))
    assert theirs.foreign_tool == tool
    ours = scan_image(str(layout))
    assert python_and_debian(theirs, "presence", "environment") == python_and_debian(
        ours, "presence", "environment"
    )


def test_a_cycle_of_dependencies_hangs_from_the_root():
    cycle = (Package("pypi", "a", "1", requires=("b",)), Package("pypi", "b", "1", requires=("a",)))
    root = json.loads(write_sbom(Inventory(ImageInfo("x"), cycle)))["dependencies"][0]
    assert (root["ref"], len(root["dependsOn"])) == ("image", 1)


def test_a_licence_that_older_validators_lack_goes_out_as_an_expression():
    packages = (Package("pypi", "a", "1", license="MIT"), Package("pypi", "b", "1", license="SMAIL-GPL"))
    components = json.loads(write_sbom(Inventory(ImageInfo("x"), packages)))["components"]
    assert [each["licenses"] for each in components] == [
        [{"license": {"id": "MIT"}}],
        [{"expression": "SMAIL-GPL"}],
    ]


def test_an_sbom_by_the_first_release_opens_whole(read):
    old = read_sbom(Path(__file__).with_name("format-1.cdx.json"))
    assert all([old.gaps, old.clashes, old.displaced, old.python, old.image.os, old.image.base_layers])
    found = {(package.key, package.version, package.presence) for package in old.packages}
    assert {("pypi:torch", "2+cpu", "installed"), ("native:ucx", "1.23.0", "bundled")} < found
    assert len(old.packages) == 11
    assert read(write_sbom(old)) == old


def test_baselines_in_syfts_format(read):
    release = read_sbom(dynamo.TRTLLM_SBOM)
    counts = Counter(package.ecosystem for package in release.packages)
    assert (counts["pypi"], counts["deb"], counts["golang"], release.foreign_tool) == (3, 2, 1, "syft")
    assert read(write_sbom(release)) == release
    distroless = read_sbom(dynamo.DISTROLESS_SBOM)
    assert distroless.packages[0].license == "GPL-2.0-or-later AND LicenseRef-GPL AND LicenseRef-verbatim"
    assert_valid(write_sbom(distroless))


def test_dynamos_real_baselines(dynamo_data):
    release = read_sbom(dynamo_data / "release@36d6146d-amd64.cdx.json")
    counts = Counter(package.ecosystem for package in release.packages)
    assert (counts["pypi"], counts["deb"], counts["golang"]) == (376, 511, 289)
    assert (release.image.platform, release.gaps) == ("linux/amd64", ())


def foreign(*packages):
    components = [{"name": name, "version": version, "purl": purl} for name, version, purl in packages]
    return json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.6", "components": components})


def test_another_tools_sbom_tells_its_platform_by_its_packages(tmp_path, read):
    packages = [(name, "1", f"pkg:rpm/x/{name}@1?arch={name}") for name in ("noarch", "aarch64")]
    assert read(foreign(*packages[:1])).image.platform is None
    assert read(foreign(*packages)).image.platform == "linux/arm64"
    with pytest.raises(PinwrightError, match="no linux/amd64 image"):
        load_inventory(str(tmp_path / "read.json"), "linux/amd64")


def test_a_field_that_contradicts_its_purl_is_not_believed(read):
    for purl in ("pkg:pypi/vllm@0.1", "pkg:pypi/other@0.32.0"):
        with pytest.raises(PinwrightError, match="says otherwise"):
            read(foreign(("vllm", "0.32.0", purl)))
    doubted = read(foreign(("zlib", "2", "pkg:deb/debian/zlib@1")))
    assert (doubted.packages[0].version, len(doubted.gaps)) == (None, 1)
    spellings = [("A_b", "1.0", "pkg:pypi/a-b@1.0.0"), ("z", "1:2-3", "pkg:rpm/x/z@2-3?epoch=1")]
    assert not read(foreign(*spellings, ("stdlib", "go1.24.1", "pkg:golang/stdlib@v1.24.1"))).gaps


def test_cyclonedx_1_4_with_nested_components(read):
    inner = {"name": "b", "version": "2", "purl": "pkg:pypi/b@2"}
    document = {"bomFormat": "CycloneDX", "specVersion": "1.4", "metadata": {"tools": [{"name": "other"}]}}
    found = read(
        json.dumps({**document, "components": [{"type": "file", "name": "/a", "components": [inner]}]})
    )
    assert (found.foreign_tool, found.packages) == ("other", (Package("pypi", "b", "2", purl=inner["purl"]),))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", ":1: is not JSON"),
        ('{\n"a": }', ":2: is not JSON"),
        ("[]", "is not CycloneDX"),
        ('{"spdxVersion": "SPDX-2.3"}', "is SPDX"),
        (
            '{"bomFormat": "CycloneDX", "specVersion": "1.6", "components": {}}',
            "'components' should be a list",
        ),
        ('{"bomFormat": "CycloneDX", "specVersion": "1.6", "components": [{"version": "1"}]}', "has no name"),
        ("{}".encode("utf-16"), "Save it as UTF-8"),
        pytest.param("[" * 100_000, "nested too deep", id="deep"),
    ],
)
def test_wrong_shapes(read, content, complaint):
    with pytest.raises(PinwrightError, match=complaint):
        read(content)


def test_the_size_limit_and_the_platform(tmp_path, inventory, monkeypatch):
    path = tmp_path / "sbom.json"
    path.write_text(write_sbom(inventory))
    with pytest.raises(PinwrightError, match="no linux/arm64 image"):
        load_inventory(str(path), "linux/arm64")
    monkeypatch.setattr(reader, "MAX_SBOM", 100)
    with pytest.raises(PinwrightError, match="larger than the limit"):
        read_sbom(path)


JUNK = [None, 1, 1e999, "", "\ud800", "pkg:x", "[1]", "{}", "null", "x" * 64, [], [[]], {}, {"name": 1}, True]


def damage(node, rng):
    """Replaces one value anywhere, also inside the JSON that a property holds."""
    if isinstance(node, str) and node[:1] in ("{", "[") and rng.random() < 0.8:
        return json.dumps(damage(json.loads(node), rng))
    if not isinstance(node, dict | list) or not node or rng.random() < 0.05:
        return rng.choice(JUNK)
    keys = list(node) if isinstance(node, dict) else range(len(node))
    key = rng.choice(
        [*keys, *[key for key in keys if key in ("metadata", "components", "properties", "value")] * 4]
    )
    node[key] = damage(node[key], rng)
    return node


@pytest.mark.parametrize("seeds", [range(120)])
def test_a_damaged_sbom_is_refused_or_usable(inventory, read, seeds):
    text, refused = write_sbom(inventory), 0
    for seed in seeds:
        try:
            found = read(json.dumps(damage(json.loads(text), random.Random(seed))))
        except PinwrightError:
            refused += 1
        else:
            assert len(read(write_sbom(found)).packages) == len(found.packages)
    assert 0 < refused < len(seeds)
