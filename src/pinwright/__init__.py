"""Builds container images for LLM serving and proves what is in them."""
