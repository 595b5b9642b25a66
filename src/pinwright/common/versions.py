"""Python's versions and ranges, where text that is neither is no error."""

from functools import lru_cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version


@lru_cache(maxsize=4096)
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


@lru_cache(maxsize=4096)
def parse_range(text: str) -> SpecifierSet | None:
    try:
        return SpecifierSet(text) or None
    except InvalidSpecifier:
        return None
