"""The stored SBOMs of vendors' images, and the manifest that says which image each belongs to."""

from pinwright.baselines.corpus import Corpus

__all__ = ["Corpus"]
