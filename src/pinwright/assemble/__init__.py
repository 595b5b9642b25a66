"""Wheels to layers: `assemble` and `patch`."""
