"""How users name an image: skopeo's transports, and registry references."""

import os
import re
from dataclasses import dataclass

from pinwright.common.errors import PinwrightError, did_you_mean

DOCKER_HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_TRANSPORTS = ("oci", "oci-archive", "docker-archive", "docker-daemon", "containers-storage")
_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-f:]+\])(?::[0-9]{{1,5}})?")
_SEGMENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"{_SEGMENT}(?:/{_SEGMENT})*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_MAX_NAME = 255


@dataclass(frozen=True)
class RegistryReference:
    registry: str  # docker.io, localhost:5000
    repository: str  # library/debian
    tag: str | None
    digest: str | None

    @property
    def name(self) -> str:
        return f"{self.registry}/{self.repository}"

    def __str__(self) -> str:
        return self.name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def parse_registry_reference(text: str) -> RegistryReference:
    """`[docker://][HOST/]NAME[:TAG][@DIGEST]`, completed as Docker does, except that no tag is assumed."""

    def invalid(reason: str) -> PinwrightError:
        return PinwrightError(f"{text!r} is not an image reference: {reason}.")

    name, at, digest = text.removeprefix("docker://").partition("@")
    if at and ":" in name and "/" in digest:
        raise PinwrightError("An image reference cannot hold a password. Use `docker login`.")
    if at and not DIGEST.fullmatch(digest):
        raise invalid("a digest is sha256: and 64 lowercase hex digits")
    tag = None
    if ":" in name.rpartition("/")[2]:
        name, _, tag = name.rpartition(":")
        if not _TAG.fullmatch(tag):
            raise invalid("a tag has up to 128 letters, digits and _.- and does not start with . or -")
    registry, slash, repository = name.partition("/")
    if not slash or not (registry == "localhost" or "." in registry or ":" in registry):
        registry, repository = DOCKER_HUB, name
    registry = registry.lower()
    if registry in ("index.docker.io", "registry-1.docker.io"):
        registry = DOCKER_HUB
    if registry == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    if len(name) > _MAX_NAME or not _HOST.fullmatch(registry) or not _REPOSITORY.fullmatch(repository):
        raise invalid("expected [HOST/]NAME[:TAG][@DIGEST] with a lowercase NAME")
    return RegistryReference(registry, repository, tag, digest or None)


def split_transport(reference: str) -> tuple[str, str]:
    """A bare path counts as `oci`, whose source tells the three local forms apart by their content."""
    if os.path.exists(reference):  # noqa: PTH110  (Path.exists raises on an overlong name)
        return "oci", reference
    transport, colon, location = reference.partition(":")
    if colon and transport in _TRANSPORTS:
        if not location:
            raise PinwrightError(f"{reference!r} names no image after the colon.")
        return transport, location
    if reference.startswith(("/", ".", "~")) or reference.endswith((".tar", ".tar.gz", ".tgz", ".json")):
        raise PinwrightError("no such file or folder.", reference)
    if location.startswith(("/", ".")) and not reference.startswith("docker://"):
        hint = did_you_mean(transport, _TRANSPORTS) or f" Use docker:// or one of {', '.join(_TRANSPORTS)}."
        raise PinwrightError(f"{transport!r} is not an image source.{hint}")
    return "docker", reference
