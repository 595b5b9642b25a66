"""The Python index that the environment configures."""

import os

_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")


def index_url() -> str | None:
    """May hold a password."""
    return next(filter(None, map(os.environ.get, _VARIABLES)), None)
