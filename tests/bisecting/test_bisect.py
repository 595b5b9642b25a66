"""With the real engines, on images that hold a few programs and no Python."""

import gzip
import json

import pytest
from support.engine import on_engines, shell_layout
from support.images import SITE, blob_path, debian, dist_info, read_document, write_layout
from support.projects import write_project

from pinwright.advisories.file import read_advisories
from pinwright.bisect import trials

IN_SITE = f"cd /{SITE}; "


def package(name, version, *requires, content=None):
    files = {f"{name}/v": content or version, f"shared/{name}": version}
    return dist_info(name, version, requires=requires, files=files)


def stack(version, **special):
    return {
        path: data for name in "abcdef" for path, data in special.get(name, package(name, version)).items()
    }


@pytest.fixture
def bisect(pinwright, tmp_path):
    def run(good, bad, *words, programs=("sh", "cat", "sleep"), bad_env=()):
        shell = shell_layout(tmp_path / "shell", programs)
        base = gzip.decompress(blob_path(shell, read_document(shell)["layers"][0]["digest"]).read_bytes())
        steady, path = dist_info("steady", "1", files={"shared/steady": "1"}), "PATH=/opt/venv/bin:/bin"
        images = [
            write_layout(tmp_path / name, [base, steady, layer], env=[path, *env])
            for name, layer, env in (("good", good, ()), ("bad", bad, bad_env))
        ]
        return pinwright("--root", tmp_path, "bisect", *images, "--format", "json", *words)

    return run


def culprits(result):
    assert result.exit_code == 0, result.output
    return [tuple(each.values()) for each in json.loads(result.stdout)["culprits"]]


def test_a_lost_package_is_found_without_a_shell_and_nothing_is_left(bisect, engine, tmp_path):
    def leftovers():
        listed = engine.cli("ps" if engine.name == "docker" else "containers", "--all") + engine.cli("images")
        return "pinwright-candidate" in listed or "working-container" in listed

    result = bisect(
        stack("1"), stack("2", d={}), "--", "cat", f"/{SITE}/d/v", f"/{SITE}/shared/steady", programs=["cat"]
    )
    assert culprits(result) == [("d", "1", None)]
    assert "No such file" in json.loads(result.stdout)["output"]
    assert engine.name == "docker" or not leftovers()  # other tests share the Docker engines


@on_engines("docker26")
def test_a_pair_with_a_pinned_twin_gives_a_patch_and_an_advisory(bisect, engine, tmp_path):
    good, bad = (stack(version, b=package("b", version, f"f=={version}")) for version in "12")
    result = bisect(good, bad, "--", "sh", "-c", IN_SITE + '[ "$(cat shared/b e/v)" != 22 ] || kill -SEGV $$')
    assert culprits(result) == [("b", "1", "2"), ("e", "1", "2"), ("f", "1", "2")]
    document = json.loads(result.stdout)
    assert "killed by SIGSEGV" in document["output"]
    assert "b==1 e==1 f==1" in document["patch"]
    (tmp_path / "advisories.yaml").write_text(f"schema: 1\nadvisories:\n{document['advisory']}\n")
    [advisory] = read_advisories(tmp_path / "advisories.yaml").entries.values()
    assert advisory.bad == {"b": "==2", "e": "==2", "f": "==2"}


@on_engines("docker26")
def test_a_flaky_change_under_one_version_with_a_mount_and_a_variable(bisect, engine, tmp_path):
    (state := tmp_path / "state").mkdir()
    every_second_run = '[ "$(cat c/v)" = 1 ] || { [ "$(cat $S)" = x ] && : >$S && exit 1; printf x >$S; }'
    flags = ("--repeat", 2, "--mount", f"{state}:/state:rw", "--env", "S=/state/s")
    bad = stack("1", a=package("a", "2"), c=package("c", "1", content="edited"))
    assert culprits(bisect(stack("1"), bad, *flags, "--", "sh", "-c", IN_SITE + every_second_run)) == [
        ("c", "1", "1")
    ]


@on_engines("buildah")
def test_an_interrupted_search_resumes_and_a_timeout_is_a_failure(bisect, engine, monkeypatch):
    calls, real = [], trials.CommandTest.__call__

    def interrupted_once(test, sandbox):
        calls.append(test)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real(test, sandbox)

    monkeypatch.setattr(trials.CommandTest, "__call__", interrupted_once)
    arguments = (
        stack("1"),
        stack("1", e=package("e", "2"), a=package("a", "2")),
        "--timeout",
        8,
        "--",
        "sh",
        "-c",
        IN_SITE + '[ "$(cat e/v)" = 1 ] || sleep 99',
    )
    assert bisect(*arguments).exit_code == 130
    assert (engine.cli("containers", "--quiet"), engine.cli("images", "--quiet")) == ("", "")
    result = bisect(*arguments)
    assert culprits(result) == [("e", "1", "2")]
    assert "Resuming after 3 runs" in result.stderr
    assert json.loads(result.stdout)["runs"] == len(calls) - 1


@on_engines("buildah")
def test_what_python_does_not_explain_and_what_cannot_be_bisected(bisect, engine):
    good, bad = stack("1") | debian({"libx": "1"}), stack("2") | debian({"libx": "2"})
    result = bisect(good, bad, "--", "sh", "-c", '[ -z "$MODE" ]', bad_env=["MODE=1"])
    document = json.loads(result.stdout)
    assert (result.exit_code, document["culprits"]) == (1, [])
    assert [each["name"] for each in document["system"] + document["settings"]] == ["libx", "env MODE"]
    for command, complaint in (("true", "bad, passes"), ("false", "good, fails")):
        refused = bisect(good, bad, "--", "sh", "-c", command)
        assert (refused.exit_code, complaint in refused.stderr) == (2, True)


@on_engines("buildah")
def test_a_variants_smoke_checks_as_the_test(bisect, engine, tmp_path):
    context = f"""
        schema: 1
        matrix: {{app: {{cpu: {{targets: [runtime], arch: [amd64]}}}}}}
        shared: {{smoke: [{{command: [cat, /{SITE}/b/v]}}]}}
    """
    write_project(tmp_path, context)
    assert culprits(bisect(stack("1"), stack("2", b={}), "--smoke", "app-runtime-cpu-amd64")) == [
        ("b", "1", None)
    ]
