"""A project's files, and `init`."""

from pinwright.project.folder import Project

__all__ = ["Project"]
