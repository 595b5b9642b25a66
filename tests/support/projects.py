"""Projects for tests: a copy of the shipped one, or a small one written from text."""

import shutil
from pathlib import Path
from textwrap import dedent

REPOSITORY = Path(__file__).parents[2]


def copy_shipped(folder, locks=True):
    folder.mkdir(parents=True, exist_ok=True)
    skipped = shutil.ignore_patterns("rendered", "__pycache__", *(() if locks else ("locks",)))
    for name in ("templates", "container", "compliance"):
        if (REPOSITORY / name).is_dir():
            shutil.copytree(REPOSITORY / name, folder / name, ignore=skipped)
    for name in ("context.yaml", "render.py", ".dockerignore"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def write_project(folder, context, template=None, files=None):
    texts = {"context.yaml": context, "templates/Dockerfile.j2": template, **(files or {})}
    for name, text in texts.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(dedent(text).lstrip("\n"), newline="")
    return folder


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
