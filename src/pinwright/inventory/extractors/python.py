"""Python distributions: dist-info, egg-info, eggs and editable installs."""

import csv
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from email.message import Message
from email.parser import HeaderParser
from itertools import combinations
from typing import NamedTuple

from packaging.utils import canonicalize_name

from pinwright.common.ecosystems import package_key
from pinwright.image.tar import Member
from pinwright.inventory.components import party_name
from pinwright.inventory.extractors import interpreter, model_support
from pinwright.inventory.extractors.python_license import declared_license
from pinwright.inventory.model import FileClash, Package, Presence
from pinwright.inventory.overlay import Overlay
from pinwright.inventory.places import distribution_path, enclosing_site, place_distribution
from pinwright.inventory.purls import purl
from pinwright.inventory.summary import Reader
from pinwright.inventory.survey import LicenseTexts, Survey


def _headers(member: Member) -> bytes:
    return re.split(rb"\r?\n\r?\n", member.read(member.size), maxsplit=1)[0]


def _origin(member: Member) -> bytes:
    """From direct_url.json, without the URL, which may hold a password."""
    try:
        origin = json.loads(member.read(member.size))
        commit = str(origin.get("vcs_info", {}).get("commit_id", ""))
        return json.dumps([origin.get("dir_info", {}).get("editable") is True, commit]).encode()
    except (AttributeError, RecursionError, ValueError):
        return b""


METADATA = Reader("python_metadata", ("/METADATA", "/PKG-INFO", r"\.egg-info"), _headers)
RECORD = Reader("python_record", ("/RECORD", r"\.egg-info/requires\.txt"))
ORIGIN = Reader("python_origin", (r"/direct_url\.json",), _origin)
READERS = (METADATA, RECORD, ORIGIN)
_METADATA_PATH = re.compile(r"(?:\.dist-info/METADATA|\.egg-info(?:/PKG-INFO)?|/EGG-INFO/PKG-INFO)\Z")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class Distribution(NamedTuple):
    package: Package
    metadata_path: str
    license_texts: LicenseTexts


