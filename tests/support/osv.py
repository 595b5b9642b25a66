"""Small OSV databases, laid out as osv-scanner's offline cache.

database = write_database(tmp_path / "osv", [advisory("TEST-1", "urllib3", fixed="1.26.5")])
"""

import json
import zipfile

VECTORS = {
    "low": "CVSS:3.1/AV:L/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N",
    "medium": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:L/I:N/A:N",
    "high": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N",
    "critical": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H",
}


def advisory(
    name, package, *, fixed=None, events=None, ecosystem="PyPI", severity="high", affected=None, **fields
):
    """`events` are pairs such as ("introduced", "2.0"). `affected` adds to the package's entry."""
    events = events or [("introduced", "0"), *([("fixed", fixed)] if fixed else [])]
    ranges = [{"type": "ECOSYSTEM", "events": [{kind: version} for kind, version in events]}]
    entry = {"package": {"ecosystem": ecosystem, "name": package}, "ranges": ranges, **(affected or {})}
    rated = {"severity": [{"type": "CVSS_V3", "score": VECTORS[severity]}]} if severity else {}
    return {"id": name, "modified": "2026-01-01T00:00:00Z", "affected": [entry], **rated, **fields}


def write_database(folder, records):
    for record in records:
        ecosystem = record["affected"][0]["package"]["ecosystem"].partition(":")[0]
        path = folder / "osv-scanner" / ecosystem / "all.zip"
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(f"{record['id']}.json", json.dumps(record))
    return folder
