"""Verifying hand-made images against a small project."""

import uuid

import pytest
from support.images import write_layout
from support.projects import write_project

CONTEXT = """\
schema: 1
matrix:
  vllm:
    cuda13.0: {targets: [runtime], arch: [amd64]}
    xpu: {targets: [runtime], arch: [amd64]}
components:
  vllm: {key: vllm_ref, packages: ["pypi:vllm"]}
  transformers: {key: transformers_version, packages: ["pypi:transformers"]}
  torch: {key: torch_version, packages: ["pypi:torch"]}
  nixl: {key: nixl_ref, packages: ["pypi:nixl", "pypi:nixl-cu12", "pypi:nixl-cu13"]}
  ucx: {key: nixl_ucx_ref, packages: ["native:ucx"]}
shared: {python_version: 3.11}
"""


@pytest.fixture
def project_with(tmp_path):
    """A project whose vllm section is the inside of a flow mapping."""
    return lambda keys, files=None: write_project(tmp_path / "p", f"{CONTEXT}vllm: {{{keys}}}\n", files=files)


@pytest.fixture
def verify(pinwright, tmp_path, project_with):
    """Verifies an image of these layers. `base_layers` marks the first of them as the vendor's."""

    def run(keys, *layers, device="cuda13.0", base_layers=None, files=None, **options):
        if base_layers is not None:
            options["history"] = [{"created_by": "RUN"} for _ in layers]
            mark = {"created_by": "LABEL io.pinwright.base=true", "empty_layer": True}
            options["history"].insert(base_layers, mark)
        run.image = write_layout(tmp_path / uuid.uuid4().hex, layers, **options)
        variant = f"vllm-runtime-{device}-amd64"
        return pinwright(
            "--root", project_with(keys, files), "verify", variant, run.image, "--format", "json"
        )

    return run
