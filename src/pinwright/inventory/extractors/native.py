"""Native libraries that no package manager need list: one package per copy, with its version's evidence."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from pinwright.common.ecosystems import package_key
from pinwright.image.streams import CHUNK
from pinwright.inventory import licenses
from pinwright.inventory.components import text_at
from pinwright.inventory.extractors import python
from pinwright.inventory.model import Package, Presence
from pinwright.inventory.places import enclosing_site, is_cached
from pinwright.inventory.purls import purl
from pinwright.inventory.readers import Reader, Reading, name_only
from pinwright.inventory.survey import Found, Survey

_OVERLAP = 64  # longer than any match, so that none is lost between chunks
_MAX_STRINGS = 16


def _strings(pattern: bytes, enough: int) -> Callable[[int], Reading]:
    search = re.compile(pattern).finditer

    def read(size: int) -> Reading:
        strings: set[bytes] = set()
        for start in range(0, size, CHUNK):
            overlap = min(start, _OVERLAP)
            window = yield start - overlap, overlap + CHUNK
            strings.update(match[1] for match in search(window) if match.end() > overlap)
            if len(strings) >= enough:
                break
        return b" ".join(sorted(strings)[:enough])

    return read


def _shared_object(stem: str, read: Callable[[int], Reading] = name_only) -> Reader:
    """Also as renamed inside a wheel, with a hash after a dash or a dot, and with UCX's soname suffix."""
    suffix = r"(?:-[\w-]+)?" if stem == "libucp" else r"(?:[-.][0-9a-f]{8})*"
    return Reader(stem, 1, (rf"/{stem}{suffix}\.so(?:\.\d+)*",), read=read)


@dataclass(frozen=True)
class _Library:
    name: str
    reader: Reader
    own_packages: str  # the packages whose version is this library's
    license: str | None  # of the upstream project
    supplier: str
    # Files that state the version, relative to the library's folder.
    statements: tuple[str, ...] = ()
    version_in_name: bool = False


_LIBRARIES = (
    _Library(
        "ucx",
        # The string is unlabelled and may follow any byte, but not the end of a name or another number.
        _shared_object("libucp", _strings(rb"(?<![\d._/ -])([1-9]\.\d{1,2}\.\d{1,2})\0", _MAX_STRINGS)),
        r"(?:lib)?ucx\d*(?:-cu\d+)?",
        "BSD-3-Clause",
        "OpenUCX",
        ("../include/uct/api/version.h", "pkgconfig/ucx.pc", "cmake/ucx/ucx-config-version.cmake"),
    ),
    _Library(
        "nixl", _shared_object("libnixl"), r"nixl(?:-\w+)?", "Apache-2.0", "NVIDIA", ("pkgconfig/nixl.pc",)
    ),
    _Library(
        "libfabric",
        _shared_object("libfabric"),
        r"libfabric1?(?:-aws)?",
        "BSD-2-Clause OR GPL-2.0-only",
        "OpenFabrics Interfaces Working Group",
        ("pkgconfig/libfabric.pc",),
    ),
    _Library("gdrcopy", _shared_object("libgdrapi"), r"libgdrapi\d*|gdrcopy", "MIT", "NVIDIA"),
    _Library(
        "nccl",
        _shared_object("libnccl", _strings(rb"NCCL version (\d{1,3}\.\d{1,3}\.\d{1,3})\+cuda", 1)),
        r"(?:lib)?nccl2?|nvidia-nccl(?:-cu\d+)?",
        None,  # it differs between releases
        "NVIDIA",
        version_in_name=True,
    ),
    _Library(
        "cuda-runtime",
        _shared_object("libcudart"),
        r"nvidia-cuda-runtime(?:-cu\d+)?|cuda-cudart(?:[-_][\w-]+)?",
        "LicenseRef-NVIDIA-Proprietary",
        "NVIDIA",
        version_in_name=True,
    ),
)
STATEMENT = Reader(
    "native_statement",
    1,
    tuple("/" + path.removeprefix("../") for library in _LIBRARIES for path in library.statements),
)
SOURCE_RECORD = Reader("source_record", 1, (r"/share/pinwright/[^/]+\.json",))
READERS = (*(library.reader for library in _LIBRARIES), STATEMENT, SOURCE_RECORD)
_STATED_VERSION = re.compile(r'(?m)(?:^Version:|UCT_VERNO_STRING|set\(PACKAGE_VERSION)[ \t]+"?(\d[\w.+~-]*)')


class _SourceRecord(NamedTuple):
    prefix: str
    package: Package
    license_file: str


def extract(survey: Survey, found: Found) -> None:
    records = list(_source_records(survey, found))
    unused = list(records)
    for library in _LIBRARIES:
        for copy in _copies(survey, library):
            record = _record_for(copy, records)
            if record is None:
                found.add(copy)
                continue
            source = record.package
            built = replace(copy, source_ref=source.source_ref, source_commit=source.source_commit)
            found.add(replace(built, license=source.license or copy.license), [record.license_file])
            unused = [other for other in unused if other is not record]
    for record in unused:
        found.add(record.package, [record.license_file])


