"""Reads CycloneDX JSON. It is read as plain JSON, since other tools' files often break the schema."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB, read_text
from pinwright.image.reference import DIGEST
from pinwright.inventory.components import all_components, objects_at, package_of, text_at
from pinwright.inventory.model import ImageInfo, Inventory, OperatingSystem, Package, Presence
from pinwright.inventory.places import distribution_path, is_cached, place_distribution
from pinwright.sbom import properties

MAX_SBOM = 256 * MIB
_TRIVY = "aquasecurity:trivy:"
Json = dict[str, Any]


def read_json(path: Path, remedy: str) -> Any:
    try:
        return json.loads(read_text(path, MAX_SBOM))
    except json.JSONDecodeError as error:
        raise PinwrightError(f"is not JSON: {error.msg}. {remedy}", path, error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise PinwrightError(f"is nested too deep or has a huge number. {remedy}", path) from error


def read_document(path: Path) -> Json:
    document = read_json(path, "Give CycloneDX JSON.")
    if isinstance(document, dict) and document.get("bomFormat") == "CycloneDX":
        return document
    is_spdx = isinstance(document, dict) and "spdxVersion" in document
    kind = "SPDX, not CycloneDX" if is_spdx else "not CycloneDX"
    raise PinwrightError(f"is {kind}. Make one with `pinwright sbom` or `syft -o cyclonedx-json`.", path)


def read_file(path: Path) -> Inventory:
    document = read_document(path)
    try:
        return _inventory(document, path.name)
    except KeyError as error:
        raise PinwrightError(f"is not valid CycloneDX: a pinwright property lacks {error}.", path) from error
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise PinwrightError(f"is not valid CycloneDX: {error}.", path) from error


def _inventory(document: Json, file_name: str) -> Inventory:
    if not (text_at(document, "specVersion") or "").startswith("1."):
        raise ValueError("its specVersion should be 1.x")
    name = text_at(document, "metadata", "component", "name") or file_name
    version = text_at(document, "metadata", "component", "version")
    metadata = document.get("metadata") or {}
    components = list(all_components(document))
    systems = (
        OperatingSystem(text_at(component, "name") or "unknown", text_at(component, "version"))
        for component in components
        if component.get("type") == "operating-system"
    )
    image = ImageInfo(name, version, os=next(systems, None))
    components = list(filter(_is_package, components))
    if "format" in (own := _properties(metadata, properties.PREFIX)):
        return properties.into_inventory(image, _sorted(map(_own_package, components)), own)
    if version and not DIGEST.fullmatch(version):  # syft gives the tag
        image = replace(image, name=f"{name}:{version}", digest=None)
    packages = _sorted(package for component in components for package in _foreign_packages(component))
    return Inventory(image, packages, foreign_tool=next(iter(tool_names(metadata)), "an unnamed tool"))


def _sorted(packages: Iterator[Package]) -> tuple[Package, ...]:
    return tuple(sorted(packages, key=lambda package: package.order))


def _is_package(component: Json) -> bool:
    kind = component.get("type")
    # trivy groups packages under an application that only names a lock file or a binary.
    unidentified = not component.get("version") and not component.get("purl")
    return kind != "operating-system" and not (kind in ("file", "application") and unidentified)


def _properties(holder: Json, prefix: str) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for entry in objects_at(holder, "properties"):
        name, value = text_at(entry, "name") or "", text_at(entry, "value")
        if name.startswith(prefix) and value:
            values.setdefault(name.removeprefix(prefix), []).append(value)
    return values


def _own_package(component: Json) -> Package:
    package = replace(
        package_of(component),
        version=text_at(component, "version"),
        supplier=text_at(component, "supplier", "name"),
    )
    return properties.into_package(package, _properties(component, properties.PREFIX))


def _foreign_packages(component: Json) -> Iterator[Package]:
    package = package_of(component)
    syft, trivy = _properties(component, "syft:location:"), _properties(component, _TRIVY)
    paths = trivy.get("FilePath") or [path for name in syft if name.endswith(":path") for path in syft[name]]
    layer = next(iter(trivy.get("LayerDigest") or syft.get("0:layerID") or ()), None)
    paths = ["/" + path.lstrip("/") for path in paths]
    if package.ecosystem != "pypi":
        path = next(iter(paths), None)
        presence = Presence.CACHED if path and is_cached(path) else Presence.INSTALLED
        yield replace(package, presence=presence, path=path, layer=layer)
        return
    # syft lists several files of one distribution.
    folders = [
        distribution_path(path) for path in paths if path.endswith(("/METADATA", "/PKG-INFO", ".egg-info"))
    ]
    for folder in dict.fromkeys(folders or paths[:1]):
        presence, environment = place_distribution(folder)
        yield replace(package, presence=presence, path=folder, layer=layer, environment=environment)
    if not paths:
        yield replace(package, layer=layer)


def tool_names(metadata: Json) -> list[str]:
    tools = metadata.get("tools")
    listed = objects_at(tools, "components") if isinstance(tools, dict) else objects_at(metadata, "tools")
    return list(filter(None, (text_at(tool, "name") for tool in listed)))
