"""Images in a Docker daemon, or anything that speaks its API."""

import hashlib
import json
import os
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.utils import kwargs_from_env

from pinwright.common.errors import PinwrightError
from pinwright.common.files import read_text
from pinwright.common.redaction import without_credentials
from pinwright.image.credentials import docker_folder, read_config
from pinwright.image.documents import MAX_DOCUMENT, reading
from pinwright.image.export import from_inspection
from pinwright.image.model import Image
from pinwright.image.platforms import Platform
from pinwright.image.streams import CHUNK

_TIMEOUT = 1800  # seconds; a daemon may write out a whole image before it sends the first byte


@contextmanager
def docker_client() -> Iterator[docker.DockerClient]:
    """The daemon that the `docker` command would use. Its errors leave the block as PinwrightError."""
    try:
        with closing(_connect()) as client:
            yield client
    except docker.errors.APIError as error:
        raise PinwrightError(f"The Docker daemon refused: {error.explanation}") from error
    except (docker.errors.DockerException, OSError) as error:
        if isinstance(error, OSError) and error.filename:  # one of our own files
            raise
        cause = without_credentials(str(error))
        raise PinwrightError(
            f"The Docker daemon does not answer: {cause}. Start it, or set DOCKER_HOST."
        ) from error


def _connect() -> docker.DockerClient:
    context = {} if os.environ.get("DOCKER_HOST") else _context_settings()
    settings: dict[str, Any] = context or {**kwargs_from_env()}
    # The ssh program honours the user's keys, agent and ~/.ssh/config, as it does for the docker command.
    return docker.DockerClient(timeout=_TIMEOUT, use_ssh_client=True, **settings)


def _context_settings() -> dict[str, Any]:
    """Of the context that DOCKER_CONTEXT or `docker context use` chose; empty for the default one."""
    name = os.environ.get("DOCKER_CONTEXT") or read_config(docker_folder() / "config.json").get(
        "currentContext"
    )
    if not name or name == "default":
        return {}
    contexts, key = docker_folder() / "contexts", hashlib.sha256(str(name).encode()).hexdigest()
    path = contexts / "meta" / key / "meta.json"
    if not path.is_file():
        raise PinwrightError(f"Docker has no context {name!r}. See `docker context ls`.")
    with reading(str(path)):
        endpoint = json.loads(read_text(path, MAX_DOCUMENT))["Endpoints"]["docker"]
        tls = _tls(contexts / "tls" / key / "docker", bool(endpoint.get("SkipTLSVerify")))
        return {"base_url": endpoint["Host"], "tls": tls}


def _tls(folder: Path, skip_verification: bool) -> docker.TLSConfig | bool:
    if not folder.is_dir():
        return False
    authority, certificate, key = (folder / name for name in ("ca.pem", "cert.pem", "key.pem"))
    return docker.TLSConfig(
        client_cert=(str(certificate), str(key)) if certificate.exists() else None,
        ca_cert=str(authority) if authority.exists() else None,
        verify=not skip_verification,
    )


def has_containerd_store(client: docker.DockerClient) -> bool:
    """That store keeps manifests and compressed blobs, and names an image by its manifest's digest."""
    return ["driver-type", "io.containerd.snapshotter.v1"] in (client.info().get("DriverStatus") or ())


@contextmanager
def _about(name: str) -> Iterator[docker.DockerClient]:
    with docker_client() as client:
        try:
            yield client
        except docker.errors.NotFound as error:
            raise PinwrightError(f"The Docker daemon has no image {name}. See `docker images`.") from error
        except docker.errors.APIError as error:
            raise PinwrightError(f"The Docker daemon refused {name}: {error.explanation}") from error


@contextmanager
def open_source(location: str, platform: Platform | None) -> Iterator[Image]:
    def export(image_id: str) -> Generator[bytes, None, None]:
        with _about(location) as client:
            yield from client.api.get_image(image_id, chunk_size=CHUNK)

    with _about(location) as client:
        details = client.images.get(location).attrs
    yield from_inspection(location, details, export)
