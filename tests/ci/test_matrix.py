import json

import pytest
from support.history import CONTEXT, XPU, commit, report_of, small_project
from support.projects import edit


def ids(result):
    return [job["id"] for job in report_of(result)["include"]]


def test_a_job_has_its_platform_runner_and_tag(pinwright, tmp_path):
    root = small_project(tmp_path, CONTEXT.replace("  xpu:\n", "  xpu:\n    runner: intel\n"))
    result = pinwright("--root", root, "matrix", "--set", "image_repository=example.invalid/llm")
    jobs = {job["id"]: job for job in report_of(result)["include"]}
    arm = jobs["vllm-base-cuda13.0-arm64"]
    assert (arm["platform"], arm["runner"]) == ("linux/arm64", "ubuntu-24.04-arm")
    assert (jobs[XPU[0]]["runner"], jobs[XPU[0]]["tag"]) == ("intel", f"example.invalid/llm:{XPU[0]}")


def test_changed_since_keeps_what_changed_or_is_new(pinwright, tmp_path):
    root, outputs = small_project(tmp_path / "project"), tmp_path / "outputs"
    commit(root)
    matrix = ("--root", root, "matrix", "--changed-since", "main")
    assert report_of(pinwright(*matrix, "--github-output", outputs)) == {"include": []}
    assert outputs.read_text() == 'matrix={"include": []}\ncount=0\n'
    (root / "container/xpu/setup.sh").write_text("false\n")
    edit(
        root / "context.yaml",
        "cpu: {targets: [runtime], arch: [amd64]}",
        "cpu: {targets: [base], arch: [amd64]}",
    )
    assert ids(pinwright(*matrix)) == [*XPU, "vllm-base-cpu-amd64"]
    assert ids(pinwright(*matrix, "target=runtime")) == XPU[:1]


def test_past_256_jobs_it_refuses_packs_or_shards(pinwright, tmp_path):
    lane = {"targets": [f"t{n}" for n in range(257)], "arch": ["amd64", "arm64"]}
    root = small_project(tmp_path, json.dumps({"schema": 1, "matrix": {"vllm": {"cpu": lane}}}))
    everything = sorted(pinwright("--root", root, "list").stdout.split())
    refused = pinwright("--root", root, "matrix")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "--pack" in refused.stderr
    jobs = report_of(pinwright("--root", root, "matrix", "--pack"))["include"]
    assert len(jobs) <= 256
    assert sorted(name for job in jobs for name in job["ids"].split()) == everything
    assert all(name.endswith(job["arch"]) for job in jobs for name in job["ids"].split())
    shards = [ids(pinwright("--root", root, "matrix", "--shard", f"{k}/7")) for k in range(1, 8)]
    assert sorted(name for shard in shards for name in shard) == everything


@pytest.mark.parametrize("shard", ["0/7", "8/7", "3"])
def test_a_bad_shard_is_refused(pinwright, tmp_path, shard):
    assert "is not K/N" in pinwright("--root", small_project(tmp_path), "matrix", "--shard", shard).stderr
