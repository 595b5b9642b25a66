"""Reads OpenVEX, and finds the statement that speaks of a match."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from packageurl import PackageURL

from pinwright.common.ecosystems import ecosystem_named, package_key
from pinwright.common.errors import PinwrightError, did_you_mean
from pinwright.image import ImageName
from pinwright.inventory.components import objects_at, text_at
from pinwright.inventory.model import ImageInfo, Inventory, Package
from pinwright.inventory.purls import image_purl, parse_purl, qualifiers_of
from pinwright.sbom.reader import read_json
from pinwright.vulns.model import Match, Status

JUSTIFICATIONS = (
    "component_not_present",
    "vulnerable_code_not_present",
    "vulnerable_code_not_in_execute_path",
    "vulnerable_code_cannot_be_controlled_by_adversary",
    "inline_mitigations_already_exist",
)
Json = dict[str, Any]


@dataclass(frozen=True)
class Product:
    identifiers: tuple[str, ...]  # purls, an image's name, or a digest
    parts: tuple[str, ...]  # purls of its subcomponents; none means all of it


@dataclass(frozen=True)
class Statement:
    names: tuple[str, ...]
    products: tuple[Product, ...]
    status: Status
    justification: str | None
    words: str | None
    made: datetime
    file: Path


def read_vex(path: Path) -> list[Statement]:
    document = read_json(path, "Give an OpenVEX document.")
    if not isinstance(document, dict) or "openvex.dev" not in str(document.get("@context")):
        raise PinwrightError('is not OpenVEX: its "@context" should be https://openvex.dev/ns/v0.2.0.', path)
    statements: list[Statement] = []
    try:
        for entry in objects_at(document, "statements"):
            statements.append(_statement(entry, document, path))
    except (TypeError, ValueError) as error:
        raise PinwrightError(f"statement {len(statements) + 1} is not valid: {error}.", path) from error
    return statements


def _statement(entry: Json, document: Json, path: Path) -> Statement:
    status = _label(entry, "status", list(Status))
    justification = _label(entry, "justification", JUSTIFICATIONS)
    texts = (text_at(entry, key) for key in ("impact_statement", "action_statement", "status_notes"))
    words = next(filter(None, texts), None)
    if not status:
        raise ValueError("it has no status")
    if status == Status.NOT_AFFECTED and not (justification or text_at(entry, "impact_statement")):
        raise ValueError("not_affected needs a justification or an impact_statement")
    # Before version 0.2, subcomponents stood beside the products, and everything was a plain string.
    shared = _components(entry, "subcomponents")
    products = tuple(
        Product(_identifiers(product), _identifiers(*_components(product, "subcomponents"), *shared))
        for product in _components(entry, "products")
    )
    if not products:
        raise ValueError("it names no product")
    times = (text_at(entry, "last_updated"), text_at(entry, "timestamp"), text_at(document, "timestamp"))
    made = datetime.fromisoformat(next(filter(None, times), "1970-01-01"))
    made = made.replace(tzinfo=made.tzinfo or UTC)
    return Statement(_names(entry), products, Status(status), justification, words, made, path)


def _label(entry: Json, key: str, known: Sequence[str]) -> str | None:
    if (label := (text_at(entry, key) or "").lower()) and label not in known:
        hint = did_you_mean(label, known).rstrip("?") or f" It may be {', '.join(known)}"
        raise ValueError(f"{label} is no {key}.{hint}")
    return label or None


def _names(entry: Json) -> tuple[str, ...]:
    named = entry.get("vulnerability")
    named = named if isinstance(named, dict) else {"name": named}
    names = [text_at(named, "name"), *(text_at(alias, "@id") for alias in _components(named, "aliases"))]
    if not names[0]:
        raise ValueError("it names no vulnerability")
    return tuple(name.strip().rpartition("/")[2] for name in names if name)  # a name may be an address


def _components(holder: Json, key: str) -> list[Json]:
    listed = holder.get(key)
    if isinstance(listed, list):
        listed = [{"@id": each} if isinstance(each, str) else each for each in listed]
    return objects_at({key: listed}, key)


def _identifiers(*components: Json) -> tuple[str, ...]:
    found = []
    for component in components:
        digest = text_at(component, "hashes", "sha-256")
        names = text_at(component, "@id"), text_at(component, "identifiers", "purl")
        # One that we cannot identify must still narrow the statement.
        found += list(filter(None, (*names, digest and f"sha256:{digest}"))) or [""]
    return tuple(found)


def statement_for(match: Match, inventory: Inventory, statements: Iterable[Statement]) -> Statement | None:
    """Each copy goes by the latest statement about it. One that is still affected decides for all."""
    about_it = [each for each in statements if any(map(match.is_called, each.names))]
    about_it.sort(key=lambda statement: statement.made)
    latest = [
        next((each for each in reversed(about_it) if _covers(each, copy, inventory)), None)
        for copy in match.copies
    ]
    return next((each for each in latest if each is None or each.status.is_open), latest[0])


def _covers(statement: Statement, package: Package, inventory: Inventory) -> bool:
    for product in statement.products:
        if product.parts and not any(_names_package(part, package) for part in product.parts):
            continue
        # With subcomponents, the product may be the wheel or program that carries the package.
        carriers = [each for each in inventory.packages if each.key == package.owner] if product.parts else []
        for identifier in product.identifiers:
            if _names_image(identifier, inventory.image):
                return True
            if any(_names_package(identifier, each) for each in (package, *carriers)):
                return True
    return False


def _names_image(identifier: str, image: ImageInfo) -> bool:
    given, ours = parse_purl(identifier), parse_purl(image_purl(image))
    if not (given and ours and given.type == "oci"):
        return identifier == image.name or identifier.rpartition("@")[2] == image.digest
    if given.version:
        return given.version == image.digest
    place, name = qualifiers_of(identifier), ImageName.split(image.name)
    # Tools differ on whether this address ends with the image's own name.
    address = place.get("repository_url", "").rstrip("/")
    repositories = (ImageName.split(each).canonical for each in (address, f"{address}/{given.name}"))
    same_place = not address or ImageName(name.repository).canonical in repositories
    return given.name == ours.name and same_place and place.get("tag", name.tag) == name.tag


def _names_package(identifier: str, package: Package) -> bool:
    """What a purl leaves out, such as the version or the architecture, matches anything."""
    given, ours = parse_purl(identifier), parse_purl(package.purl)
    if not (given and ours) or _name_of(given) != _name_of(ours):
        return False
    stated = qualifiers_of(package.purl)
    if any(stated.get(key, value) != value for key, value in qualifiers_of(identifier).items()):
        return False
    if given.version in (None, ours.version):
        return True
    # As in a requirement, 2.10.0 stands for 2.10.0+cpu too.
    public = (ours.version or "").partition("+")[0]
    return ours.type == "pypi" and ecosystem_named("pypi").order(given.version or "", public) == 0


def _name_of(parsed: PackageURL) -> tuple[str, str]:
    return (parsed.namespace or "").lower(), package_key(parsed.type, parsed.name)
