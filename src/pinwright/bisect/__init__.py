"""Finds the package at fault between two images."""
