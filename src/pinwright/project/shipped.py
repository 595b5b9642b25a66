"""The project that comes with pinwright."""

from pathlib import Path

# pyproject.toml packs the same entries into the wheel.
ENTRIES = (
    ".dockerignore",
    ".gitattributes",
    ".github/workflows",
    ".gitignore",
    ".pre-commit-config.yaml",
    "Makefile",
    "compliance",
    "container/bin",
    "container/locks",
    "container/smoke",
    "container/wheels/README.md",
    "context.schema.json",
    "context.yaml",
    "render.py",
    "scripts",
    "templates",
)
_OWN_CI = ".github/workflows/ci.yml"


def shipped_root() -> Path:
    """Inside the package where a wheel put it there, else the checkout that this file is in."""
    package = Path(__file__).parents[1]
    packed = package / "shipped_project"
    return packed if packed.is_dir() else package.parents[1]


def shipped_files() -> dict[str, Path]:
    root = shipped_root()
    found = (path for entry in ENTRIES for path in (root / entry, *sorted((root / entry).rglob("*"))))
    files = {path.relative_to(root).as_posix(): path for path in found if path.is_file()}
    return {name: path for name, path in files.items() if name != _OWN_CI and "__pycache__" not in name}
