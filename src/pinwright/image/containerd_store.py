"""Single blobs from Docker's containerd store.

The API exports only whole images. But a push skips what the registry has, so the daemon is asked to push to
a receiver of ours that lacks only what is wanted.
"""

import secrets
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from pinwright.common.errors import PinwrightError
from pinwright.image import manifests
from pinwright.image.blob_cache import BlobCache
from pinwright.image.docker_api import docker_client, has_containerd_store, shares_our_network
from pinwright.image.documents import Config, Descriptor
from pinwright.image.export import ExportedImage
from pinwright.image.model import Advance, Consumer, Result, Store, StoredImage, counted, read_in_parallel
from pinwright.image.platforms import Platform
from pinwright.image.receiver import Receiver, receiving
from pinwright.image.streams import StreamError, inflated, verified

_PASSING = "pinwright-reading"


class DaemonImage(ExportedImage):
    """Falls back on an export where the daemon has the older store, or cannot reach our loopback."""

    @cached_property
    def _by_blobs(self) -> StoredImage | None:
        with docker_client() as client:
            # Taking our passing name off an image that has no other would delete it.
            is_named = bool(client.images.get(self.digest).tags)
            if not (is_named and has_containerd_store(client) and shares_our_network(client)):
                return None
        store = _PushedBlobs(self.digest)
        with suppress(PinwrightError):
            platform = Platform.parse(self.platform) if self.platform else None
            image = manifests.resolve(store, store.manifest_for(platform), self.name, None)
            if image.diff_ids == self.diff_ids:
                BlobCache().remember(self.digest, image.manifest, image.config.raw)
                return image
        return None

    @property
    def config(self) -> Config:
        if self._config is None:
            self._config = self._known_config()
        return super().config

    def _known_config(self) -> Config | None:
        known = BlobCache().config_of(self.digest)
        return known or (self._by_blobs.config if self._by_blobs else None)

    def stored(self) -> StoredImage:
        return self._by_blobs or super().stored()

    def read_layers(
        self, digests: Collection[str], consume: Consumer[Result], advance: Advance
    ) -> Iterator[tuple[str, Result]]:
        if not (image := self._by_blobs):
            return super().read_layers(digests, consume, advance)
        blobs = {
            diff_id: blob
            for diff_id, blob in zip(self.diff_ids, image.layers, strict=True)
            if diff_id in digests
        }

        def tar_chunks(layer: Descriptor) -> Iterator[bytes]:
            return verified(inflated(counted(image.store.chunks(blobs[layer.digest]), advance)), layer.digest)

        return read_in_parallel(
            [Descriptor(diff_id, blob.size) for diff_id, blob in blobs.items()], tar_chunks, consume
        )


class _PushedBlobs(Store):
    def __init__(self, image_id: str) -> None:
        self._image_id, self._cache = image_id, BlobCache()
        self._manifests: dict[str, bytes] = {}

    def manifest_for(self, platform: Platform | None) -> bytes:
        if known := self._cache.manifest_of(self._image_id):
            return known
        with self._pushing(None) as receiver:
            receiver.uploads.get()
        self._manifests = receiver.manifests
        top = b"".join(self.manifest_chunks(Descriptor(self._image_id, 0)))
        return manifests.platform_manifest(self, top, self._image_id, platform)

    def manifest_chunks(self, manifest: Descriptor) -> Iterator[bytes]:
        if manifest.digest not in self._manifests:
            raise StreamError("did not come from the Docker daemon")
        yield self._manifests[manifest.digest]

    def chunks(self, blob: Descriptor) -> Iterator[bytes]:
        if self._cache.folder.has(blob):
            yield from self._cache.chunks(blob)
            return
        with self._pushing(blob) as receiver:
            yield from receiver.wanted_chunks()

    @contextmanager
    def _pushing(self, wanted: Descriptor | None) -> Iterator[Receiver]:
        def push() -> None:
            with suppress(Exception), docker_client() as own:  # it ends in a refusal; what arrived counts
                list(own.api.push(repository, tag, stream=True, auth_config={}))
            receiver.uploads.put(None)

        with receiving(self._image_id, wanted) as receiver:
            repository, tag = f"{receiver.host}/{_PASSING}", secrets.token_hex(6)
            with _named(self._image_id, repository, tag):
                threading.Thread(target=push, daemon=True).start()
                yield receiver


@contextmanager
def _named(image_id: str, repository: str, tag: str) -> Iterator[None]:
    with docker_client() as client:
        client.api.tag(image_id, repository, tag)
    try:
        yield
    finally:
        with suppress(PinwrightError), docker_client() as client:
            # If the image lost its own name meanwhile, ours keeps it from being deleted.
            if any(_PASSING not in name for name in client.images.get(image_id).tags):
                client.api.remove_image(f"{repository}:{tag}", noprune=True)
