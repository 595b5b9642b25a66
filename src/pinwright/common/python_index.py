"""The Python indexes that this machine is set up to use, found where uv and pip look for them."""

import configparser
import netrc
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB, read_text

PYPI = "https://pypi.org/simple"

Login = tuple[str, str]  # user and password

_NAMED = re.compile(r"(?:([\w.-]+)=)?(.*)", re.DOTALL)
_WEB = re.compile(r"(https?://)(?:(.*)@(?=[^/@]*(?:/|$)))?(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Index:
    url: str = field(repr=False)  # has no user or password, but its path or query may hold a token
    login: Login | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str, name: str | None = None) -> "Index":
        """From `URL`, `NAME=URL` or a folder. The login is the address's own, the name's or .netrc's."""
        named = _NAMED.fullmatch(text.strip())
        assert named
        name, address = name or named[1], named[2]
        if not (web := _WEB.fullmatch(address)):
            return cls(address if "://" in address else Path(address).absolute().as_uri())
        url = web[1] + web[3]
        user, _, password = (web[2] or "").partition(":")
        own = (unquote(user), unquote(password)) if web[2] else None
        return cls(url, own or _named_login(name) or netrc_login(url))

    @property
    def url_with_login(self) -> str:
        """Only for another program's environment or a build secret."""
        if not self.login:
            return self.url
        user, password = (quote(part, safe="") for part in self.login)
        return self.url.replace("://", f"://{user}{f':{password}' if password else ''}@", 1)


@dataclass(frozen=True)
class Indexes:
    default: Index | None = None  # None stands for PyPI
    extra: tuple[Index, ...] = ()

    @property
    def in_order(self) -> tuple[Index, ...]:
        """As with uv, the first that has a package is the only one that counts for it."""
        return (*self.extra, self.default or Index(PYPI))

    @property
    def uv_environment(self) -> dict[str, str | None]:
        """Makes uv use these indexes, with their logins. None takes a variable away."""
        return {
            "UV_DEFAULT_INDEX": self.default.url_with_login if self.default else None,
            "UV_INDEX": " ".join(index.url_with_login for index in self.extra) or None,
            "UV_INDEX_URL": None,
            "UV_EXTRA_INDEX_URL": None,
        }


def configured_indexes() -> Indexes:
    """Variables win over files. pip's default counts where uv has none, its extras where uv has nothing."""
    uv = [
        _from_variables("UV_DEFAULT_INDEX", "UV_INDEX"),
        _from_variables("UV_INDEX_URL", "UV_EXTRA_INDEX_URL"),
    ]
    uv += map(_from_uv_file, _uv_files())
    pip = [_from_variables("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"), _from_pip_files()]
    default = next((each.default for each in (*uv, *pip) if each.default), None)
    extra = [index for each in uv for index in each.extra]
    if not extra and not any(each.default for each in uv):
        extra += pip[0].extra or pip[1].extra
    return Indexes(default, tuple(dict.fromkeys(extra)))


def index_url() -> str | None:
    """The default index with its login, as pip and uv both take it. None stands for PyPI."""
    default = configured_indexes().default
    return default.url_with_login if default else None


def extra_index_urls() -> str | None:
    """The other indexes with their logins, as UV_INDEX and PIP_EXTRA_INDEX_URL take them."""
    return configured_indexes().uv_environment["UV_INDEX"]


def netrc_login(url: str) -> Login | None:
    host = re.match(r"\w+://(\[[^]]*\]|[^/:?#]*)", url)
    try:
        found = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").authenticators(
            host[1].lower() if host else ""
        )
    except (OSError, ValueError, netrc.NetrcParseError):  # uv and pip go on without a login too
        return None
    return (found[0], found[2]) if found else None


def _named_login(name: str | None) -> Login | None:
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', (name or '').upper())}"
    user, password = (os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    return (user, password) if name and (user or password) else None


def _from_variables(default: str, extra: str) -> Indexes:
    return _from_texts(os.environ.get(default, ""), os.environ.get(extra, ""))


def _from_texts(default: str, extra: str) -> Indexes:
    return Indexes(Index.parse(default) if default.strip() else None, tuple(map(Index.parse, extra.split())))


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_files() -> Iterator[Path]:
    """Not a project's own uv.toml, with which a branch could send a login to a host of its choice."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen)
    elif os.environ.get("UV_NO_CONFIG", "").lower() not in ("1", "true", "yes", "on"):
        yield from filter(Path.is_file, (_user_folder() / "uv/uv.toml", Path("/etc/uv/uv.toml")))


def _from_uv_file(path: Path) -> Indexes:
    try:
        document = _toml(read_text(path, MIB))
        settings = {**document, **document.get("pip", {})}
        older = _from_texts(settings.get("index-url", ""), " ".join(settings.get("extra-index-url", ())))
        defaults, extra = [], []
        for entry in settings.get("index", ()):
            index = Index.parse(entry["url"], entry.get("name"))
            if entry.get("default"):
                defaults.append(index)
            elif not entry.get("explicit") and entry.get("format") != "flat":
                extra.append(index)
    except (tomllib.TOMLDecodeError, AttributeError, KeyError, TypeError) as error:
        raise PinwrightError("is not a valid uv.toml. `uv pip list` says what is wrong.", path) from error
    return Indexes(defaults[0] if defaults else older.default, (*extra, *older.extra))


@lru_cache(maxsize=4)
def _toml(text: str) -> Mapping[str, Any]:
    return tomllib.loads(text)


def _from_pip_files() -> Indexes:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return Indexes()
    of_user = [chosen] if chosen else [Path.home() / ".pip/pip.conf", _user_folder() / "pip/pip.conf"]
    files = configparser.RawConfigParser()
    try:
        files.read(["/etc/xdg/pip/pip.conf", "/etc/pip.conf", *of_user], encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:  # their text may quote a password
        raise PinwrightError("pip.conf is not valid. `pip config list` says what is wrong.") from error
    sections = (files[name] for name in ("global", "install") if name in files)
    settings = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    return _from_texts(settings.get("index-url", ""), settings.get("extra-index-url", ""))
