"""Package URLs."""

from functools import lru_cache

from packageurl import PackageURL


def purl(
    kind: str, name: str, version: str | None, namespace: str | None = None, **qualifiers: str | None
) -> str | None:
    """None for a name that no purl can hold."""
    given = {key: value for key, value in qualifiers.items() if value}
    try:
        return PackageURL(kind, namespace or None, name, version, given).to_string()
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def parse_purl(text: str | None) -> PackageURL | None:
    try:
        return PackageURL.from_string(text) if text else None
    except ValueError:
        return None
