"""Copies an image by digest, attaches its evidence and signs it."""
