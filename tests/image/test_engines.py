"""containers-storage and the Docker API, against podman with a store of its own."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest
from support.images import SITE, Hardlink, digest_of, dist_info, layer_tar, write_layout
from support.registry import wait_until_answering

from pinwright.common.errors import PinwrightError
from pinwright.image.export import ExportedImage
from pinwright.scan.load import scan_image

NAME = "localhost/sample:1"
LAYERS = [
    dist_info("a", "1"),
    {"blob": "Name: b\nVersion: 2\n", f"{SITE}/b-2.dist-info/METADATA": Hardlink("blob")},
]


def assert_is_the_sample(reference):
    inventory = scan_image(reference)
    assert [(package.name, package.version) for package in inventory.packages] == [("a", "1"), ("b", "2")]
    assert inventory.python.search_path == (f"/{SITE}",)
    assert inventory.image.platform == "linux/amd64"
    return inventory


@pytest.fixture(scope="module")
def store(program):
    with tempfile.TemporaryDirectory() as name:  # short, as a socket's path and podman's runroot must be
        folder = Path(name)
        location = f"[vfs@{folder}/root+{folder}/run]"
        layout = write_layout(folder / "image", LAYERS)
        copy = [
            program("skopeo"),
            "--insecure-policy",
            "copy",
            f"oci:{layout}",
            f"containers-storage:{location}{NAME}",
        ]
        if (result := subprocess.run(copy, capture_output=True, text=True)).returncode:
            pytest.skip(f"containers-storage does not work here: {result.stderr}")
        yield folder, location


@pytest.mark.parametrize("engine", ["buildah", "podman"])
def test_containers_storage(store, program, monkeypatch, engine):
    path = program(engine)
    monkeypatch.setattr(shutil, "which", {engine: path}.get)
    assert_is_the_sample(f"containers-storage:{store[1]}{NAME}")
    with pytest.raises(PinwrightError, match=f"{engine} failed.*absent"):
        scan_image(f"containers-storage:{store[1]}localhost/absent")


def test_after_a_small_change_buildah_hands_over_only_the_new_layer(store, program, monkeypatch, tmp_path):
    program("buildah")
    assert_is_the_sample(f"containers-storage:{store[1]}{NAME}")
    changed = f"containers-storage:{store[1]}localhost/sample:2"
    layout = write_layout(tmp_path / "changed", [*LAYERS, dist_info("c", "3")])
    subprocess.run([program("skopeo"), "--insecure-policy", "copy", f"oci:{layout}", changed], check=True)
    monkeypatch.setattr(ExportedImage, "read_layers", None)
    assert [package.name for package in scan_image(changed).packages] == ["a", "b", "c"]


def test_the_docker_api(store, program, monkeypatch):
    folder, _ = store
    socket, log = folder / "api.sock", folder / "log"
    flags = ["--storage-driver=vfs", f"--root={folder}/root", f"--runroot={folder}/run"]
    with log.open("w") as sink:
        server = subprocess.Popen(
            [program("podman"), *flags, "system", "service", "-t0", f"unix://{socket}"], stderr=sink
        )
    try:
        with httpx.Client(transport=httpx.HTTPTransport(uds=str(socket)), trust_env=False) as client:
            wait_until_answering(client, "http://podman/_ping", server, log)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{socket}")
        first = assert_is_the_sample(f"docker-daemon:{NAME}")
        monkeypatch.setattr(ExportedImage, "read_layers", None)  # the second scan needs no export
        assert scan_image(f"docker-daemon:{NAME}") == first
        with pytest.raises(PinwrightError, match="has no image"):
            scan_image("docker-daemon:localhost/absent")
    finally:
        server.kill()
        server.wait()


def test_no_daemon(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(PinwrightError, match="DOCKER_HOST"):
        scan_image("docker-daemon:x")


def test_an_export_without_the_promised_layer_is_refused():
    promised = digest_of(layer_tar(LAYERS[0]))

    def export():
        yield layer_tar({"1/layer.tar": layer_tar(LAYERS[1])})

    image = ExportedImage("x", promised, None, (promised,), export)
    with pytest.raises(PinwrightError, match=f"{promised} is missing"):
        list(image.read_layers([promised], list, lambda _: None))
