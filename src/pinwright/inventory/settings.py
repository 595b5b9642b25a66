"""The little that a scan needs of an image's configuration. Unlike the whole, it is safe to store."""

import re
from typing import NamedTuple, Self

from pinwright.image.documents import Config
from pinwright.inventory.model import BASE_LABEL, VARIANT_LABEL

_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "HOME")
_SETS_BASE_LABEL = re.compile(rf'(?:^|#\(nop\)) *LABEL (?:.* )?"?{re.escape(BASE_LABEL)}"?[= ]')


class Settings(NamedTuple):
    env: dict[str, str]
    user: str
    created: str | None
    base_layers: int | None
    variant: str | None

    @classmethod
    def of(cls, config: Config) -> Self:
        env = {name: config.env[name] for name in _VARIABLES if name in config.env}
        return cls(env, config.user, config.created, _base_layers(config), config.labels.get(VARIANT_LABEL))


def _base_layers(config: Config) -> int | None:
    """Counted from the top, which also holds for a base that came without a history."""
    later = 0
    for step in reversed(config.history):
        later += step.has_layer
        if _SETS_BASE_LABEL.search(step.created_by):
            return max(len(config.diff_ids) - later, 0)
    return None
