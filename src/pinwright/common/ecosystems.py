"""The table of package ecosystems: their names, and how each spells packages and orders versions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from packaging.utils import canonicalize_name

from pinwright.common.versions import parse_version

# Above 0 where the first version is the later, below 0 where the second is; None where they have no order.
VersionOrder = Callable[[str, str], int | None]


def _debian_order(first: str, second: str) -> int | None:
    """Also for versions of no known scheme, whose further separators count as dots."""
    from debian.debian_support import version_compare  # slow to import

    if not (first[:1].isdigit() and second[:1].isdigit()):
        return None
    try:
        return version_compare(*(re.sub(r"[_^]", ".", version) for version in (first, second)))
    except ValueError:
        return None


def _python_order(first: str, second: str) -> int | None:
    if (one := parse_version(first)) and (other := parse_version(second)):
        return (one > other) - (one < other)
    return _debian_order(first, second)


def _semantic_order(first: str, second: str) -> int | None:
    """A pre-release comes before its release, which Debian spells with a tilde."""
    one, other = (text.removeprefix("v").partition("+")[0].replace("-", "~", 1) for text in (first, second))
    return _debian_order(one, other)


def _apk_order(first: str, second: str) -> int | None:
    """univers has this order too, but refuses the `_git` suffix that Alpine and Wolfi use."""
    one, other = (re.sub(r"_(?=alpha|beta|pre|rc)", "~", text) for text in (first, second))
    return _debian_order(one, other)


def _univers_order(scheme: str) -> VersionOrder:
    def order(first: str, second: str) -> int | None:
        from univers import versions  # slow to import

        try:
            one, other = map(getattr(versions, scheme), (first, second))
        except ValueError:
            return None
        return int(one > other) - int(one < other)

    return order


@dataclass(frozen=True)
class Ecosystem:
    name: str  # the purl type, or `native`
    aliases: tuple[str, ...] = ()  # what a policy may call it
    normal_form: Callable[[str], str] = str.lower  # of a package's name
    order: VersionOrder = _debian_order
    is_system: bool = False  # its packages belong to the operating system, and share one database


ECOSYSTEMS = {
    ecosystem.name: ecosystem
    for ecosystem in (
        Ecosystem("pypi", ("python",), canonicalize_name, _python_order),
        Ecosystem("native", order=_python_order),
        Ecosystem("deb", ("dpkg",), is_system=True),
        Ecosystem("rpm", order=_univers_order("RpmVersion"), is_system=True),
        Ecosystem("apk", order=_apk_order, is_system=True),
        Ecosystem("conda", order=_python_order),
        Ecosystem("golang", ("go",), order=_semantic_order),
        Ecosystem("cargo", ("rust",), order=_semantic_order),
        Ecosystem("npm", order=_semantic_order),
        Ecosystem("maven", ("java",), order=_univers_order("MavenVersion")),
        Ecosystem("github"),
        Ecosystem("generic"),
    )
}
ECOSYSTEM_SPELLINGS = {name: row.name for row in ECOSYSTEMS.values() for name in (row.name, *row.aliases)}


def ecosystem_named(name: str) -> Ecosystem:
    """Another tool's SBOM may hold any purl type; one without a row gets the defaults."""
    return ECOSYSTEMS.get(ECOSYSTEM_SPELLINGS.get(name, name)) or Ecosystem(name)


@lru_cache(maxsize=1 << 16)
def package_key(ecosystem: str, name: str) -> str:
    """The name that pins use, such as `pypi:nixl-cu13` or `native:ucx`."""
    return f"{ecosystem}:{ecosystem_named(ecosystem).normal_form(name)}"
