"""Small advisory databases for the real trivy and grype, so that tests download none."""

import json
import os
import sqlite3
import struct
import subprocess
from contextlib import closing

from support.needs import need_program

_PAGE = 4096
_LEAF, _META, _FREE_LIST = 2, 4, 16


def _page(number, flags, count, body):
    return struct.pack("<QHHI", number, flags, count, (15 + len(body)) // _PAGE if number else 0) + body


def _leaf(entries, number=0):
    """A bolt page. A value is text, or a mapping, which becomes a bucket inside it."""
    heads, data = b"", b""
    for place, (key, value) in enumerate(sorted(entries.items())):
        is_bucket = isinstance(value, dict)
        content = bytes(16) + _leaf(value) if is_bucket else value.encode()
        distance = 16 * (len(entries) - place) + len(data)
        heads += struct.pack("<4I", is_bucket, distance, len(key), len(content))
        data += key.encode() + content
    return _page(number, _LEAF, len(entries), heads + data)


def _bolt_file(buckets):
    root = _leaf(buckets, 3)
    pages = 3 + -(-len(root) // _PAGE)
    meta = struct.pack("<4I5Q", 0xED0CDAED, 2, _PAGE, 0, 3, 0, 2, pages, 1)
    checksum = 0xCBF29CE484222325  # FNV-1a
    for byte in meta:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    first = [_page(number, _META, 0, meta + struct.pack("<Q", checksum)) for number in (0, 1)]
    head = b"".join(page.ljust(_PAGE, b"\0") for page in (*first, _page(2, _FREE_LIST, 0, b"")))
    return (head + root).ljust(pages * _PAGE, b"\0")


def trivy_with(folder, advisories):
    """A function that runs trivy. `advisories` are (id, bucket, package, fixed version)."""
    buckets = {"vulnerability": {}}
    for name, bucket, package, fixed in advisories:
        ranges = {"VulnerableVersions": [f"<{fixed}"], "PatchedVersions": [fixed]}
        entry = ranges if "::" in bucket else {"FixedVersion": fixed}
        buckets.setdefault(bucket, {}).setdefault(package, {})[name] = json.dumps(entry)
        buckets["vulnerability"][name] = json.dumps({"Severity": "HIGH", "VendorSeverity": {"nvd": 3}})
    (folder / "db").mkdir(parents=True)
    (folder / "db/trivy.db").write_bytes(_bolt_file(buckets))
    (folder / "java-db").mkdir()
    with closing(sqlite3.connect(folder / "java-db/trivy-java.db")) as known_jars:
        known_jars.execute("CREATE TABLE artifacts (id, group_id, artifact_id)")
        known_jars.execute("CREATE TABLE indices (artifact_id, version, sha1, archive_type)")
    for name, version in (("db", 2), ("java-db", 1)):
        metadata = {"Version": version, "DownloadedAt": "2026-01-01T00:00:00Z"}
        (folder / name / "metadata.json").write_text(json.dumps(metadata))
    quiet = "--offline-scan --skip-db-update --skip-java-db-update --skip-version-check --disable-telemetry"
    fixed_words = [*quiet.split(), "--scanners=vuln", f"--cache-dir={folder}"]
    return lambda *words: _output([need_program("trivy"), *words, *fixed_words], {})


def grype_with(folder, advisories):
    """A function that runs grype. `advisories` are (id, kind, package, fixed version).

    A kind is a package type, `type:system:major` or `cpe`, whose package is `vendor:product`.
    """
    folder.mkdir(parents=True)
    settings = {
        "GRYPE_DB_CACHE_DIR": str(folder),
        **dict.fromkeys(("GRYPE_CHECK_FOR_APP_UPDATE", "GRYPE_DB_AUTO_UPDATE"), "false"),
        **dict.fromkeys(("GRYPE_DB_VALIDATE_AGE", "GRYPE_DB_VALIDATE_BY_HASH_ON_START"), "false"),
    }

    def grype(*words):
        return _output([need_program("grype"), *words], settings)

    with closing(sqlite3.connect(folder / "seed.db")) as database, database:
        database.execute(
            "CREATE TABLE `db_metadata` (`build_timestamp` datetime NOT NULL,"
            "`model` integer NOT NULL,`revision` integer NOT NULL,`addition` integer NOT NULL)"
        )
        database.execute("INSERT INTO db_metadata VALUES ('2026-01-01 00:00:00+00:00', 6, 1, 4)")
    grype("db", "import", folder / "seed.db")  # which makes the other tables
    with closing(sqlite3.connect(folder / "6/vulnerability.db")) as database, database:
        for advisory in advisories:
            _add_to_grype(database, *advisory)
    return grype


def _add_to_grype(database, name, kind, package, fixed):
    def row(table, **values):
        same = " AND ".join(f"{column} = :{column}" for column in values)
        if known := database.execute(f"SELECT rowid FROM {table} WHERE {same}", values).fetchone():
            return known[0]
        marks = ", ".join(f":{column}" for column in values)
        return database.execute(
            f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", values
        ).lastrowid

    ecosystem, *system = kind.split(":")
    provider = system[0] if system else "nvd" if kind == "cpe" else "github"
    row("providers", id=provider)
    details = {"id": name, "severities": [{"scheme": "CHML", "value": "high", "rank": 1}]}
    about = row("blobs", value=json.dumps(details))
    link = {
        "vulnerability_id": row(
            "vulnerability_handles", name=name, status="active", provider_id=provider, blob_id=about
        )
    }
    versions = {"version": {"type": ecosystem if system else "", "constraint": f"<{fixed}"}}
    link["blob_id"] = row("blobs", value=json.dumps({"ranges": [versions]}))
    if kind == "cpe":
        vendor, product = package.split(":")
        row("affected_cpe_handles", cpe_id=row("cpes", part="a", vendor=vendor, product=product), **link)
        return
    if system:
        names = {"name": system[0], "release_id": system[0], "major_version": system[1]}
        blank = dict.fromkeys(("minor_version", "label_version", "codename", "channel"), "")
        link["operating_system_id"] = row("operating_systems", **names, **blank)
    row("affected_package_handles", package_id=row("packages", ecosystem=ecosystem, name=package), **link)


def _output(command, settings):
    finished = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
