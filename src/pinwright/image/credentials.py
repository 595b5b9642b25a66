"""A registry's credentials, from where `docker login` and `podman login` keep them."""

import base64
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pinwright.common.errors import PinwrightError
from pinwright.common.files import read_text
from pinwright.image.documents import MAX_DOCUMENT, reading
from pinwright.image.reference import DOCKER_HUB, RegistryReference

_HUB_KEY = "https://index.docker.io/v1/"
_REFRESH_TOKEN_USER = "<token>"
_HELPER_TIMEOUT = 60


@dataclass(frozen=True)
class Credentials:
    username: str
    secret: str = field(repr=False)

    @property
    def is_refresh_token(self) -> bool:
        return self.username == _REFRESH_TOKEN_USER

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.username}:{self.secret}".encode()).decode()


def find_credentials(reference: RegistryReference) -> Credentials | None:
    for path in _config_files():
        if os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises below root's /run/containers)
            with reading(str(path)):
                found = _from_config(json.loads(read_text(path, MAX_DOCUMENT).strip() or "{}"), reference)
            if found:
                return found
    return None


def _config_files() -> Iterator[Path]:
    if explicit := os.environ.get("REGISTRY_AUTH_FILE"):
        yield Path(explicit)
    yield Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        yield Path(runtime, "containers/auth.json")
    yield Path(f"/run/containers/{os.getuid()}/auth.json")


def _from_config(config: Any, reference: RegistryReference) -> Credentials | None:
    server = _HUB_KEY if reference.registry == DOCKER_HUB else reference.registry
    helpers = {_scope(key): helper for key, helper in (config.get("credHelpers") or {}).items()}
    helper = helpers.get(reference.registry) or config.get("credsStore")
    if helper and (found := _ask_helper(helper, server)):
        return found
    auths = {_scope(key): entry for key, entry in (config.get("auths") or {}).items()}
    for scope in sorted(auths, key=len, reverse=True):  # podman's keys may name a namespace
        if f"{reference.name}/".startswith(f"{scope}/"):
            entry = auths[scope]
            if entry.get("identitytoken"):
                return Credentials(_REFRESH_TOKEN_USER, entry["identitytoken"])
            if entry.get("auth"):
                username, _, secret = base64.b64decode(entry["auth"]).decode().partition(":")
                return Credentials(username, secret)
            if entry.get("username"):
                return Credentials(entry["username"], entry.get("password", ""))
    return None


def _scope(key: str) -> str:
    scope = key.partition("://")[2].partition("/")[0] if "://" in key else key
    return DOCKER_HUB if scope == "index.docker.io" else scope


def _ask_helper(helper: str, server: str) -> Credentials | None:
    program = f"docker-credential-{helper}"
    try:
        answer = subprocess.run(
            [program, "get"], input=server, capture_output=True, text=True, timeout=_HELPER_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PinwrightError(f"{program}, which Docker's config.json names, did not run: {error}") from error
    if answer.returncode:
        said = (answer.stdout + answer.stderr).strip()
        if "not found" in said.lower():
            return None
        raise PinwrightError(f"{program} failed for {server}: {said[:200]}")
    with reading(f"the answer of {program}"):
        found = json.loads(answer.stdout)
        return Credentials(found["Username"], found["Secret"]) if found["Secret"] else None
