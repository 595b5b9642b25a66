"""NOTICES.txt: the licence texts of the audited packages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pinwright.compliance.standard_texts import standard_text
from pinwright.inventory.licenses import normalise
from pinwright.inventory.licenses.debian import COMMON_LICENSES, pointed_at
from pinwright.inventory.licenses.expressions import identifiers
from pinwright.inventory.licenses.names import edition
from pinwright.inventory.model import Inventory, Package
from pinwright.inventory.survey import LICENSE_FILE
from pinwright.reports.text import printable

NOTICES_FILE = "NOTICES.txt"
_RULE = "=" * 78
_NOT_A_LICENSE = re.compile(r"(?i)(?:notice|authors)[^/]*$")


@dataclass(frozen=True)
class Notices:
    text: str
    without_text: list[Package]


def notices(inventory: Inventory, packages: Iterable[Package], opening: str) -> Notices:
    """Each distinct text stands once, below the packages that it applies to."""
    carriers: dict[str, dict[str, None]] = defaultdict(dict)
    without_text = []
    for package in packages:
        texts = list(_texts(inventory, package))
        for source, text in texts:
            carriers[text.strip("\n")][f"{_title(package)}\n    {printable(source)}"] = None
        if not texts:
            without_text.append(package)
    sections = [
        f"Third-party notices\n\n{opening}\n"
        "Where a package names a licence and holds no text of it, the standard text stands in.",
        *("\n".join([_RULE, *titles, _RULE, "", text]) for text, titles in carriers.items()),
    ]
    if bare := dict.fromkeys(map(_title, without_text)):
        sections.append("\n".join([_RULE, "No licence text was found for these packages", _RULE, "", *bare]))
    return Notices("\n\n".join(sections) + "\n", without_text)


def _texts(inventory: Inventory, package: Package) -> Iterator[tuple[str, str]]:
    """Where each text comes from, and the text."""
    own = {path: text for path, text in inventory.license_texts.get(package, {}).items() if text.strip()}
    yield from sorted(own.items())
    if package.ecosystem == "deb":
        for name in pointed_at("\n".join(own.values())):
            yield from _common_license(inventory, name)
    if all(map(_NOT_A_LICENSE.search, own)):
        yield from _standard_texts(package.license)


def _common_license(inventory: Inventory, name: str) -> Iterator[tuple[str, str]]:
    path = f"{COMMON_LICENSES}/{name}"
    if text := inventory.files and inventory.files.text(path, LICENSE_FILE):
        yield path, text
    else:
        yield from _standard_texts(normalise(name))


def _standard_texts(expression: str | None) -> Iterator[tuple[str, str]]:
    for name in identifiers(expression):
        if text := standard_text(name):
            yield f"the standard text of {edition(name)}", text


def _title(package: Package) -> str:
    inside = f", in {package.owner}" if package.owner else ""
    return printable(
        f"{package.key} {package.version or '(no version)'}{inside}: {package.license or 'licence unknown'}"
    )
