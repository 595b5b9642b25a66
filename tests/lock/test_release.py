"""A whole release of the shipped project, on small stand-ins for the vendors' images."""

import json

from support.findings import findings_of
from support.history import commit
from support.images import debian, dist_info, write_multi_platform_layout
from support.projects import edit
from support.registry import running_registry

from pinwright.project import Project
from pinwright.project.source_lock import SOURCE_LOCK

SCOPE = ("framework=vllm,device=xpu", "framework=vllm,device=cpu")
RUNTIME = "vllm-runtime-xpu-amd64"


def cuda_dockerfiles(root):
    project = Project(root)
    return [project.dockerfile(variant) for variant in project.context.select(["*-cuda*"])]


def test_xpu_and_cpu_move_and_cuda_does_not(pinwright, shipped, index, tmp_path):
    def run(*args):
        result = pinwright("--root", shipped, *args, "--format", "json")
        assert result.exit_code == 0, result.output
        return result

    pinned = {name: pin.lstrip("v") for name, pin in json.loads(run("pins", RUNTIME).stdout)[RUNTIME].items()}
    index.add("transformers", pinned["transformers"]).add("tokenizers", pinned["tokenizers"])
    index.add("vllm-omni", pinned["vllm-omni"], "transformers")
    index.add("vllm-omni", "99.0.0rc1", "transformers", "janus").add("janus", "1.0")
    (shipped / SOURCE_LOCK).unlink(missing_ok=True)  # else a bump would ask the real remotes
    only = [flag for selector in SCOPE for flag in ("--only", selector)]
    with running_registry(tmp_path) as registry:
        for device in ("xpu", "cpu"):
            for version in (pinned["vllm"], "99.0.0"):
                layer = dist_info("vllm", f"{version}+{device}") | dist_info("transformers", "1.0")
                layers = [debian({"bash": "5.2"}), layer]
                layout = write_multi_platform_layout(
                    tmp_path / device / version, {"amd64": layers, "arm64": layers}
                )
                registry.push(layout, f"{device}:v{version}")
            edit(
                shipped / "context.yaml",
                f"runtime_image: vllm/vllm-openai-{device}",
                f"runtime_image: {registry.host}/{device}",
            )
        edit(shipped / "context.yaml", "base_image: vllm/vllm-openai-xpu", f"base_image: {registry.host}/xpu")
        captured = [f"vllm-{target}-[xc]pu-*" for target in ("runtime", "dev", "local-dev")]
        run("baseline", "capture", *captured)
        run("lock", "--no-sources", *captured)
        commit(shipped)
        before, old_files = (
            cuda_dockerfiles(shipped),
            set((shipped / "compliance/base_sboms").glob("*.cdx.json")),
        )

        run("bump", "vllm", "99.0.0", "vllm-omni", "99.0.0rc1", "nixl", "99.1", "ucx", "99.2", *only)
        run("bump", "transformers", "tokenizers", "--unset", *only)
        assert pinwright("--root", shipped, "check").exit_code == 1
        run("baseline", "capture", *captured, "--prune-superseded")
    run("lock", "--no-sources", *captured)

    assert not findings_of(run("check"), "warning")
    changes = json.loads(run("diff", *(flag.replace("only", "expect") for flag in only)).stdout)
    assert RUNTIME in [change["id"] for change in changes["changed"]]
    [xpu] = (vendor for vendor in changes["vendors"] if RUNTIME in vendor["variants"])
    assert [(each["name"], each["new"]) for each in xpu["packages"]["differences"]] == [
        ("vllm", "99.0.0+xpu")
    ]
    pull_request = pinwright("--root", shipped, "diff", "--format=markdown").stdout
    assert f"| upgraded | pypi:vllm | {pinned['vllm']}+xpu | 99.0.0+xpu |" in pull_request
    assert cuda_dockerfiles(shipped) == before
    assert old_files
    assert not any(path.exists() for path in old_files)
    pins = json.loads(run("pins", RUNTIME).stdout)[RUNTIME]
    assert pins == {"vllm": "v99.0.0", "vllm-omni": "v99.0.0rc1", "nixl": "v99.1", "ucx": "v99.2"}
    assert Project(shipped).locks[RUNTIME].versions == {"janus": "1.0", "vllm-omni": "99.0.0rc1"}