def extract(survey: Survey) -> None:
    found = list(distributions(survey))
    recorded: dict[str, dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for package, metadata_path, _ in found:
        rows = _record(survey, metadata_path)
        survey.claim(package, rows, posixpath.dirname(distribution_path(metadata_path)))
        if package.environment:
            name = canonicalize_name(package.name)
            for path, digest in rows.items():
                if digest:
                    recorded[package.environment][path].append((name, digest))
    installed = {(package.environment, package.key) for package, _, _ in found}
    for package, metadata_path, texts in found:
        owners = (owner.key for owner in survey.owners(metadata_path) if owner.path != package.path)
        owner = next(owners, None) or _owner_by_folder(package, installed)
        survey.add(replace(package, owner=owner, knows=model_support.knowledge(survey.files, package)), texts)
    for environment in sorted(recorded):
        survey.clashes += _clashes(environment, recorded[environment])


def distributions(survey: Survey) -> Iterator[Distribution]:
    files = survey.files
    search_path = survey.python.search_path if survey.python else ()
    developed = {
        folder: posixpath.dirname(link)
        for link in files.paths_for(interpreter.PATH_FILE)
        if link.endswith(".egg-link") and enclosing_site(link)
        for folder in list(interpreter.linked_folders(files, link))[:1]
    }
    for metadata_path in _metadata_paths(files, search_path):
        path = distribution_path(metadata_path)
        metadata = HeaderParser().parsestr(files.text(metadata_path, METADATA) or "")
        name, version = metadata.get("Name", "").strip(), metadata.get("Version", "").strip() or None
        if not name:
            survey.gap("pypi", metadata_path, "It names no distribution, or is a link that leads to none.")
            continue
        presence, environment = place_distribution(path, search_path)
        editable, commit = json.loads(files.read(f"{path}/direct_url.json", ORIGIN) or b'[false, ""]')
        if presence is not Presence.INSTALLED and posixpath.dirname(path) in developed:
            presence, environment, editable = Presence.INSTALLED, developed[posixpath.dirname(path)], True
        texts = LicenseTexts(files, (inner for inner, _ in files.walk(path) if not path.endswith(".egg")))
        parties = map(metadata.get, ("Author", "Author-email", "Maintainer", "Maintainer-email"))
        package = Package(
            "pypi",
            name,
            version,
            presence,
            path,
            files.layer_of(metadata_path),
            environment,
            purl=purl("pypi", name, version),
            license=declared_license(metadata, texts),
            supplier=next(filter(None, map(party_name, parties)), None),
            requires=_requirements(files, path, metadata),
            source_commit=commit or None,
            lacks_record=presence is Presence.INSTALLED and files.read(f"{path}/RECORD", RECORD) is None,
            editable=editable,
        )
        yield Distribution(package, metadata_path, texts)


def _metadata_paths(files: Overlay, search_path: tuple[str, ...]) -> list[str]:
    paths = {
        path for path in files.paths_for(METADATA) if _METADATA_PATH.search(path) and files.file(path, False)
    }
    # A walk does not enter links, and some installers link each dist-info folder into the environment.
    for site in {*search_path, *filter(None, map(enclosing_site, paths))}:
        for name in files.names_in(site):
            for inner in ("METADATA", "PKG-INFO"):
                if _METADATA_PATH.search(path := f"{site.rstrip('/')}/{name}/{inner}") and files.file(path):
                    paths.add(path)
    return sorted(path for path in paths if not files.names_in(path))


def _requirements(files: Overlay, path: str, metadata: Message) -> tuple[str, ...] | None:
    declared = [" ".join(line.split()) for line in metadata.get_all("Requires-Dist", [])]
    if not declared and not path.endswith(".dist-info"):
        text = files.text(f"{path}/requires.txt", RECORD)
        if text is None:
            return None
        declared = list(_egg_requirements(text))
    return tuple(_URL_CREDENTIALS.sub("", line) for line in declared)


def _egg_requirements(text: str) -> Iterator[str]:
    """requires.txt has sections named [extra:marker]."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            condition = " and ".join(
                filter(None, (marker and f"({marker})", extra and f'extra == "{extra}"'))
            )
        elif not line.startswith("#"):
            yield f"{line} ; {condition}" if condition else line


def _record(survey: Survey, metadata_path: str) -> dict[str, str]:
    """Path to hash. The hash may be empty."""
    path = f"{distribution_path(metadata_path)}/RECORD"
    try:
        rows = csv.reader((survey.files.text(path, RECORD) or "").splitlines())
        return {row[0].removeprefix("./"): row[1] if len(row) > 1 else "" for row in rows if row}
    except csv.Error as error:
        survey.gap("pypi", path, f"It is not CSV: {error}.")
        return {}


def _owner_by_folder(package: Package, installed: set[tuple[str | None, str]]) -> str | None:
    """For a vendored copy that no RECORD lists: the distribution named like the folder that holds it."""
    site = enclosing_site(package.path or "")
    if package.presence is not Presence.VENDORED or not (site and package.path):
        return None
    key = package_key("pypi", package.path[len(site) + 1 :].partition("/")[0])
    return key if (site, key) in installed else None


def _clashes(environment: str, recorded: dict[str, list[tuple[str, str]]]) -> list[FileClash]:
    paths: dict[tuple[str, str], set[str]] = defaultdict(set)
    for path, claims in recorded.items():
        if len(claims) > 1:
            for (first, one), (second, other) in combinations(sorted(claims), 2):
                same_algorithm = one.partition("=")[0] == other.partition("=")[0]
                if first != second and same_algorithm and one.rstrip("=") != other.rstrip("="):
                    paths[first, second].add(path)
    return [FileClash(environment, pair, tuple(sorted(paths[pair]))) for pair in sorted(paths)]
