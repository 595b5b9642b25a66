#!/usr/bin/env python3
"""`pinwright render` with the defaults, flags and file names of Dynamo's render.py."""

import sys
from pathlib import Path

try:
    from pinwright.cli import main
except ImportError:
    sys.exit("pinwright is not installed for this Python. Run `make setup`, then `. .venv/bin/activate`.")

main(["--root", str(Path(__file__).parent), "render", *sys.argv[1:]], prog_name="pinwright", obj="render.py")
