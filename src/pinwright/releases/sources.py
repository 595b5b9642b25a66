"""Asks a Python index or a git remote for its releases. No message holds a credential."""

import json
import os
import re
import ssl
import subprocess
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx
from packaging.utils import parse_sdist_filename, parse_wheel_filename

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB
from pinwright.common.python_index import index_url
from pinwright.common.redaction import without_credentials

MAX_PAGE_BYTES = 64 * MIB
TIMEOUT = 30  # seconds
_JSON = "application/vnd.pypi.simple.v1+json"


def configured_index() -> str:
    given = index_url() or "https://pypi.org/simple"
    return re.sub(r"^[\w.-]+=", "", given.strip())  # uv lets an index be named


def index_versions(index: str, package: str) -> list[str]:
    """The releases that have a file which is not yanked."""
    try:
        kind, page = _page(index, package)
        files = _json_files(page) if "json" in kind else _Links(page.decode()).files
        return list({version for name, yanked in files if not yanked and (version := _version_of(name))})
    except httpx.HTTPStatusError as error:
        raise PinwrightError(f"the index answered {error.response.status_code} for {package}.") from error
    except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:  # their text quotes the address
        raise PinwrightError("the index's address is not an http(s) URL. Check --index-url.") from error
    except httpx.HTTPError as error:
        raise PinwrightError(f"the index cannot be reached: {without_credentials(str(error))}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PinwrightError(f"the index's page for {package} is not one of the simple API.") from error


def git_tags(remote: str, folder: Path) -> list[str]:
    """A relative path starts at `folder`."""
    settings = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    try:
        found = subprocess.run(
            ["git", "ls-remote", "--tags", "--refs", "--", remote],
            cwd=folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT,
        )
    except FileNotFoundError as error:
        raise PinwrightError("git is not installed.") from error
    except subprocess.TimeoutExpired as error:
        raise PinwrightError(f"the remote did not answer in {TIMEOUT} s.") from error
    if found.returncode:
        complaint = found.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
        raise PinwrightError(f"git cannot list its tags: {without_credentials(complaint)}")
    return re.findall(r"\trefs/tags/(\S+)", found.stdout)


def _page(index: str, package: str) -> tuple[str, bytes]:
    base = httpx.URL(index)
    with httpx.stream(
        "GET",
        base.copy_with(path=f"{base.path.rstrip('/')}/{package}/"),
        headers={"Accept": f"{_JSON}, text/html;q=0.1"},
        follow_redirects=True,
        timeout=TIMEOUT,
        verify=ssl.create_default_context(),
    ) as response:
        page = bytearray()
        for chunk in response.raise_for_status().iter_bytes():
            page += chunk
            if len(page) > MAX_PAGE_BYTES:
                raise PinwrightError(f"the index's page is past the limit of {MAX_PAGE_BYTES // MIB} MiB.")
        return response.headers.get("Content-Type", ""), bytes(page)


def _json_files(page: bytes) -> Iterator[tuple[str, bool]]:
    return ((file["filename"], bool(file.get("yanked"))) for file in json.loads(page)["files"])


class _Links(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.files: list[tuple[str, bool]] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (address := dict(attrs).get("href")):
            self.files.append(
                (unquote(urlsplit(address).path.rpartition("/")[2]), "data-yanked" in dict(attrs))
            )


def _version_of(filename: str) -> str | None:
    try:
        parsed = (
            parse_wheel_filename(filename) if filename.endswith(".whl") else parse_sdist_filename(filename)
        )
    except ValueError:  # eggs and installers
        return None
    return parsed[1].public
