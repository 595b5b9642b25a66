import gzip
import json
import shutil
import subprocess
import tarfile

import pytest
from support import images
from support.images import Symlink, blob_path, digest_of, dist_info, layer_tar, read_document, write_layout

from pinwright.common.errors import PinwrightError
from pinwright.image import open_image
from pinwright.scan.load import scan_image

LAYERS = [dist_info("a", "1"), dist_info("b", "2")]


def found(reference, platform=None):
    return [f"{package.name} {package.version}" for package in scan_image(str(reference), platform).packages]


def archive(layout):
    return shutil.make_archive(str(layout), "tar", layout)


@pytest.mark.parametrize("compression", ["gzip", "zstd", None])
def test_layouts_and_their_archives(tmp_path, compression):
    layout = write_layout(tmp_path / "image", LAYERS, tag="v1", compression=compression)
    packed, zipped = archive(layout), shutil.make_archive(str(layout), "gztar", layout)
    for reference in (
        layout,
        f"oci:{layout}",
        f"oci:{layout}:v1",
        packed,
        f"oci-archive:{packed}:v1",
        zipped,
    ):
        assert found(reference) == ["a 1", "b 2"]


def test_an_archive_that_skopeo_saved(tmp_path, program):
    layout, saved = write_layout(tmp_path / "image", [*LAYERS, LAYERS[0]]), tmp_path / "saved.tar"
    copy = [program("skopeo"), "--insecure-policy", "copy", f"oci:{layout}", f"docker-archive:{saved}:x/y:1"]
    subprocess.run(copy, check=True, capture_output=True)
    zipped = tmp_path / "saved.tar.gz"
    zipped.write_bytes(gzip.compress(saved.read_bytes()))
    for reference in (zipped, saved, f"docker-archive:{saved}:x/y:1"):
        assert found(reference) == ["a 1", "b 2"]
    assert scan_image(str(saved)).image.name == "docker.io/x/y:1"


def old_docker_archive(path, stored):
    tars = [layer_tar(layer) for layer in LAYERS]
    config = json.dumps({"rootfs": {"diff_ids": [digest_of(tars[n]) for n in (0, 1, 0)]}}).encode()
    name = digest_of(config)[7:] + ".json"
    manifest = [{"Config": name, "RepoTags": None, "Layers": ["1/layer.tar", "2/layer.tar", "3/layer.tar"]}]
    files = {"1/layer.tar": tars[0], "2/layer.tar": stored(tars[1]), "3/layer.tar": Symlink("../1/layer.tar")}
    path.write_bytes(layer_tar({**files, name: config, "manifest.json": json.dumps(manifest)}))
    return path


@pytest.mark.parametrize("stored", [bytes, gzip.compress])
def test_an_old_docker_archive_with_a_repeated_layer(tmp_path, stored):
    assert found(old_docker_archive(tmp_path / "old.tar", stored)) == ["a 1", "b 2"]


def test_an_old_docker_archive_is_held_to_its_diff_ids(tmp_path):
    path = old_docker_archive(tmp_path / "old.tar", lambda tar: tar.replace(b"Version: 2\n", b"Version: 3\n"))
    with pytest.raises(PinwrightError, match=f"{digest_of(layer_tar(LAYERS[1]))} is corrupt"):
        found(path)


def test_a_tag_chooses_among_several_images(tmp_path):
    one, two = (images.write_image(tmp_path, [layer]) for layer in LAYERS)
    images.write_index(tmp_path, [images.tagged(one, "one"), images.tagged(two, "example.org/x:two")])
    assert found(f"oci:{tmp_path}:two") == found(f"oci:{tmp_path}:example.org/x:two") == ["b 2"]
    for reference in (tmp_path, f"oci:{tmp_path}:three"):
        with pytest.raises(PinwrightError, match=r"one, example\.org/x:two"):
            found(reference)


def test_platforms(tmp_path):
    layout = images.write_multi_platform_layout(tmp_path, {"s390x": LAYERS[:1], "ppc64le": LAYERS[1:]})
    assert found(layout, "linux/ppc64le") == found(layout, "PPC64LE") == ["b 2"]
    with pytest.raises(PinwrightError, match="linux/s390x, linux/ppc64le"):
        found(layout)
    with open_image(str(layout), "s390x") as image:
        assert image.digest == read_document(layout)["manifests"][0]["digest"]
        assert image.index_digest == json.loads((layout / "index.json").read_text())["manifests"][0]["digest"]


