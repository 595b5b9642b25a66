"""Whether the builds, the kernels and the toolchain suit the device."""

import pytest
from support.findings import findings_of, only
from support.images import Executable, dist_info, write_layout
from support.native import SITE, glibc, kernels, library, program, python
from support.projects import write_project

X86_ONLY = 'nvidia-cuda-runtime-cu12==12.8.90; platform_machine == "x86_64"'
TOOLCHAIN = {"usr/include/python3.11/Python.h": "", "usr/include/stdio.h": ""}


def wheel(name, version, files=None, **options):
    return dist_info(name, version, site=SITE, files=files, **options)


@pytest.fixture
def on_device(pinwright, tmp_path):
    """The severities and rules of the findings about the device."""

    def run(device, *layers, arch="amd64", keys=""):
        matrix = f"matrix: {{vllm: {{{device}: {{targets: [runtime], arch: [{arch}]}}}}}}"
        root = write_project(
            tmp_path / "p", f"schema: 1\n{matrix}\nshared: {{python_version: 3.11, {keys}}}\n"
        )
        image = write_layout(tmp_path / "image", layers, arch=arch)
        run.result = pinwright(
            "--root", root, "verify", f"vllm-runtime-{device}-{arch}", image, "--format", "json"
        )
        return [
            (each["severity"], each["rule"]) for each in findings_of(run.result) if "device" in each["rule"]
        ]

    return run


MISMATCH = [("error", "device-mismatch")]


@pytest.mark.parametrize(
    ("source", "fits", "other"),
    [
        ("__version__ = '2.9.0+cpu'\ncuda: Optional[str] = None\n", "cpu", "cuda12.9"),
        ("__version__ = '2.9.0'\ncuda = None\nhip = None\n", "cpu", "xpu"),
        (
            '__version__ = "2.9.0a0+145a3a7.nv25.10"\r\ncuda: Optional[str] = "13.0"\r\n',
            "cuda13.0",
            "cuda12.9",
        ),
        ("cuda = None\nhip = '7.0.51831'\n", "rocm7.0", "cpu"),
        ("cuda = None\nxpu = '20250101'\n", "xpu", "cpu"),
    ],
)
def test_version_py_says_what_torch_was_built_for(on_device, source, fits, other):
    torch = wheel("torch", "2.9.0", {"torch/version.py": source})
    assert on_device(fits, torch) == []
    assert on_device(other, torch) == MISMATCH


def test_a_requirement_for_another_machine_does_not_make_a_cuda_build(on_device):
    torch = wheel("torch", "2.9.0", requires=[X86_ONLY])
    assert on_device("cuda12.8", torch) == []
    assert on_device("cuda12.8", torch, arch="arm64") == MISMATCH
    assert on_device("cpu", torch, arch="arm64") == []


def test_an_earlier_cuda_is_a_warning_until_the_kernels_are_checked(on_device):
    assert on_device("cuda12.8", wheel("torch", "2.7.1+cu126")) == [("warning", "device-older-cuda")]
    assert on_device("cuda12.8", wheel("torch", "2.7.1+cu126"), keys="gpu_architectures: [sm_90]") == []
    assert on_device("cuda12.8", wheel("torch", "2.7.1+cu129")) == []


def test_companions_must_fit_too(on_device):
    vision = wheel("torchvision", "0.28.0", {"torchvision/version.py": "__version__ = '0.28.0+cu130'"})
    assert on_device("cuda12.9", vision) == MISMATCH
    assert on_device("cuda13.0", vision) == []
    assert on_device("cuda13.0", wheel("torchaudio", "2.9.0+cpu")) == [("warning", "device-mismatch")]
    assert on_device("cuda13.0", wheel("vllm", "0.32.0+cpu")) == MISMATCH
    assert on_device("cuda13.0", wheel("other", "1.0+custom")) == []


def test_an_unknown_device_is_not_checkable(on_device):
    assert on_device("gaudi3", wheel("torch", "2.9.0+cpu")) == [("note", "device-not-checkable")]
    assert on_device.result.exit_code == 0


def with_kernels(name, *code):
    return wheel(name, "1.0+cu130", {f"{name}/libk.so": library("libk.so", kernels(*code))})


@pytest.mark.parametrize(
    ("name", "code", "severity", "words"),
    [
        ("torch", ["sm_80", "sm_120"], None, ""),
        ("torch", ["sm_80", "sm_90"], "error", "torch has no kernels for sm_120"),
        ("vllm", ["sm_80a", "sm_120f"], "error", "vllm has no kernels for sm_89"),
        ("torch", ["sm_86", "compute_90"], "warning", "only PTX for sm_120"),
        ("flash", ["sm_90a"], "warning", "no kernels for sm_89, sm_120 in flash"),
        ("flash", ["compute_80"], None, ""),
        ("nvidia-cufft", ["sm_75"], None, ""),
    ],
)
def test_kernels_for_each_listed_gpu(verify_native, name, code, severity, words):
    result = verify_native(with_kernels(name, *code), keys="gpu_architectures: [SM_89, 12.0]")
    found = findings_of(result, rule="gpu-architecture")
    assert [(each["severity"], words in each["message"]) for each in found] == [(severity, True)] * bool(
        severity
    )


def test_gpus_that_cannot_be_checked(verify_native):
    assert findings_of(
        verify_native({"f": ""}, keys="gpu_architectures: [90]"), "note", "gpu-architecture-not-checkable"
    )
    for word in ("H100", "12"):
        result = verify_native({"f": ""}, keys=f"gpu_architectures: [{word}]")
        assert result.exit_code == 2
        assert f"{word} in gpu_architectures" in result.stderr


@pytest.mark.parametrize(
    ("without", "env", "words"),
    [
        ("usr/bin/gcc", [], "no C compiler (gcc or clang on PATH)"),
        ("", ["CC=/opt/cc"], "no C compiler (CC is /opt/cc)"),
        ("usr/include/stdio.h", [], "stdio.h"),
        ("usr/include/python3.11/Python.h", [], "no Python.h (at /usr/include/python3.11/Python.h)"),
    ],
)
def test_triton_needs_a_toolchain(verify_native, without, env, words):
    tools = TOOLCHAIN | {"usr/bin/gcc": program()}
    base = glibc() | python() | wheel("triton", "3.6.0")
    assert not findings_of(verify_native(base, tools), "warning")
    tools.pop(without, None)
    assert words in only(verify_native(base, tools, env=env), "warning", "toolchain-missing")


def test_intels_triton_needs_a_cxx_compiler(verify_native):
    base = glibc() | python() | wheel("triton-xpu", "3.6.0") | TOOLCHAIN | {"usr/bin/gcc": program()}
    assert "C++ compiler" in only(verify_native(base, device="xpu"), "warning", "toolchain-missing")
    assert not findings_of(
        verify_native(base, {"usr/bin/g++": Executable(b"#!/bin/sh")}, device="xpu"), "warning"
    )
