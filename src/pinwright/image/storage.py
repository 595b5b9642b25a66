"""Images in containers-storage, through buildah or podman, which alone can read a rootless store."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pinwright.common.errors import PinwrightError
from pinwright.image.documents import Config, checked_digest, collect, reading
from pinwright.image.export import ExportedImage, from_inspection
from pinwright.image.local import open_source as open_layout
from pinwright.image.model import Advance, Consumer, Image, Result
from pinwright.image.platforms import Platform
from pinwright.image.streams import CHUNK

# skopeo's [DRIVER@ROOT+RUNROOT]NAME
_LOCATION = re.compile(r"(?:\[(?:([^@\]]+)@)?([^+:\]]+)(?:\+([^:\]]+))?(?::([^\]]+))?\])?(.*)", re.DOTALL)
_LOGIN_VARIABLES = ("DOCKER_CONFIG", "REGISTRY_AUTH_FILE")
_STORE_FLAGS = ("--storage-driver", "--root", "--runroot", "--storage-opt")


@contextmanager
def open_source(location: str, platform: Platform | None) -> Iterator[Image]:
    *store, name = _LOCATION.findall(location)[0]
    flags = [f"{flag}={value}" for flag, value in zip(_STORE_FLAGS, store, strict=True) if value]
    if shutil.which("buildah"):
        yield _through_buildah(["buildah", *flags], name)
    elif shutil.which("podman"):
        yield _through_podman(["podman", *flags], name)
    else:
        raise PinwrightError("containers-storage is read through buildah or podman. Install one of them.")


def _through_buildah(buildah: list[str], name: str) -> Image:
    with reading(f"buildah's description of {name}"):
        details = json.loads(collect(_output([*buildah, "inspect", "--type=image", "--", name])))
        config = Config.parse(details["Config"].encode())
        image_id = details["FromImageID"]
        digest = checked_digest(f"sha256:{image_id}")
    return _BuildahImage(
        name, digest, config, [*buildah, "push", "--quiet", "--disable-compression", image_id]
    )


class _BuildahImage(ExportedImage):
    def __init__(self, name: str, digest: str, config: Config, push: list[str]) -> None:
        platform = str(config.platform) if config.platform else None
        export = partial(_output, [*push, "docker-archive:/dev/stdout"])
        super().__init__(name, digest, platform, config.diff_ids, export, config)
        self._push = push

    def read_layers(
        self, digests: Collection[str], consume: Consumer[Result], advance: Advance
    ) -> Iterator[tuple[str, Result]]:
        """After a small change, exporting every layer would be nearly all of the scan.

        buildah leaves out the blobs that a layout has, so empty files stand in for the known ones.
        """
        if not digests or len(digests) > len(self.diff_ids) / 2:
            yield from super().read_layers(digests, consume, advance)
            return
        with tempfile.TemporaryDirectory(prefix="pinwright-layers-") as layout:
            (blobs := Path(layout, "blobs/sha256")).mkdir(parents=True)
            for known in set(self.diff_ids) - set(digests):
                (blobs / known.partition(":")[2]).touch()
            collect(_output([*self._push, f"oci:{layout}"]))
            with open_layout(layout, None) as image:
                wanted = {
                    layer.digest: diff_id
                    for layer, diff_id in zip(image.layers, self.diff_ids, strict=True)
                    if diff_id in digests
                }
                for digest, result in image.read_layers(wanted, consume, advance):
                    yield wanted[digest], result


def _through_podman(podman: list[str], name: str) -> Image:
    with reading(f"podman's description of {name}"):
        details = json.loads(collect(_output([*podman, "image", "inspect", "--", name])))[0]
    return from_inspection(name, details, lambda image_id: _output([*podman, "save", "--quiet", image_id]))


def _output(command: list[str]) -> Generator[bytes, None, None]:
    # A local export needs no login, and buildah stops if one of these names a file that is not there.
    env = {name: value for name, value in os.environ.items() if name not in _LOGIN_VARIABLES}
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints, env=env
        ) as process,
    ):
        try:
            while process.stdout and (chunk := process.stdout.read(CHUNK)):
                yield chunk
        except BaseException:
            process.terminate()
            raise
        if process.wait():
            complaints.seek(0)
            raise PinwrightError(
                f"{command[0]} failed: {complaints.read().decode(errors='replace').strip()[-500:]}"
            )
