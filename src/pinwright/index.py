"""The Python index that the environment configures."""

import os
import re

_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")


def index_url() -> str | None:
    """May hold a password."""
    return next(filter(None, map(os.environ.get, _VARIABLES)), None)


def without_credentials(text: str) -> str:
    """Without the user, password and query of any address in it."""
    return re.sub(r"(://[^\s?']*)\?[^\s']*", r"\1", re.sub(r"(?<=://)[^/\s]*@", "", text))
