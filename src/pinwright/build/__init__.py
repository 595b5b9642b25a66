"""Runs a container engine: builds images, and runs commands in them."""
