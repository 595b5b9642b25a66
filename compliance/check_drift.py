#!/usr/bin/env python3
"""`pinwright baseline drift`, under the name of Dynamo's script."""

import sys
from pathlib import Path

try:
    from pinwright.cli import main
except ImportError:
    sys.exit("pinwright is not installed for this Python. Run `make setup`, then `. .venv/bin/activate`.")

root = Path(__file__).absolute().parent.parent
main(["--root", str(root), "baseline", "drift", *sys.argv[1:]], prog_name="pinwright")
