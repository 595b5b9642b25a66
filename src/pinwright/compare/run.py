"""Compares two images or SBOMs."""

from pinwright.compare.packages import Comparison, compare
from pinwright.context.dynamo import COMPONENTS
from pinwright.project import Project
from pinwright.scan.load import load_inventory


def compare_images(project: Project | None, old: str, new: str, platform: str | None) -> Comparison:
    """Outside a project, the shipped components count as pinned."""
    components = project.context.components if project else COMPONENTS
    pinned = {key for component in components.values() for key in component.packages}
    return compare(load_inventory(old, platform), load_inventory(new, platform), pinned)
