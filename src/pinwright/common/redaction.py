"""Keeps credentials in addresses out of Dockerfiles, logs, messages and SBOMs."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

from pinwright.common.errors import PinwrightError

HIDDEN = "***"

_ADDRESS = re.compile(
    r"""
    ://
    (?:(?P<login>
        [^/\s:@\[]*:(?!\d+/|[^/\s]*@[\w-]*(?:[.:][\w.:-]*)/)      # a password, which may hold slashes,
          [^/\s]*/[^\s"]{0,512}?(?=@(?!sha\d+:)[^/\s@]*/)          #   with a host and a path after it
      | [^/\s]*(?=@(?!sha\d+:))                                  # the usual: all before the host
      | [^/\s:@\[]*:(?!\d+/)[^\s"]{0,512}(?=@(?!sha\d+:))             # slashes, and no path after it
      | (?!localhost:)[\w-]*:\d+/[^\s"]{0,512}?(?=@[a-z][\w-]*\.[\w.:-]+/)  # one that starts like a port
    )@)?
    (?P<host>[^/\s?'"]*)
    (?P<path>[^\s?'"]*)
    (?:\?(?P<query>[^\s'"]*))?
    """,
    re.VERBOSE,
)
_SECRET_PARAMETER = re.compile(
    r"(?:token|key|sig|signature|secret|pass|password|pwd|auth|credential|jwt)=|(?:^|=)[\w%+/-]{24,}", re.I
)
# The tokens of GitHub, GitLab, Hugging Face, PyPI and anaconda.org say what they are.
_KNOWN_TOKEN = re.compile(
    r"(?<=/)(?:gh[pousr]_\w{30,}|github_pat_\w{30,}|gl(?:pat|dt)-[\w.-]{20,}|hf_[A-Za-z]{30,}|pypi-Ag[\w-]{30,}"
    r"|(?<=/t/)\w\w-[0-9a-f-]{36})"
)
_PLAIN_WORD = re.compile(r"[a-z]{0,12}\d{0,4}|\d{0,10}")
_TELLING_WORD = re.compile(r"token|secret|passw")
_ACCOUNT_NAME = re.compile(r"ssh://[\w.-]+@")  # as in ssh://git@host, which needs a key besides


def without_credentials(text: str, indexes: Iterable[str] = ()) -> str:
    """Without the user, password and query of any address in it, and with tokens in paths starred out.

    Such a token is known by its prefix, or by standing in a configured index's address or in `indexes`.
    """
    if "://" not in text:
        return text
    tokens = _configured_tokens() | _tokens_in(indexes)
    return _ADDRESS.sub(lambda address: f"://{address['host']}{_hidden_path(address, tokens)}", text)


def holds_credential(text: str) -> bool:
    """Whether an address in it has a login, a token in its path, or a query that looks like a secret."""
    return "://" in text and any(
        address["login"]
        or _SECRET_PARAMETER.search(address["query"] or "")
        or _hidden_path(address, _configured_tokens()) != address["path"]
        for address in _ADDRESS.finditer(_ACCOUNT_NAME.sub("ssh://", text))
    )


def _hidden_path(address: re.Match[str], tokens: frozenset[tuple[str, str]]) -> str:
    segments = _KNOWN_TOKEN.sub(HIDDEN, address["path"]).split("/")
    host = address["host"].lower()
    return "/".join(HIDDEN if (host, unquote(segment)) in tokens else segment for segment in segments)


def _tokens_in(indexes: Iterable[str]) -> frozenset[tuple[str, str]]:
    """Each host, with each part of its path that does not read like a name."""
    return frozenset(
        (address["host"].lower(), segment)
        for address in _ADDRESS.finditer(" ".join(indexes))
        if address["host"]
        for segment in map(unquote, address["path"].split("/"))
        if _TELLING_WORD.search(segment) or not all(map(_PLAIN_WORD.fullmatch, re.split(r"[-_.+/]", segment)))
    )


def _configured_tokens() -> frozenset[tuple[str, str]]:
    names = (name for name in os.environ if name.startswith(("UV_", "PIP_", "XDG_CONFIG", "HOME")))
    return _tokens_under(tuple((name, os.environ[name]) for name in names))


@lru_cache(maxsize=1)
def _tokens_under(variables: tuple[tuple[str, str], ...]) -> frozenset[tuple[str, str]]:
    """Cached, since every line of a build's log comes by here."""
    from pinwright.common.python_index import configured_indexes  # most commands never see an address

    addresses = [value for name, value in variables if "INDEX" in name]
    try:
        return _tokens_in([*addresses, *(index.url for index in configured_indexes().in_order)])
    except PinwrightError:  # whoever needs the index reports its broken settings
        return _tokens_in(addresses)
