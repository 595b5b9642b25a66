"""The cache's `blobs` folder: what came out of an engine, and notes on where blobs are. Any file may go."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pinwright.common.cache_root import cache_root
from pinwright.common.errors import PinwrightError
from pinwright.common.files import write_atomic
from pinwright.image.archive import whole_file
from pinwright.image.blob_folder import BlobFolder
from pinwright.image.documents import Descriptor
from pinwright.image.model import Store
from pinwright.image.streams import StreamError


class BlobCache(Store):
    def __init__(self) -> None:
        self.root = cache_root() / "blobs"
        self.folder = BlobFolder(self.root)

    def file(self, blob: Descriptor) -> Path:
        if not self.folder.has(blob):
            raise StreamError(f"is missing from {self.root}")
        self.folder.touch(blob.digest)
        return self.folder.path(blob.digest)

    def stored_size(self, blob: Descriptor) -> int:
        return self.file(blob).stat().st_size

    def chunks(self, blob: Descriptor) -> Iterator[bytes]:
        return whole_file(self.file(blob)).chunks()

    def recall(self, kind: str, digest: str) -> Any:
        """None where there is no such note."""
        try:
            return json.loads(self._note(kind, digest).read_bytes())
        except (OSError, ValueError):
            return None

    def note(self, kind: str, digest: str, value: Any) -> None:
        with suppress(PinwrightError):  # a cache that cannot be written costs only time
            write_atomic(self._note(kind, digest), json.dumps(value))

    def _note(self, kind: str, digest: str) -> Path:
        return self.root / kind / digest.partition(":")[2]
