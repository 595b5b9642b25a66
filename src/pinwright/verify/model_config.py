"""What a model's config.json says about it, from a file, a folder or the Hugging Face hub."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pinwright.common.errors import PinwrightError
from pinwright.common.files import MIB, read_bytes

MAX_CONFIG_BYTES = 16 * MIB
_HUB_ID = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*")


@dataclass(frozen=True)
class Model:
    name: str
    architectures: tuple[str, ...]
    model_type: str | None
    remote_code: tuple[str, ...] = ()  # the Auto classes that its own code provides


def load_model(source: str) -> Model:
    path = Path(source)
    if path.exists() or source.endswith(".json") or not _HUB_ID.fullmatch(source):
        return model_at(path)
    return model_on_hub(source)


def model_at(path: Path, name: str | None = None) -> Model:
    config = path / "config.json" if path.is_dir() else path
    folder_or_file = config.absolute().parent.name if config.name == "config.json" else config.stem
    return _parse(read_bytes(config, MAX_CONFIG_BYTES), name or folder_or_file, str(config))


def model_on_hub(name: str) -> Model:
    import httpx  # slow to import, and most models come from a file

    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    token = os.environ.get("HF_TOKEN", "").strip()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    data = b""
    try:
        url = f"{endpoint}/{name}/resolve/main/config.json"
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=30) as response:
            if response.is_error:
                raise PinwrightError(
                    f"the hub answered {response.status_code} for the config.json of {name}. "
                    "Check the id, set HF_TOKEN for a gated model, or give the file."
                )
            for chunk in response.iter_bytes():
                if len(data := data + chunk) > MAX_CONFIG_BYTES:
                    raise PinwrightError(
                        f"its config.json is past the limit of {MAX_CONFIG_BYTES // MIB} MiB.", name
                    )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        message = (
            f"could not ask the hub about {name} ({type(error).__name__}). Give its config.json instead."
        )
        raise PinwrightError(message) from error
    return _parse(data, name, f"{name}/config.json")


def _parse(data: bytes, name: str, where: str) -> Model:
    try:
        config = json.loads(data)
    except (ValueError, RecursionError) as error:
        message = f"is not JSON: {getattr(error, 'msg', 'it cannot be decoded')}."
        raise PinwrightError(message, where, getattr(error, "lineno", None)) from error
    fields = config if isinstance(config, dict) else {}
    architectures, model_type, code = (
        fields.get("architectures"),
        fields.get("model_type"),
        fields.get("auto_map"),
    )
    if (
        not isinstance(architectures, list)
        or not architectures
        or not all(isinstance(a, str) for a in architectures)
    ):
        raise PinwrightError(
            "has no `architectures` list, which is what vLLM chooses a model class by.", where
        )
    if not isinstance(model_type, str | None):
        raise PinwrightError("its `model_type` is not text.", where)
    return Model(name, tuple(architectures), model_type, tuple(code) if isinstance(code, dict) else ())
