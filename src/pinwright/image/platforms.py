"""Platforms as indexes and users spell them."""

import platform
from typing import NamedTuple, Self

from pinwright.common.architectures import oci_architecture
from pinwright.common.errors import PinwrightError

_DEFAULT_VARIANTS = {"amd64": "v1", "arm64": "v8"}


class Platform(NamedTuple):
    os: str
    architecture: str
    variant: str = ""

    @classmethod
    def of(cls, os: str, architecture: str, variant: str = "") -> Self:
        architecture = oci_architecture(architecture)
        return cls(os, architecture, "" if _DEFAULT_VARIANTS.get(architecture) == variant else variant)

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.lower().split("/")
        if len(parts) > 3 or not all(parts):
            raise PinwrightError(f"{text!r} is not a platform. Write it like linux/amd64.")
        return cls.of(*parts) if len(parts) > 1 else cls.of("linux", parts[0])

    @classmethod
    def host(cls) -> Self:
        return cls.of("linux", platform.machine().lower())

    def accepts(self, other: "Platform") -> bool:
        return self is ANY_PLATFORM or (self[:2] == other[:2] and self.variant in ("", other.variant))

    def require_of(self, found: str | None, image: str) -> None:
        if found and not self.accepts(Platform.parse(found)):
            raise PinwrightError(f"{image} has no {self} image. It has {found}.")

    def __str__(self) -> str:
        return "/".join(filter(None, self))


ANY_PLATFORM = Platform("any", "any")
