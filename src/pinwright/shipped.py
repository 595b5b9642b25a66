"""The project that comes with pinwright."""

from pathlib import Path


def shipped_root() -> Path:
    """Inside the package where a wheel put it there, else the checkout that this file is in."""
    package = Path(__file__).parent
    packed = package / "shipped_project"
    return packed if packed.is_dir() else package.parents[1]
