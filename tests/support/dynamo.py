"""Dynamo's real files, laid out as its container/ folder."""

import shutil


def dynamo_folder(data, folder):
    places = {
        "context-e05c8d87.yaml": "context.yaml",
        "manifest-e05c8d87.json": "compliance/base_sboms/manifest.json",
        "licenses-cdf9267d.toml": "compliance/policy/licenses.toml",
    }
    for source, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(data / source, folder / place)
    return folder
