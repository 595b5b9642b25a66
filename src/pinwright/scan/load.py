"""Scans an image, or loads the SBOM that stands for one."""

import codecs
import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pinwright import sbom
from pinwright.common.progress import meter, say
from pinwright.image import Image, open_image
from pinwright.image.documents import Descriptor
from pinwright.image.model import Advance
from pinwright.image.platforms import Platform
from pinwright.inventory.cache import Cache
from pinwright.inventory.model import Gap, Inventory
from pinwright.scan.report import gap_warnings, reading_line


def scan_image(reference: str, platform: str | None = None) -> Inventory:
    with open_image(reference, platform) as image, _scanning() as cache:
        image.require_layers()
        inventory = _scan(image, cache)
    _warn_of(inventory.gaps)
    return inventory


def load_inventory(image_or_sbom: str, platform: str | None = None) -> Inventory:
    if not _is_document(image_or_sbom):
        return scan_image(image_or_sbom, platform)
    inventory = sbom.read_sbom(Path(image_or_sbom))
    if platform:
        Platform.parse(platform).require_of(inventory.image.platform, image_or_sbom)
    _warn_of(inventory.gaps)
    return inventory


def image_sbom(reference: str, platform: str | None = None) -> str:
    """The finished text is cached too: once the layers are known, writing it is most of the work."""
    from importlib.metadata import version

    with open_image(reference, platform) as image, _scanning() as cache:
        image.require_layers()
        key = f"{version('pinwright')} {image.name} {image.digest} {image.layers}"
        if (result := cache.load("sbom", key)) is None:
            inventory = _scan(image, cache)
            result = (
                sbom.write_sbom(inventory),
                [(gap.ecosystem, gap.path, gap.reason) for gap in inventory.gaps],
            )
            cache.store("sbom", key, result)
    text, gaps = result
    _warn_of([Gap(*gap) for gap in gaps])
    return str(text)


def _is_document(name: str) -> bool:
    """Whether it is a file or a pipe of text, rather than an image."""
    if not os.path.exists(name) or (path := Path(name)).is_dir():  # noqa: PTH110  (Path.exists can raise)
        return False
    if not path.is_file():
        return True
    with path.open("rb") as stream:
        head = stream.read(512)
    return b"\0" not in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _scan(image: Image, cache: Cache) -> Inventory:
    from pinwright.inventory.layers import summarise_layers
    from pinwright.inventory.merge import assemble
    from pinwright.inventory.settings import Settings

    @contextmanager
    def progress(layers: Sequence[Descriptor]) -> Iterator[Advance]:
        size = sum(layer.size for layer in layers)
        say(reading_line(len(layers), len(set(image.layer_digests)), size))
        with meter(size) as advance:
            yield advance

    summaries = summarise_layers(image, cache, progress)
    # An engine gives the configuration only with a whole export, so it is worth keeping.
    if (settings := cache.load("settings", image.digest)) is None:
        settings = tuple(Settings.of(image.config))
        cache.store("settings", image.digest, settings)
    return assemble(image, Settings(*settings), summaries)


@contextmanager
def _scanning() -> Iterator[Cache]:
    """Also pauses the cycle collector: a scan makes few cycles, and half a million objects to walk."""
    cache, collecting = Cache(), gc.isenabled()
    gc.disable()
    try:
        yield cache
    finally:
        if collecting:
            gc.enable()
    if cache.write_error:
        say(f"warning: the scan was not cached. {cache.write_error} Set PINWRIGHT_CACHE_DIR.")


def _warn_of(gaps: Sequence[Gap]) -> None:
    for line in gap_warnings(gaps):
        say(line)
