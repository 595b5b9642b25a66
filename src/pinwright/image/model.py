"""What every source gives: an image whose layers can be streamed."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB
from pinwright.image import tar
from pinwright.image.documents import Config, Descriptor
from pinwright.image.streams import StreamError, inflated, read_ahead, require_size, verified

Result = TypeVar("Result")
Consumer = Callable[[Iterator[tar.Member]], Result]
Advance = Callable[[int], None]  # told of stored bytes as they are read

# A layer may inflate to this much plus so many times its stored size. Real ones stay under ten times.
FREE_INFLATION = 8192 * MIB
MAX_INFLATION_RATIO = 100
MAX_WORKERS = 8


class Blobs(Protocol):
    remote: bool

    def chunks(self, blob: Descriptor) -> Iterator[bytes]:
        """The stored bytes, not yet verified."""

    def stored_size(self, blob: Descriptor) -> int:
        """Raises StreamError for a blob that is known to be missing."""


class Image(ABC):
    name: str  # as the registry or archive calls it, else its digest; never a local path
    digest: str  # of the platform's manifest; the image ID where the source keeps no manifest
    index_digest: str  # of the top-level index, or `digest` where there is none
    platform: str | None
    layers: tuple[Descriptor, ...]  # lowest first
    diff_ids: tuple[str, ...]

    @property
    def layer_digests(self) -> tuple[str, ...]:
        return tuple(layer.digest for layer in self.layers)

    @property
    @abstractmethod
    def config(self) -> Config: ...

    @abstractmethod
    def require_layers(self) -> None:
        """Refuses an image whose layers are visibly missing or cut, without reading them."""

    @abstractmethod
    def read_layers(
        self, digests: Collection[str], consume: Consumer[Result], advance: Advance
    ) -> Iterator[tuple[str, Result]]:
        """Yields each layer's result once its digest is verified. `consume` must take every member."""


@contextmanager
def blaming_layer(digest: str) -> Iterator[None]:
    try:
        yield
    except StreamError as error:
        remedy = "" if "limit" in error.message else " Pull, save or build the image again."
        raise PinwrightError(f"layer {digest} {error.message}.{remedy}") from error


def layer_members(tar_chunks: Iterable[bytes], stored_size: int) -> Iterator[tar.Member]:
    return tar.members(tar_chunks, FREE_INFLATION + MAX_INFLATION_RATIO * stored_size)


class StoredImage(Image):
    """An image whose layers can be opened in any order, and so are read in parallel."""

    def __init__(
        self,
        name: str | None,
        digest: str,
        index_digest: str,
        config: Config,
        layers: tuple[Descriptor, ...],
        blobs: Blobs,
        digests_cover_tar: bool = False,
    ) -> None:
        self.name, self.digest, self.index_digest = name or digest, digest, index_digest
        self.platform = str(config.platform) if config.platform else None
        self.layers, self.diff_ids = layers, config.diff_ids
        self._config, self._blobs, self._digests_cover_tar = config, blobs, digests_cover_tar

    @property
    def config(self) -> Config:
        return self._config

    def require_layers(self) -> None:
        for layer in self.layers:
            with blaming_layer(layer.digest):
                require_size(self._blobs.stored_size(layer), layer.size)

    def read_layers(
        self, digests: Collection[str], consume: Consumer[Result], advance: Advance
    ) -> Iterator[tuple[str, Result]]:
        from concurrent.futures import ThreadPoolExecutor, as_completed

        stop = threading.Event()

        def watched(chunks: Iterable[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                if stop.is_set():
                    raise InterruptedError
                yield chunk

        def counted(layer: Descriptor) -> Iterator[bytes]:
            for chunk in self._blobs.chunks(layer):
                advance(len(chunk))
                yield chunk

        def read(layer: Descriptor) -> tuple[str, Result]:
            with blaming_layer(layer.digest):
                if self._digests_cover_tar:
                    chunks = verified(inflated(counted(layer)), layer.digest)
                else:
                    stored = verified(counted(layer), layer.digest, layer.size)
                    # The largest layer ends last and alone, so a second core should share its work.
                    shared = spare_core or self._blobs.remote or (cores > 1 and layer is largest_first[0])
                    chunks = inflated(read_ahead(stored) if shared else stored)
                return layer.digest, consume(layer_members(watched(chunks), layer.size))

        wanted = {layer.digest: layer for layer in self.layers if layer.digest in digests}
        largest_first = sorted(wanted.values(), key=lambda layer: -layer.size)
        cores = os.cpu_count() or 1
        spare_core = cores > min(len(wanted), 2)  # two or three layers are most of an image
        # Hashing and inflating release the interpreter lock. One more thread fills the waits for it.
        pool = ThreadPoolExecutor(min(cores + 1, MAX_WORKERS))
        try:
            for done in as_completed([pool.submit(read, layer) for layer in largest_first]):
                yield done.result()
        finally:
            stop.set()
            pool.shutdown(wait=not self._blobs.remote, cancel_futures=True)
