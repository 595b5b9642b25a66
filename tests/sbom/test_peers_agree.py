"""Real scanners find in our SBOM what they find in the image. Each advisory is named for its package."""

import json
import os
import subprocess

import pytest
from support.contents import apk_database, go_program, jar, program, rpm_database, rust_program
from support.images import debian, dist_info, write_layout
from support.needs import need_program
from support.osv import advisory, write_database
from support.peer_databases import grype_with, trivy_with

from pinwright.sbom import write_sbom
from pinwright.sbom.spdx import write_spdx
from pinwright.scan.load import scan_image

LANGUAGES = {
    **dist_info("urllib3", "1.25.11"),
    "usr/bin/etcd": go_program("path\ta.io/e\nmod\ta.io/e\tv1.0.0\t\ndep\tgolang.org/x/net\tv0.9.0\th1:x\n"),
    "usr/bin/uv": rust_program("uv 0.1.0", ["h2 0.3.0"]),
    "app/node_modules/@a/b/package.json": '{"name": "@a/b", "version": "1.0.0"}',
    "app/app-1.jar": jar("org.x:app:1", files={"lib/log-2.14.jar": jar("org.x:log:2.14")}),
    "usr/local/bin/python3.12": program(constants=b"\x003.12.3\0"),
    "usr/local/include/python3.12/patchlevel.h": '#define PY_VERSION "3.12.3"',
}
SPEC = """
Name: ssl
Epoch: 1
Version: 3.0.1
Release: 1.module_el9
Summary: A sample
License: MIT
Vendor: AlmaLinux
ModularityLabel: tls:3:1:abc
%description
%package libs
Summary: Its library
%description libs
%files libs
"""
# Its name, its package and fixed version, and its place in the data of trivy, grype and OSV.
ADVISORIES = [
    ("python", "urllib3", "1.26.5", "pip::test", "python", "PyPI"),
    ("go", "golang.org/x/net", "0.10.0", "go::test", "go-module", "Go"),
    ("stdlib", "stdlib", "1.24.2", "go::test", None, "Go"),
    ("stdlib", "golang:go", "1.24.2", None, "cpe", None),
    ("cpython", "python:python", "3.12.4", None, "cpe", None),
    ("rust", "h2", "0.3.26", "cargo::test", "rust-crate", "crates.io"),
    ("npm", "@a/b", "1.0.1", "npm::test", "npm", "npm"),
    ("java", "org.x:log", "2.17", "maven::test", "java-archive", "Maven"),
    ("deb", "openssl", "1:3.0.1-1+a", "debian 12", "deb:debian:12", None),
    ("apk", "openssl", "3.0.1-r10", "wolfi", None, None),
    ("apk", "openssl", "3.0.1-r10", None, "apk:wolfi:20230201", None),
    ("rpm", "tls:3::ssl-libs", "1:3.0.1-2.module_el9", "alma 9", None, None),
    ("rpm", "ssl", "1:3.0.1-2.module_el9", None, "rpm:redhat:9", None),
    ("none", "urllib3", "1.25.11", "pip::test", "python", "PyPI"),
]
TRIVY, GRYPE, OSV = 3, 4, 5
IN_LANGUAGES = {"python", "go", "stdlib", "rust", "npm", "java"}


def advisories_for(tool):
    return [(row[0], row[tool], row[1], row[2]) for row in ADVISORIES if row[tool]]


def system_layer(kind, folder):
    if kind == "deb":
        layer = debian({"libssl3": "1:3.0.1-1+b1"}) | {"etc/debian_version": "12.0"}
        layer["var/lib/dpkg/status"] += "Source: openssl (1:3.0.1-1)\n"
        return layer | LANGUAGES
    if kind == "apk":
        database = apk_database({"P": "libssl3", "V": "3.0.1-r9", "A": "x86_64", "o": "openssl"})
        return {"etc/os-release": "ID=wolfi\nVERSION_ID=20230201\n", "usr/lib/apk/db/installed": database}
    database = rpm_database(folder / "rpm", SPEC)
    return {"etc/os-release": "ID=almalinux\nVERSION_ID=9.4\n", "var/lib/rpm/rpmdb.sqlite": database}


@pytest.fixture(scope="module", params=["deb", "apk", "rpm"])
def subject(request, tmp_path_factory):
    """The kind of system, an image of it, and our two SBOMs of that."""
    folder = tmp_path_factory.mktemp("subject")
    image = write_layout(folder / "image", [system_layer(request.param, folder)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PINWRIGHT_CACHE_DIR", str(folder / "cache"))
        inventory = scan_image(str(image))
    (folder / "ours.cdx.json").write_text(write_sbom(inventory))
    (folder / "ours.spdx.json").write_text(write_spdx(inventory))
    return request.param, image, [folder / "ours.cdx.json", folder / "ours.spdx.json"]


@pytest.fixture(scope="module")
def grype(tmp_path_factory):
    return grype_with(tmp_path_factory.mktemp("grype") / "data", advisories_for(GRYPE))


def test_trivy(tmp_path, subject):
    kind, image, sboms = subject
    trivy = trivy_with(tmp_path, advisories_for(TRIVY))

    def found(*words):
        results = json.loads(trivy(*words, "--format=json"))["Results"]
        return {
            (v["VulnerabilityID"], v["PkgName"]) for each in results for v in each.get("Vulnerabilities", ())
        }

    in_image = found("image", "--input", image)
    assert {name for name, _ in in_image} == {kind, *(IN_LANGUAGES if kind == "deb" else ())}
    assert [found("sbom", path) for path in sboms] == [in_image] * 2


def test_grype(grype, subject):
    kind, image, sboms = subject

    def found(source):
        matches = json.loads(grype(source, "-o", "json"))["matches"]
        return {(match["vulnerability"]["id"], match["artifact"]["name"]) for match in matches}

    in_image = found(f"oci-dir:{image}")
    assert {name for name, _ in in_image} == {kind, *({"cpython", *IN_LANGUAGES} if kind == "deb" else ())}
    assert [found(f"sbom:{path}") for path in sboms] == [in_image] * 2


@pytest.mark.parametrize("subject", ["deb"], indirect=True)
def test_osv_scanner(tmp_path, subject):
    _, _, sboms = subject
    records = [
        advisory(name, package, fixed=fixed, ecosystem=at) for name, at, package, fixed in advisories_for(OSV)
    ]
    cache = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(write_database(tmp_path, records))}
    for path in sboms:
        command = [need_program("osv-scanner"), "scan", "source", "--offline", "--format=json", "-L", path]
        answer = json.loads(subprocess.run(command, env=os.environ | cache, capture_output=True).stdout)
        packages = answer["results"][0]["packages"]
        assert {each["id"] for package in packages for each in package["vulnerabilities"]} == IN_LANGUAGES
