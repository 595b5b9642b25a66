"""A variant to Dockerfile text."""

from pinwright.render.renderer import TEMPLATES, Renderer

__all__ = ["TEMPLATES", "Renderer"]
