"""Keeps credentials in addresses out of logs, messages and SBOMs."""

import re


def without_credentials(text: str) -> str:
    """Without the user, password and query of any address in it."""
    return re.sub(r"(://[^\s?']*)\?[^\s']*", r"\1", re.sub(r"(?<=://)[^/\s]*@", "", text))
