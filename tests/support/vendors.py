"""A project whose two variants extend vendors' images in a loopback registry."""

import json
import uuid
from dataclasses import replace

from support.images import debian, dist_info, write_multi_platform_layout
from support.projects import write_project

from pinwright.sbom import read_sbom, write_sbom

CONTEXT = """
    schema: 1
    matrix:
      vllm:
        xpu: {targets: [runtime], arch: [amd64]}
        cpu: {targets: [runtime], arch: [amd64, arm64]}
    components:
      vllm: {key: vllm_ref, packages: ["pypi:vllm"]}
      transformers: {key: transformers_version, packages: ["pypi:transformers"]}
    vllm:
      vllm_ref: v1.0.0
      transformers_version: 5.0.0
      xpu:
        runtime_image: PREFIX/xpu
        runtime_image_tag: v1.0.0
      cpu:
        runtime_image: PREFIX/cpu
        runtime_image_tag: v1.0.0
"""
POLICY = '[licenses]\nallow = ["MIT"]\ndeny = ["GPL-3.0-only"]\n'
BASE = debian({"bash": "5.2"}, licenses={"bash": "GPL-3"})
XPU, CPU = "vllm-runtime-xpu-amd64", "vllm-runtime-cpu-amd64"


def serving(version="1.0.0", **more):
    """A vendor's layer. `more` gives further packages their licence."""
    layer = dist_info("vllm", version, requires=["transformers>=4"]) | dist_info("transformers", "4.0.0")
    for name, license in more.items():
        layer |= dist_info(name, "1.0", license=license)
    return layer


class Vendors:
    """Each instance has repositories of its own, so that tests can share a registry."""

    def __init__(self, registry, folder):
        self._registry, self._folder, self._space = registry, folder, uuid.uuid4().hex[:8]
        self.prefix = f"{registry.host}/{self._space}"
        files = {"compliance/policy/licenses.toml": POLICY}
        self.root = write_project(folder / "project", CONTEXT.replace("PREFIX", self.prefix), files=files)
        self.corpus = self.root / "compliance/base_sboms"
        self.base = self.publish("base:12", BASE)
        self.xpu = self.publish("xpu:v1.0.0", BASE, serving())
        self.cpu = self.publish("cpu:v1.0.0", BASE, serving(numa="MIT"))

    def publish(self, name, *layers):
        layout = self._folder / uuid.uuid4().hex
        write_multi_platform_layout(layout, {"amd64": layers, "arm64": layers})
        return self._registry.push(layout, f"{self._space}/{name}")

    def rows(self):
        return json.loads((self.corpus / "manifest.json").read_text())["entries"]

    def snapshot(self):
        files = (path for path in self.root.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {str(path.relative_to(self.root)): path.read_bytes() for path in files}


def as_first_release_stored(path):
    """Rewrites a baseline without its layers' diff ids, and without its native libraries."""
    stored = read_sbom(path)
    layers = tuple(replace(layer, diff_id=None) for layer in stored.image.layers)
    packages = tuple(package for package in stored.packages if package.ecosystem != "native")
    path.write_text(
        write_sbom(replace(stored, image=replace(stored.image, layers=layers), packages=packages))
    )


def rules(result, severity=None):
    """Of a command's JSON findings."""
    findings = json.loads(result.stdout)["findings"]
    return [finding["rule"] for finding in findings if severity in (None, finding["severity"])]
