"""pinwright for Python programs. This module is the whole public API; all others may change."""

from pathlib import Path

from pinwright.common.errors import PinwrightError
from pinwright.common.findings import Finding, Severity
from pinwright.lint.mistakes import check_folder
from pinwright.project import Project
from pinwright.scan.load import image_sbom, load_inventory
from pinwright.verify.run import verify as verify_inventory

__all__ = ["Finding", "PinwrightError", "Severity", "check", "pins", "render", "sbom", "verify"]


def pins(root: str | Path, *selectors: str) -> dict[str, dict[str, str]]:
    """By variant id, each component's pin as written."""
    variants = Project.open(Path(root)).context.select(selectors)
    return {variant.id: variant.pins_as_written for variant in variants}


def render(root: str | Path, variant_id: str) -> str:
    """The variant's Dockerfile."""
    project = Project.open(Path(root))
    return project.dockerfile(project.context.variant(variant_id))


def check(root: str | Path) -> list[Finding]:
    return check_folder(Path(root).absolute())


def sbom(image: str, platform: str | None = None) -> str:
    """CycloneDX JSON."""
    return image_sbom(image, platform)


def verify(root: str | Path, variant_id: str, image_or_sbom: str) -> list[Finding]:
    project = Project.open(Path(root))
    variant = project.context.variant(variant_id)
    return verify_inventory(project, variant, load_inventory(image_or_sbom, variant.platform)).findings
