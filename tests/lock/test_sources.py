import functools
import hashlib
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.findings import findings_of, only
from support.history import commit, git, report_of
from support.locking import Locking
from support.projects import edit, write_project
from support.releases import tagged_remote

from pinwright.project import Project
from pinwright.project.source_lock import SOURCE_LOCK

CONTEXT = """
    schema: 1
    matrix: {app: {cpu: {targets: [runtime], arch: [amd64, arm64]}}}
    components: {ucx: {key: ucx_ref, packages: ["native:ucx"]}}
    app:
      python_version: 3.11
      ucx_ref: v1.0
      ucx_repo: %s
      nats_url: %s
      tools: [meson]
"""
TEMPLATE = """
    FROM scratch
    LABEL commit={{ pinwright.sources.commit("ucx", ucx_repo, ucx_ref) }}
    LABEL sha256={{ pinwright.sources.sha256("nats", nats_url, arch ~ ".tar.gz") }}
    LABEL tools={{ (pinwright.sources.versions(tools) or ["None"]) | join(",") }}
"""
AMD, ARM = "app-runtime-cpu-amd64", "app-runtime-cpu-arm64"


@pytest.fixture
def site(tmp_path):
    folder = write_project(tmp_path / "site", None, files={"amd64.tar.gz": "amd", "arm64.tar.gz": "arm"})
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.folder, server.url = folder, f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


@pytest.fixture
def remote(tmp_path):
    return tagged_remote(tmp_path / "ucx", "v1.0")


@pytest.fixture
def run(pinwright, tmp_path, index, site, remote):
    index.add("meson", "1.0", "ninja").add("ninja", "1.0")
    return Locking(pinwright, write_project(tmp_path / "project", CONTEXT % (remote, site.url), TEMPLATE))


def labels(run, variant=AMD):
    project = Project(run.root)
    lines = project.dockerfile(project.context.variant(variant)).splitlines()[1:]
    return dict(line.removeprefix("LABEL ").split("=", 1) for line in lines)


def test_what_the_templates_ask_for_is_locked_without_its_address(run, remote):
    assert len(findings_of(run("lock", "--check"), "note", "source-unlocked")) == 5
    assert findings_of(run("lock")) == findings_of(run("lock", "--check")) == []
    assert labels(run, ARM) == {
        "commit": git(remote, "rev-parse", "HEAD"),  # not the id of the annotated tag
        "sha256": hashlib.sha256(b"arm").hexdigest(),
        "tools": "meson==1.0,ninja==1.0",
    }
    text = (run.root / SOURCE_LOCK).read_text()
    assert "127.0.0.1" not in text
    assert str(remote) not in text


def test_new_content_arrives_only_by_an_upgrade_which_says_so(run, remote, site, index):
    run("lock")
    before = labels(run)
    commit(run.root)
    moved = commit(remote)
    git(remote, "tag", "--force", "v1.0")
    (site.folder / "amd64.tar.gz").write_text("other")
    index.add("ninja", "2.0").add("patchelf", "1")
    run("lock")
    assert labels(run) == before
    assert moved in only(run("lock", "--upgrade-package", "ucx"), "warning", "source-moved")
    assert labels(run) == before | {"commit": moved}
    assert [each["files"] for each in report_of(run("diff"))["changed"]] == [[SOURCE_LOCK]] * 2
    edit(run.root / "context.yaml", "[meson]", "[meson, patchelf]")
    run("lock")
    assert labels(run)["tools"] == "meson==1.0,ninja==1.0,patchelf==1"
    assert "amd64.tar.gz" in only(run("lock", "--upgrade"), "warning", "source-moved")
    assert "ninja==2.0" in labels(run)["tools"]


def test_what_cannot_be_reached_is_a_warning_and_never_made_up(run, remote, site, tmp_path):
    mirror = remote.rename(tmp_path / "mirror")
    (site.folder / "amd64.tar.gz").unlink()
    (site.folder / "arm64.tar.gz").unlink()
    (site.folder / "arm64.tar.gz").mkdir()  # its listing is a web page
    edit(run.root / "context.yaml", "[meson]", "[on-no-index]")
    result = run("lock")
    assert (result.exit_code, len(findings_of(result, "warning", "source-unlocked"))) == (0, 5)
    assert not (run.root / SOURCE_LOCK).exists()
    assert "takes only a source's address" in run("lock", "--set", "ucx_ref=v2").stderr
    run("lock", "--set", f"ucx_repo={mirror}")
    assert labels(run) == {"commit": git(mirror, "rev-parse", "HEAD"), "sha256": "None", "tools": "None"}
    assert "ucx v1.0 stays as it was locked" in run("lock", "--upgrade").stdout
    assert labels(run)["commit"] != "None"


def test_a_bump_locks_the_new_ref_and_drops_the_old_one_when_nobody_needs_it(run, remote):
    run("lock")
    newer = commit(remote)
    git(remote, "tag", "v2.0")
    for selector, refs in ((AMD, ["ucx v1.0", "ucx v2.0"]), (ARM, ["ucx v2.0"])):
        assert run("bump", "ucx", "2.0", "--only", selector).exit_code == 0
        assert list(json.loads((run.root / SOURCE_LOCK).read_text())["git"]) == refs
        assert labels(run, selector)["commit"] == newer


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [('"ninja==1.0"', '"$(reboot)"', "is damaged"), ('"git"', "git", "sources.json:3: is not JSON")],
)
def test_a_damaged_file_reaches_no_dockerfile(run, old, new, said):
    run("lock")
    edit(run.root / SOURCE_LOCK, old, new)
    result = run("lock", "--check")
    assert (result.exit_code, said in result.stderr) == (2, True)
