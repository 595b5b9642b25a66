"""What a project changes against a folder or its history."""

from pinwright.changes.compare import compare
from pinwright.changes.model import Diff
from pinwright.changes.states import open_states
from pinwright.project import Project


def diff_against(project: Project, other: str) -> Diff:
    with open_states(project, other) as states:
        return compare(states)