def test_a_single_image_of_another_platform_is_refused(tmp_path):
    with pytest.raises(PinwrightError, match=r"no linux/arm64 image\. It has linux/amd64"):
        found(write_layout(tmp_path, LAYERS), "linux/arm64/v8")


def attestation(layout):
    manifest = {
        "config": images.write_blob(layout, {"architecture": "unknown", "rootfs": {}}, "config"),
        "layers": [images.write_blob(layout, {"_type": "statement"}, "application/vnd.in-toto+json")],
    }
    return images.write_blob(layout, manifest, images.MANIFEST)


def test_attestations_are_no_platform_and_no_image(tmp_path):
    marked = {**attestation(tmp_path), "platform": {"os": "unknown", "architecture": "unknown"}}
    real = images.write_image(tmp_path, LAYERS, arch="s390x")
    assert found(images.write_index(tmp_path, [images.write_nested_index(tmp_path, [marked, real])])) == [
        "a 1",
        "b 2",
    ]
    with pytest.raises(PinwrightError, match="is an attestation"):
        found(images.write_index(tmp_path, [attestation(tmp_path)]))


def test_a_save_from_the_containerd_store_holds_one_platform(tmp_path):
    layout = images.write_multi_platform_layout(
        tmp_path / "i", {"amd64": [dist_info("c", "3")], "s390x": LAYERS}
    )
    absent, held = (read_document(layout, entry)["layers"] for entry in read_document(layout)["manifests"])
    blob_path(layout, absent[0]["digest"]).unlink()
    assert found(archive(layout)) == ["a 1", "b 2"]
    blob_path(layout, held[1]["digest"]).unlink()
    with pytest.raises(PinwrightError, match=f"{held[1]['digest']} is missing"):
        found(archive(layout))


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "longer": lambda path: path.write_bytes(path.read_bytes() + b"\0"),
    "last byte": lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"),
    "middle": lambda path: path.write_bytes(path.read_bytes()[:40] + b"????" + path.read_bytes()[44:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("blob", ["gzip", "zstd", None, "config", "manifest"])
def test_a_bad_blob_is_named_and_leaves_nothing(tmp_path, pinwright, damage, blob):
    is_layer = blob not in ("config", "manifest")
    layout = write_layout(tmp_path / "image", LAYERS[:1], compression=blob if is_layer else "gzip")
    manifest = read_document(layout)
    top = json.loads((layout / "index.json").read_text())["manifests"][0]
    digest = {"config": manifest["config"], "manifest": top}.get(blob, manifest["layers"][0])["digest"]
    DAMAGE[damage](blob_path(layout, digest))
    result = pinwright("sbom", layout, "-o", tmp_path / "sbom.json")
    assert result.exit_code == 2
    assert digest in result.stderr
    assert not (tmp_path / "sbom.json").exists()
    assert json.loads(pinwright("cache", "info", "--format", "json").stdout)["bytes"] == 0


def test_a_cut_archive_names_the_blob(tmp_path):
    layout = write_layout(tmp_path / "image", [{"big": bytes(100_000)}], compression=None)
    digest = read_document(layout)["layers"][0]["digest"]
    (tmp_path / "cut.tar").write_bytes(layer_tar({f"blobs/sha256/{digest[7:]}": bytes(100_000)})[:50_000])
    with pytest.raises(PinwrightError, match=f"cut short or corrupt at {digest}"):
        found(tmp_path / "cut.tar")


@pytest.mark.parametrize(
    "index",
    [
        "",
        "[]",
        "{}",
        '{"manifests": [1]}',
        '{"manifests": [{"digest": "sha256:../../x", "size": 1}]}',
        pytest.param("[" * 100_000, id="deep"),
        pytest.param(" " * 9_000_000, id="large"),
    ],
)
def test_a_malformed_index_is_named(tmp_path, index):
    (tmp_path / "index.json").write_text(index)
    with pytest.raises(PinwrightError, match=r"index\.json is (malformed|larger than the limit)"):
        found(tmp_path)


def test_a_bomb_is_refused_at_its_header(tmp_path):
    header = tarfile.TarInfo("zeros")
    header.size = 1 << 40
    with pytest.raises(PinwrightError, match="inflates past its limit"):
        found(write_layout(tmp_path, [header.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20)]))
