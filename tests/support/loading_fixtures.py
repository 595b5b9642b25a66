"""Verifying images that hold real native code."""

import json
import uuid

import pytest
from support.images import PATH, read_document, write_blob, write_index, write_layout


@pytest.fixture
def verify_native(pinwright, tmp_path, project_with):
    """As `verify`, with the image's other settings (Entrypoint, Cmd, WorkingDir) as keyword arguments."""

    def run(*layers, keys="", env=(), device="cuda13.0", base_layers=None, files=None, **settings):
        history = [{"created_by": "RUN"} for _ in layers]
        if base_layers is not None:
            history.insert(base_layers, {"created_by": "LABEL io.pinwright.base=true", "empty_layer": True})
        options = {"env": (PATH, *env), "history": history, "compression": None}
        layout = write_layout(tmp_path / uuid.uuid4().hex, layers, **options)
        media_type = json.loads((layout / "index.json").read_text())["manifests"][0]["mediaType"]
        manifest = read_document(layout)
        config = read_document(layout, manifest["config"])
        config["config"] |= settings
        manifest["config"] = write_blob(layout, config, manifest["config"]["mediaType"])
        run.image = write_index(layout, [write_blob(layout, manifest, media_type)])
        variant = f"vllm-runtime-{device}-amd64"
        return pinwright(
            "--root", project_with(keys, files), "verify", variant, run.image, "--format", "json"
        )

    return run
