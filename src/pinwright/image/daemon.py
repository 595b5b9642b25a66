"""Images in a Docker daemon, or anything that speaks its API. DOCKER_HOST chooses it."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

import docker
import docker.errors

from pinwright.common.errors import PinwrightError
from pinwright.image.export import from_inspection
from pinwright.image.model import Image
from pinwright.image.platforms import Platform
from pinwright.image.streams import CHUNK

_TIMEOUT = 1800  # seconds; a daemon may write out a whole image before it sends the first byte


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except docker.errors.NotFound as error:
        raise PinwrightError(f"The Docker daemon has no image {name}. See `docker images`.") from error
    except docker.errors.APIError as error:
        raise PinwrightError(f"The Docker daemon refused {name}: {error.explanation}") from error
    except (docker.errors.DockerException, OSError) as error:
        raise PinwrightError(
            f"The Docker daemon does not answer: {error}. Start it, or set DOCKER_HOST."
        ) from error


@contextmanager
def open_source(location: str, platform: Platform | None) -> Iterator[Image]:
    with _explaining(location):
        client = docker.from_env(timeout=_TIMEOUT)

    def export(image_id: str) -> Generator[bytes, None, None]:
        with _explaining(location):
            yield from client.api.get_image(image_id, chunk_size=CHUNK)

    with closing(client):
        with _explaining(location):
            details = client.images.get(location).attrs
        yield from_inspection(location, details, export)
