"""What the extractors share while they go over one image."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pinwright.inventory.model import FileClash, Gap, OperatingSystem, Package, PythonEnvironment
from pinwright.inventory.overlay import Overlay
from pinwright.inventory.settings import Settings
from pinwright.inventory.summary import Reader

_LICENSE_NAME = r"[^/]*(?i:licen[cs]e|copying|notice|copyright|authors)[^/]*"
LICENSE_FILE = Reader(
    "license_file",
    (
        rf"\.(?:dist|egg)-info/(?:(?:licenses|license_files)/.+|{_LICENSE_NAME})",
        rf"/share/(?:licenses/.+|doc/[^/]+/copyright|pinwright/{_LICENSE_NAME})",
    ),
)


class LicenseTexts(Mapping[str, str]):
    """Inflated only when asked for: an image's licence texts run to tens of megabytes."""

    def __init__(self, files: Overlay, paths: Iterable[str]) -> None:
        self._files = files
        found = ((path, files.file(path)) for path in paths)
        self._paths = sorted(path for path, file in found if file and file.entry.reader == LICENSE_FILE.name)

    def __getitem__(self, path: str) -> str:
        if path not in self._paths:
            raise KeyError(path)
        return self._files.text(path, LICENSE_FILE) or ""

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@dataclass
class Survey:
    files: Overlay
    settings: Settings
    os: OperatingSystem | None = None
    python: PythonEnvironment | None = None
    packages: list[Package] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    clashes: list[FileClash] = field(default_factory=list)
    license_texts: dict[Package, Mapping[str, str]] = field(default_factory=dict)
    _owners: dict[str, list[Package]] = field(default_factory=dict)

    def add(self, package: Package, license_files: Iterable[str] = ()) -> None:
        self.packages.append(package)
        if texts := LicenseTexts(self.files, license_files):
            self.license_texts[package] = texts

    def gap(self, ecosystem: str, path: str, reason: str) -> None:
        self.gaps.append(Gap(ecosystem, path, reason))

    @cached_property
    def _notable_names(self) -> set[str]:
        return {path.rpartition("/")[2] for path in self.files.paths_for()}

    def claim(self, package: Package, paths: Iterable[str], folder: str = "") -> None:
        """Notes a package's files. To stay small, only those that some reader matched."""
        notable = self._notable_names
        for path in paths:
            if path.rpartition("/")[2] in notable:
                parent, _, name = (path if path.startswith("/") else f"{folder}/{path}").rpartition("/")
                real = f"{self.files.real_path(parent).rstrip('/')}/{name}"
                self._owners.setdefault(real, []).append(package)

    def owners(self, path: str) -> list[Package]:
        """Wheels first, then system packages."""
        return self._owners.get(path, [])[::-1]

    @property
    def distro(self) -> str | None:
        return "-".join(filter(None, (self.os.id, self.os.version))) if self.os else None
