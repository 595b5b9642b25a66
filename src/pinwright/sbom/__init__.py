"""An inventory to and from CycloneDX JSON."""

from pathlib import Path

from pinwright.inventory.model import Inventory

__all__ = ["read_sbom", "write_sbom"]


def write_sbom(inventory: Inventory) -> str:
    """CycloneDX 1.6: the same bytes for the same inventory."""
    from pinwright.sbom.writer import document_text

    return document_text(inventory)


def read_sbom(path: Path | str) -> Inventory:
    """Our own SBOM gives back its inventory; another tool's gives what it states."""
    from pinwright.sbom.reader import read_file

    return read_file(Path(path))