def _record_for(copy: Package, records: list[_SourceRecord]) -> _SourceRecord | None:
    """That of the nearest prefix. A wheel installed under the prefix is not what was built there."""
    above = [
        record
        for record in records
        if record.package.key == copy.key and (copy.path or "").startswith(f"{record.prefix}/")
    ]
    nearest = max(above, key=lambda record: len(record.prefix), default=None)
    return nearest if copy.presence is Presence.INSTALLED and not copy.owner else None


def _source_records(survey: Survey, found: Found) -> Iterator[_SourceRecord]:
    for path in survey.files.paths_for(SOURCE_RECORD):
        try:
            record = json.loads(survey.files.text(path, SOURCE_RECORD) or "")
            name = text_at(record, "name") or posixpath.basename(path).removesuffix(".json")
            package = Package(
                "native",
                name,
                None,
                path=path,
                layer=survey.files.layer_of(path),
                purl=purl("generic", name, None),
                license=licenses.normalise(text_at(record, "license") or ""),
                evidence="only the record of its source build",
                source_ref=text_at(record, "ref"),
                source_commit=text_at(record, "commit"),
            )
        except (RecursionError, TypeError, ValueError):
            found.gap("native", path, "It is not the JSON record of a source build.")
        else:
            prefix = path.rpartition("/share/pinwright/")[0]
            yield _SourceRecord(prefix, package, path.removesuffix(".json") + ".LICENSE")


def _copies(survey: Survey, library: _Library) -> Iterator[Package]:
    files = survey.files
    # A link is a copy only if it leads to a file of another name, or out of an environment into a cache.
    paths = [
        path
        for path in files.paths_for(library.reader)
        if files.file(path)
        and "/stubs/" not in path
        and (
            (real := files.real_path(path)) == path
            or not files.was_read(path, library.reader)
            or is_cached(real) != is_cached(path)
        )
    ]
    seen = set()
    for path in sorted(paths, key=len, reverse=True):
        # Wheels cannot hold links, so they repeat a library under its shorter names.
        aliases = {
            (path.partition(".so")[0], files.read(path, library.reader), name)
            for name in _shorter_names(path)
        }
        if (path.partition(".so")[0], files.read(path, library.reader), path) not in seen:
            yield _copy(survey, library, path)
        seen |= aliases


def _shorter_names(path: str) -> Iterator[str]:
    while not path.endswith(".so"):
        path = path.rpartition(".")[0]
        yield path


def locate(survey: Survey, path: str) -> tuple[Presence, str | None, Package | None]:
    """A binary's presence, environment and owner."""
    owner = next(iter(survey.owners(path)), None)
    if owner and owner.ecosystem == "pypi" and owner.presence is not Presence.CACHED:
        return Presence.BUNDLED, owner.environment or enclosing_site(path), owner
    if is_cached(path):
        return Presence.CACHED, None, owner
    if site := enclosing_site(path):
        # Without a RECORD, auditwheel's and meson-python's folder names still tell the wheel.
        folder = re.sub(r"^\.|(?:\.mesonpy)?\.libs$", "", path[len(site) + 1 :].partition("/")[0])
        key = package_key("pypi", folder)
        wheels = (
            package
            for package in survey.found_by(python.extract).packages
            if package.environment == site and package.key == key
        )
        return Presence.BUNDLED, site, next(wheels, owner)
    return Presence.INSTALLED, None, owner


def _copy(survey: Survey, library: _Library, path: str) -> Package:
    presence, environment, owner = locate(survey, path)
    own = owner if owner and re.fullmatch(library.own_packages, owner.key.partition(":")[2]) else None
    version, evidence = _version(survey, library, path, own)
    return Package(
        "native",
        library.name,
        version,
        presence,
        path,
        survey.files.layer_of(path),
        environment,
        owner.key if owner else None,
        purl("generic", library.name, version),
        library.license or (own.license if own else None),
        library.supplier,
        evidence=evidence,
    )


def _version(survey: Survey, library: _Library, path: str, own: Package | None) -> tuple[str | None, str]:
    files = survey.files
    folder, name = posixpath.split(path)
    strings = (files.text(path, library.reader) or "").split()
    if len(strings) == 1:
        return strings[0], f"the version string in {name}"
    candidates = []
    if library.version_in_name and (named := re.search(r"\.so\.(\d+\.\d+\.\d+)$", name)):
        candidates.append((named[1], f"the file name {name}"))
    for statement in (files.real_path(f"{folder}/{relative}") for relative in library.statements):
        if stated := _STATED_VERSION.search(files.text(statement, STATEMENT) or ""):
            candidates.append((stated[1], statement))
    if not candidates and own and own.version:
        upstream = re.sub(r"^\d+:|[-+~].*", "", own.version)
        candidates.append((upstream, f"the version of {own.key}"))
    versions = {version for version, _ in candidates}
    if len(versions) == 1 and (not strings or versions <= set(strings)):
        return candidates[0]
    if conflicting := sorted({*versions, *strings}):
        return None, f"the evidence disagrees: {', '.join(conflicting)}"
    return None, "nothing states its version"
