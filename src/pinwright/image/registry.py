"""Images in a registry, by the OCI distribution spec."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import httpx

from pinwright.common.errors import PinwrightError
from pinwright.image import manifests
from pinwright.image.documents import INDEX_TYPES, MANIFEST_TYPES, Descriptor, collect, reading
from pinwright.image.model import Image
from pinwright.image.platforms import Platform
from pinwright.image.reference import RegistryReference, parse_registry_reference
from pinwright.image.session import MAX_ATTEMPTS, Session, pause
from pinwright.image.streams import Cursor, StreamError, verified

MAX_TAG_PAGES = 1000
_ACCEPT = {"Accept": ", ".join((*INDEX_TYPES, *MANIFEST_TYPES))}


class Repository:
    remote = True

    def __init__(self, reference: RegistryReference) -> None:
        self._reference = reference
        self._session = Session(reference)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def manifest(self, tag_or_digest: str) -> bytes:
        with self._session.get(
            f"manifests/{tag_or_digest}", f"manifest {tag_or_digest}", _ACCEPT
        ) as response:
            return self._session.body(response)

    def manifest_chunks(self, manifest: Descriptor) -> Iterator[bytes]:
        yield self.manifest(manifest.digest)

    def stored_size(self, blob: Descriptor) -> int:
        """Taken on trust: asking would cost a request for each cached layer."""
        return blob.size

    def chunks(self, blob: Descriptor) -> Iterator[bytes]:
        """Resumes a broken download. Only attempts that bring no new byte count toward the limit."""
        done = failures = 0
        while True:
            before, cause = done, "the connection closed"
            headers = {"Range": f"bytes={done}-"} if done else {}
            try:
                with self._session.get(f"blobs/{blob.digest}", f"blob {blob.digest}", headers) as response:
                    body = Cursor(response.iter_raw())
                    if response.status_code != httpx.codes.PARTIAL_CONTENT:  # Range is optional
                        body.skip_to(done)
                    for chunk in body.rest():
                        done += len(chunk)
                        yield chunk
                return
            except httpx.TransportError as error:
                cause = str(error) or cause
            if done >= blob.size:
                return
            failures = failures + 1 if done == before else 0
            if failures == MAX_ATTEMPTS:
                raise StreamError(
                    f"is cut short: the download stopped at {done} of {blob.size} bytes ({cause})"
                )
            pause(failures)

    def tags(self) -> list[str]:
        tags: list[str] = []
        page = "tags/list?n=1000"
        for _ in range(MAX_TAG_PAGES):
            with (
                self._session.get(page, "its tags") as response,
                reading(f"the tag list of {self._reference}"),
            ):
                tags += map(str, json.loads(self._session.body(response))["tags"] or ())
                if "next" not in response.links:
                    return tags
                # Only the query is followed, so that credentials stay with this registry.
                page = "tags/list?" + response.links["next"]["url"].partition("?")[2]
        raise PinwrightError(f"{self._reference} has more than the limit of {MAX_TAG_PAGES} pages of tags.")


@contextmanager
def open_source(location: str, platform: Platform | None) -> Iterator[Image]:
    reference = parse_registry_reference(location)
    with Repository(reference) as repository:
        with reading(f"the manifest of {reference}"):
            top = repository.manifest(reference.digest or reference.tag or "latest")
            if reference.digest:
                top = collect(verified([top], reference.digest))
        yield manifests.resolve(repository, top, str(reference), platform)
