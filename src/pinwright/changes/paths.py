"""Which of the files that differ a COPY takes."""

import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from pinwright.common.files import MIB, read_text

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def taken_by(source: str, paths: Collection[str]) -> list[str]:
    """A path may also be a submodule or a link that the source lies in."""
    pattern = _pattern(source)
    return sorted(path for path in paths if pattern.fullmatch(path) or _clean(source).startswith(f"{path}/"))


class DockerIgnore:
    def __init__(self, root: Path) -> None:
        path = root / ".dockerignore"
        lines = read_text(path, MIB).splitlines() if path.is_file() else []
        rules = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
        self.rules: Sequence[tuple[bool, re.Pattern[str]]] = [
            (not rule.startswith("!"), _pattern(rule.removeprefix("!").strip())) for rule in reversed(rules)
        ]

    def hides(self, path: str) -> bool:
        return next((hides for hides, pattern in self.rules if pattern.fullmatch(path)), False)


def _clean(glob: str) -> str:
    return posixpath.normpath(f"/{glob.lstrip('/')}")[1:]


def _pattern(glob: str) -> re.Pattern[str]:
    """Matches what the glob names, and everything below. A variable without a default may be anything."""
    glob = re.sub(r"\$\{[^}]*\}|\$\w+", "**", _clean(glob)) or "**"
    tokens = re.findall(r"\*\*/|\*+|\[\^?(?:\w-\w|[\w.])+\]|.", re.sub(r"\*{3,}", "**", glob))
    return re.compile("".join(map(_translated, tokens)) + "(?:/.*)?", re.DOTALL)


def _translated(token: str) -> str:
    if token.startswith("[") and len(token) > 1:
        return token if all(low <= high for low, high in re.findall(r"(\w)-(\w)", token)) else "[^/]"
    return _WILDCARDS.get(token) or re.escape(token)
