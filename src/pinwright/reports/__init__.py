"""Formatting that all rooms share. Nothing here reads or writes a file."""
