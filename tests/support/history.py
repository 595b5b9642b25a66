"""Real git repositories, and a small project to put in them."""

import json
import subprocess

from support.projects import write_project

CONTEXT = """\
schema: 1
matrix:
  vllm:
    cuda13.0: {targets: [runtime, base], arch: [amd64, arm64], efa: [runtime]}
    xpu: {targets: [runtime, base], arch: [amd64]}
    cpu: {targets: [runtime], arch: [amd64]}
components:
  vllm: {key: vllm_ref, packages: ["pypi:vllm"]}
  nixl: {key: nixl_ref, packages: ["pypi:nixl"]}
  ucx: {key: nixl_ucx_ref, repo_key: ucx_repo, packages: ["native:ucx"]}
shared:
  python_version: 3.12
  nixl_ucx_ref: v1.22.0 # the default
  base_image: debian
  base_image_tag: bookworm
  unused: a
vllm:
  vllm_ref: v0.32.0
  nixl_ref: 1.4.1
  runtime_image: vendor/cuda
  runtime_image_tag: v0.32.0-cu130
  xpu:
    runtime_image: vendor/xpu
    runtime_image_tag: v0.32.0
    base_image: vendor/xpu
    base_image_tag: v0.32.0
  base:
    runtime_image: null
    vllm_ref: null
    nixl_ref: null
"""
TEMPLATE = """\
{% for image in pinwright.images %}
FROM {{ image }} AS {{ image.prefix }}
{% endfor %}
LABEL id={{ pinwright.id }}
{% include "devices/" ~ device_kind ~ ".j2" ignore missing %}
{% if pinwright.lock %}
COPY {{ pinwright.lock }} /lock.txt
{% endif %}
{% for name, pin in pins.items() %}
RUN install {{ name }} {{ pin | quote }}
{% endfor %}
"""
XPU = ["vllm-runtime-xpu-amd64", "vllm-base-xpu-amd64"]
CPU = ["vllm-runtime-cpu-amd64"]


def small_project(folder, context=CONTEXT):
    files = {"templates/devices/xpu.j2": "COPY container/xpu/ /opt/\n", "container/xpu/setup.sh": "true\n"}
    return write_project(folder, context, TEMPLATE, files)


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    command = ["git", *settings, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder):
    """Commits everything, in a new repository where there is none."""
    if not (folder / ".git").exists():
        git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=step")
    return git(folder, "rev-parse", "HEAD")


def report_of(result, status=0):
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def changed_ids(result, status=0):
    return [change["id"] for change in report_of(result, status)["changed"]]
