import json
import os
import subprocess

import pytest
from support.history import XPU, small_project
from support.projects import copy_shipped

from pinwright.project import Project


@pytest.fixture
def baked(pinwright, program, monkeypatch):
    """The targets as the real buildx reads them."""

    def run(root, options=(), group="default"):
        monkeypatch.chdir(root)
        assert pinwright("bake", "-o", "docker-bake.json", *options).exit_code == 0
        command = [program("docker-buildx"), "bake", "--file", "docker-bake.json", "--print", group]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"USER_UID": "1234"})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["target"]

    return run


def as_printed(text):
    """`--print` writes a bake file again, and so escapes again."""
    return text.replace("${", "$${").replace("%{", "%%{")


def test_buildx_accepts_the_whole_shipped_matrix(baked, tmp_path):
    project = Project(copy_shipped(tmp_path))
    targets = baked(tmp_path)
    assert len(targets) == len(project.context.variants)
    for variant in project.context.variants:
        target = targets[variant.id.replace(".", "_")]
        assert target["dockerfile-inline"] == as_printed(project.dockerfile(variant))
        assert (target["platforms"], target["tags"]) == ([variant.platform], [variant.tag])
        assert target.get("args", {}).get("USER_UID") == ("1234" if variant.target == "local-dev" else None)


def test_a_multi_platform_target_has_both_architectures_and_a_cache(baked, tmp_path):
    options = ["--cache", "example.invalid:5000/cache", "--set", "image_repository=example.invalid/llm"]
    target = baked(copy_shipped(tmp_path), options, "multi-platform")["vllm-runtime-cuda13_0-efa"]
    assert target["platforms"] == ["linux/amd64", "linux/arm64"]
    assert target["tags"] == ["example.invalid/llm:vllm-runtime-cuda13.0-efa"]
    assert "example.invalid:5000/cache:vllm-runtime-cuda13.0-efa" in json.dumps(target["cache-to"])


def test_a_large_bundle_goes_by_its_path_and_other_secrets_where_they_are_mounted(baked, tmp_path):
    (small_project(tmp_path) / "templates/devices/xpu.j2").write_text(
        "RUN --mount=type=secret,id=extra_index_urls true\n"
    )
    (tmp_path / "ca.pem").write_text("x" * 300_000)
    secrets = baked(tmp_path, ["--ca-bundle", "ca.pem"], "vllm-xpu")[XPU[0]]["secret"]
    assert {each["id"]: each.get("src") or each["env"] for each in secrets} == {
        "index_url": "UV_DEFAULT_INDEX",
        "ca_bundle": "ca.pem",
        "extra_index_urls": "UV_INDEX",
    }


def test_a_group_holds_its_variants_and_text_stays_text(baked, tmp_path):
    line = "RUN curl -w %{http_code} ${HOME} $${x}\n"
    (small_project(tmp_path) / "templates/devices/xpu.j2").write_text(line)
    targets = baked(tmp_path, ["--cache", "gha"], "vllm-xpu")
    assert sorted(targets) == sorted(XPU)
    assert as_printed(line) in targets[XPU[0]]["dockerfile-inline"]
