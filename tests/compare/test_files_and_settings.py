import json

import pytest
from support import native
from support.images import PATH, SITE, dist_info, read_document, write_layout

BASE = dist_info("a", "1", files={"a/x.py": "1", "a/big": bytes(2 << 20)})


@pytest.fixture
def compare(pinwright, tmp_path):
    def run(layer, *flags, old=(), **settings):
        before = write_layout(tmp_path / "old", [BASE], env=[PATH, *old])
        run.new = write_layout(tmp_path / "new", [BASE, layer], **settings)
        return json.loads(pinwright("compare", before, run.new, *flags, "--format", "json").stdout)

    return run


def test_files_that_changed_under_one_version(compare):
    document = compare({f"{SITE}/a/x.py": "2"})
    assert document["files"] == [{"ecosystem": "pypi", "name": "a", "version": "1", "paths": ["a/x.py"]}]
    assert document["pull"] == {"layers": 1, "bytes": read_document(compare.new)["layers"][1]["size"]}
    assert compare({f"{SITE}/a/x.py": "1"})["files"] == []


def test_a_large_file_of_the_same_size_is_owned_up_to_or_hashed(compare):
    layer = {f"{SITE}/a/big": b"1" * (2 << 20)}
    assert "--deep" in compare(layer)["unchecked"][0]
    assert compare(layer, "--deep")["files"][0]["paths"] == ["a/big"]


def test_settings_are_compared_and_secrets_are_not_shown(compare):
    command = ["serve", "--api-key", "hunter2", "--max-tokens", "5"]
    document = compare(
        {}, old=["V1=0", "HF_TOKEN=hunter1"], env=[PATH, "V1=1", "HF_TOKEN=hunter2"], user="7", Cmd=command
    )
    assert {each["name"]: (each["old"], each["new"]) for each in document["settings"]} == {
        "user": ("root", "7"),
        "cmd": ("", "serve --api-key '***' --max-tokens 5"),
        "env V1": ("0", "1"),
        "env HF_TOKEN": ("***", "***"),
    }


def test_lost_gpu_architectures(pinwright, tmp_path):
    def image(name, *architectures):
        kernels = {"k/kernels.so": native.compiled(native.kernels(*architectures), "-shared")}
        return write_layout(tmp_path / name, [dist_info("k", name, files=kernels)])

    result = pinwright(
        "compare", image("1", "sm_80", "sm_90", "sm_120"), image("2", "sm_90a"), "--format", "json"
    )
    lost = json.loads(result.stdout)["lost_gpu_architectures"]
    assert lost == [{"package": "pypi:k", "architectures": ["sm_80", "sm_120"]}]
