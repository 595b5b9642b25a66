"""Versions that are known to be bad, alone or together."""
