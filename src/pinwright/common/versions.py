"""Python's versions and ranges, where text that is neither is no error."""

from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version


@lru_cache(maxsize=4096)
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:  # also a number with more digits than Python converts
        return None


@lru_cache(maxsize=4096)
def parse_range(text: str) -> SpecifierSet | None:
    try:
        parsed = SpecifierSet(text)
        for clause in parsed:
            clause.contains("0")  # its version is parsed only when it is compared
        return parsed or None
    except ValueError:
        return None
