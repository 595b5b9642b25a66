"""A small project with a Python index of its own, for tests of `lock`."""

from support.projects import write_project

from pinwright.project import Project

CONTEXT = """
    schema: 1
    matrix: {vllm: {cpu: {targets: [runtime, dev], arch: [amd64, arm64]}}}
    components:
      vllm: {key: vllm_ref, packages: ["pypi:vllm"]}
      transformers: {key: transformers_version, packages: ["pypi:transformers"]}
    vllm:
      python_version: 3.11
      heavy_packages: [torch]
      vllm_ref: v1.0
      transformers_version: 5.1
"""
RUNTIME, DEV, ARM = "vllm-runtime-cpu-amd64", "vllm-dev-cpu-amd64", "vllm-runtime-cpu-arm64"
LOCKED = {"torch": "2.0", "nixl": "1.0.0", "transformers": "5.1", "vllm": "1.0"}


class Locking:
    def __init__(self, pinwright, root):
        self.root, self._pinwright = root, pinwright

    def __call__(self, *args):
        return self._pinwright("--root", self.root, *args, "--format", "json")

    def lock(self, variant=RUNTIME):
        return Project(self.root).locks[variant]

    def add(self, *lines):
        with (self.root / "context.yaml").open("a") as context:
            context.writelines(f"  {line}\n" for line in lines)


def locking(pinwright, tmp_path, index):
    index.add("vllm", "1.0", "transformers>=5,<6", "torch", "nixl", "neon; platform_machine == 'aarch64'")
    index.add("torch", "2.0").add("nixl", "1.0.0").add("neon", "1")
    for version in ("4.9", "5.1", "5.2"):
        index.add("transformers", version)
    return Locking(pinwright, write_project(tmp_path / "project", CONTEXT, "FROM scratch\n"))
