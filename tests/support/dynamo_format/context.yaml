# Made up for tests, in the format of Dynamo's container/context.yaml: no schema, matrix or components.

dynamo:
  cuda13.0:
    base_image: vendor.example/cuda
    base_image_tag: 13.0-devel
  frontend:
    nixl_ref: v1.5.0
  frontend_image: vendor.example/base/ubuntu:noble-1
  frontend_baseline_sbom: ubuntu@11111111
  planner_runtime_image: vendor.example/distroless/python
  planner_runtime_image_tag: 3.13-v1
  planner_baseline_sbom: python@22222222
  python_version: "3.12"
  nixl_ref: v1.3.2
  nixl_ucx_ref: v1.22.0

vllm:
  cuda13.0:
    base_image: vendor.example/cuda
    base_image_tag: 13.0-devel
    runtime_image: vendor.example/vllm
    runtime_image_tag: v0.33.0
    # The manifest's row is for an older tag.
    baseline_sbom: cuda@33333333
  variants:
    special:
      cuda13.0:
        runtime_image: vendor.example/vllm-special
  xpu:
    base_image: vendor.example/vllm-xpu
    base_image_tag: v0.32.0
    runtime_image: vendor.example/vllm-xpu
    runtime_image_tag: v0.32.0
    nixl_ucx_ref: v1.23.0-rc1
  cpu:
    base_image: ubuntu
    base_image_tag: 22.04
    runtime_image: vendor.example/vllm-cpu
    runtime_image_tag: v0.32.0
    # Captured for amd64 alone.
    baseline_sbom: vllm-cpu@44444444
  nixl_ref: v1.5.0
  enable_media_ffmpeg: "true"

sglang:
  cuda13.0:
    base_image: vendor.example/cuda
    base_image_tag: 13.0-devel
    runtime_image: vendor.example/sglang
    runtime_image_tag: v0.5.23-cu130-runtime
  cpu:
    base_image: ubuntu
    base_image_tag: "22.04"
    runtime_image: vendor.example/sglang
    runtime_image_tag: v0.5.23-xeon
  nixl_ref: v1.5.2

trtllm:
  cuda13.1:
    base_image: vendor.example/cuda
    base_image_tag: 13.1-devel
    runtime_image: vendor.example/trtllm
    runtime_image_tag: 1.4.0rc2

triton:
  cuda13.4:
    base_image: vendor.example/cuda
    base_image_tag: 13.1-devel
    runtime_image: vendor.example/triton
    runtime_image_tag: 26.09-py3
