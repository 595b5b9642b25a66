"""Writes CycloneDX 1.6."""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from cyclonedx.model import HashAlgorithm, HashType
from cyclonedx.model.bom import Bom, BomMetaData
from cyclonedx.model.bom_ref import BomRef
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.contact import OrganizationalEntity
from cyclonedx.model.dependency import Dependency
from cyclonedx.model.license import DisjunctiveLicense, License, LicenseExpression
from cyclonedx.model.lifecycle import LifecyclePhase, PredefinedLifecycle
from cyclonedx.model.tool import ToolRepository
from cyclonedx.schema.schema import SchemaVersion1Dot6
from cyclonedx.spdx import is_supported_id

from pinwright.inventory.graph import dependency_graph
from pinwright.inventory.model import ImageInfo, Inventory, Package
from pinwright.inventory.purls import parse_purl, purl
from pinwright.sbom import properties

_HEADER = {
    "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
    "bomFormat": "CycloneDX",
    "specVersion": "1.6",
}


def document_text(inventory: Inventory) -> str:
    packages = sorted(inventory.packages, key=lambda package: package.order)
    references = _references(packages)
    reference_of = dict(zip(packages, references, strict=True))
    graph = dependency_graph(inventory)
    components = [
        _component(package, reference, package in graph)
        for package, reference in zip(packages, references, strict=True)
    ]
    if system := inventory.image.os:
        kind = ComponentType.OPERATING_SYSTEM
        components.append(
            _serialised(Component(type=kind, name=system.id, version=system.version, bom_ref="os"))
        )
    dependencies = [
        Dependency(BomRef(reference_of[package]), [Dependency(BomRef(reference_of[to])) for to in targets])
        for package, targets in graph.items()
    ]
    # The library's outputter would give every component an empty dependency entry, which asserts that it has
    # none, and a Bom takes seconds to keep thousands of components and properties sorted.
    # So the parts are joined here.
    created = timestamp_of(inventory.image)
    document = {
        **_HEADER,
        **_serialised(Bom(metadata=_metadata(inventory.image, created), dependencies=dependencies)),
    }
    document["components"] = components
    unknown = {"author": None, "signature": None, "timestamp": created}
    document["metadata"]["properties"] = _properties(properties.of_inventory(inventory), unknown)
    if created is None:
        del document["metadata"]["timestamp"]  # the library reads the clock
    document["serialNumber"] = ""
    document["serialNumber"] = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(document, sort_keys=True)).urn
    first = (*_HEADER, "serialNumber", "version", "metadata", "components")
    return json.dumps({key: document[key] for key in first} | document, indent=2) + "\n"


def _serialised(model: Any) -> dict[str, Any]:
    return dict(json.loads(model.as_json(view_=SchemaVersion1Dot6)))


def _references(packages: Iterable[Package]) -> list[str]:
    """Unique, and the same for a copy whatever else the image holds."""
    seen: Counter[str] = Counter()
    references = []
    for package in packages:
        place = hashlib.sha256(ascii(package.order).encode()).hexdigest()[:8]
        reference = f"{package.key}@{package.version or 'unknown'}#{place}"
        seen[reference] += 1
        references.append(reference if seen[reference] == 1 else f"{reference}-{seen[reference]}")
    return references


def _properties(pairs: Iterable[tuple[str, str]], unknown: Mapping[str, object]) -> list[dict[str, str]]:
    """`unknown` holds the minimum elements; those without a value are named as unknown."""
    if missing := ",".join(element for element, value in unknown.items() if not value):
        pairs = [*pairs, ("unknown", missing)]
    return [{"name": properties.PREFIX + name, "value": value} for name, value in pairs]


def _licenses(expression: str | None) -> list[License]:
    if expression is None:
        return []
    return [
        DisjunctiveLicense(id=expression) if is_supported_id(expression) else LicenseExpression(expression)
    ]


def _hashes(sha256: str | None) -> list[HashType]:
    return [HashType(alg=HashAlgorithm.SHA_256, content=sha256)] if sha256 else []


def _component(package: Package, reference: str, dependencies_known: bool) -> dict[str, Any]:
    elements = {
        "version": package.version,
        "supplier": package.supplier,
        "purl": package.purl,
        "hash": package.sha256,
        "license": package.license,
        "dependencies": dependencies_known,
    }
    component = Component(
        type=ComponentType.LIBRARY,
        bom_ref=reference,
        name=package.name,
        version=package.version,
        purl=parse_purl(package.purl),
        supplier=OrganizationalEntity(name=package.supplier) if package.supplier else None,
        hashes=_hashes(package.sha256),
        licenses=_licenses(package.license),
    )
    return {**_serialised(component), "properties": _properties(properties.of_package(package), elements)}


def timestamp_of(image: ImageInfo) -> datetime | None:
    try:
        created = datetime.fromisoformat(image.created or "")
        return created.replace(tzinfo=created.tzinfo or UTC).astimezone(UTC)
    except (OverflowError, ValueError):
        return None


def _metadata(image: ImageInfo, created: datetime | None) -> BomMetaData:
    algorithm, _, digits = (image.digest or "").partition(":")
    last_segment = image.name.rpartition("/")[2].partition("@")[0].partition(":")[0]
    identity = purl("oci", "image" if image.name == image.digest else last_segment.lower(), image.digest)
    tool = Component(
        type=ComponentType.APPLICATION, name="pinwright", version=version("pinwright"), bom_ref="tool"
    )
    return BomMetaData(
        timestamp=created,
        lifecycles=[PredefinedLifecycle(LifecyclePhase.POST_BUILD)],
        tools=ToolRepository(components=[tool]),
        component=Component(
            type=ComponentType.CONTAINER,
            bom_ref="image",
            name=image.name,
            version=image.digest,
            purl=parse_purl(identity) if image.digest else None,
            hashes=_hashes(digits if algorithm == "sha256" and len(digits) == 64 else None),
        ),
    )
