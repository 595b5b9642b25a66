"""What a test needs of the machine. Its lack skips the test on a workstation, and fails it in CI."""

import os
import shutil

import pytest


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def need_program(name):
    """The path of a real program."""
    return shutil.which(name) or unavailable(f"{name} is not installed")
