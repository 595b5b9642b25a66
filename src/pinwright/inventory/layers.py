"""Gets each layer's summary: from the cache, or by reading the layer."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from pinwright.image.documents import Descriptor
from pinwright.image.model import Advance, Image
from pinwright.inventory.cache import Cache
from pinwright.inventory.extractors import READERS
from pinwright.inventory.summary import Entry, Summariser, Wishes

Progress = Callable[[Sequence[Descriptor]], AbstractContextManager[Advance]]


def summarise_layers(image: Image, cache: Cache, progress: Progress) -> dict[str, list[Entry]]:
    summaries = {}
    for digest in set(image.layer_digests):
        if (rows := cache.load("layer", digest)) is not None:
            summaries[digest] = list(map(Entry._make, rows))
    summariser = Summariser(READERS)
    wishes: Wishes = {}
    # A layer is read twice only if a hard link gives a wanted name to bytes that went by under another.
    while unread := {layer.digest: layer for layer in image.layers if layer.digest not in summaries}:
        summarise = partial(summariser.summarise, wishes=wishes)
        unmet: dict[tuple[int, str], set[str]] = {}
        with progress(list(unread.values())) as advance:
            for digest, summary in image.read_layers(unread, summarise, advance):
                for file, readers in summary.wishes.items():
                    unmet.setdefault(file, set()).update(readers)
                if not summary.wishes:
                    summaries[digest] = summary.entries
                    cache.store("layer", digest, list(map(tuple, summary.entries)))
        wishes = unmet
    return summaries
