"""Checks an image against a variant, and says which models it supports."""
