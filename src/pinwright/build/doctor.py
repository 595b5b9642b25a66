"""What pinwright would use on this machine, and what is missing. Asks no server but a local engine."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from pinwright.build import ENGINES, choose_engine
from pinwright.common.errors import PinwrightError
from pinwright.common.findings import Finding, Severity
from pinwright.common.python_index import index_url
from pinwright.common.redaction import without_credentials
from pinwright.image import parse_registry_reference
from pinwright.image.credentials import find_credentials
from pinwright.inventory.cache import cache_root
from pinwright.project import Project
from pinwright.reports.text import plural

_PROGRAMS = {"git": "`diff` against a ref and `outdated` need it", "make": "the Makefile's targets need it"}


class Examination:
    def __init__(self, find_project: Callable[[], Project | None]) -> None:
        self.findings: list[Finding] = []
        self._project: Project | None = None
        self.facts = {
            "project": self._fact("project", lambda: self._describe_project(find_project())),
            "engine": self._fact("engine", _engine, Severity.WARNING),
            "index": without_credentials(index_url() or "PyPI"),
            "ca_bundle": self._fact("ca_bundle", _ca_bundle),
            "credentials": self._fact("credentials", lambda: "; ".join(self._credentials())),
            "cache": self._fact("cache", _cache, Severity.WARNING),
        }
        for program, need in _PROGRAMS.items():
            if not shutil.which(program):
                self.findings.append(
                    Finding("program", Severity.WARNING, None, f"{program} is missing; {need}.")
                )

    def _fact(self, name: str, find: Callable[[], str], severity: Severity = Severity.ERROR) -> str:
        try:
            return find()
        except PinwrightError as error:
            self.findings.append(Finding(name.replace("_", "-"), severity, None, str(error)))
            return "unusable"

    def _describe_project(self, project: Project | None) -> str:
        self._project = project
        if not project:
            return "none here; commands on images need none"
        return f"{project.root}, {plural(len(project.context.cells), 'variant')}"

    def _credentials(self) -> Iterator[str]:
        variants = self._project.context.variants if self._project else []
        images = sorted({str(image) for variant in variants for image in variant.images}) or ["debian"]
        by_registry = {reference.registry: reference for reference in map(parse_registry_reference, images)}
        for registry, reference in sorted(by_registry.items()):
            found = find_credentials(reference)
            yield f"{registry}: {f'as {found.username}' if found else 'anonymous'}"


def _engine() -> str:
    engine = choose_engine(os.environ.get("PINWRIGHT_ENGINE", "").lower() or None)
    others = [problem for other in ENGINES.values() if other is not engine and (problem := other.problem())]
    return f"{engine.name} ({others[0]})" if others else engine.name


def _ca_bundle() -> str:
    bundle = os.environ.get("SSL_CERT_FILE")
    if bundle and not Path(bundle).is_file():
        raise PinwrightError(f"SSL_CERT_FILE names {bundle}, which is not a file.")
    return bundle or "the default"


def _cache() -> str:
    folder = cache_root().absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PinwrightError(f"{folder} cannot be written, so scans are not cached. Set PINWRIGHT_CACHE_DIR.")
    return f"{folder}, {shutil.disk_usage(nearest).free / 1e9:.0f} GB free"
