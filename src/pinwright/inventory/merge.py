"""Merges an image's layer summaries, and runs the extractors over the result."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

from pinwright.image.model import Image
from pinwright.inventory.extractors import EXTRACTORS, interpreter, python
from pinwright.inventory.model import ImageInfo, Inventory, Layer, Package, Presence
from pinwright.inventory.overlay import Overlay
from pinwright.inventory.settings import Settings
from pinwright.inventory.summary import Entry
from pinwright.inventory.survey import Survey


def assemble(image: Image, settings: Settings, summaries: Mapping[str, Sequence[Entry]]) -> Inventory:
    files = Overlay()
    in_base: list[Package] = []
    for count, layer in enumerate(image.layers):
        if count == settings.base_layers:
            in_base = _installed_distributions(Survey(files, settings))
        files.apply(summaries[layer.digest], layer.digest)
    survey = Survey(files, settings)
    for extract in EXTRACTORS:
        extract(survey)
    remaining = {(package.key, package.version, package.environment) for package in survey.packages}
    displaced = [old for old in in_base if (old.key, old.version, old.environment) not in remaining]
    layers = tuple(Layer(layer.digest, layer.size) for layer in image.layers)
    return Inventory(
        ImageInfo(
            image.name,
            image.digest,
            image.platform,
            layers,
            settings.base_layers,
            survey.os,
            settings.created,
            settings.variant,
        ),
        _in_order(survey.packages),
        survey.python,
        gaps=tuple(sorted(set(survey.gaps), key=astuple)),
        clashes=tuple(survey.clashes),
        displaced=_in_order(displaced),
        files=files,
        license_texts=survey.license_texts,
    )


def _in_order(packages: Sequence[Package]) -> tuple[Package, ...]:
    return tuple(sorted(dict.fromkeys(packages), key=lambda package: package.order))


def _installed_distributions(survey: Survey) -> list[Package]:
    interpreter.select(survey)
    return [
        found.package
        for found in python.distributions(survey)
        if found.package.presence is Presence.INSTALLED
    ]
