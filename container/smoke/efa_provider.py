"""Checks that NIXL's libfabric is AWS's, and that it has the EFA provider. It needs no EFA device."""

import os
import subprocess
import sys
from pathlib import Path

prefix = Path(os.environ.get("EFA_PREFIX", "/opt/amazon/efa")).resolve()
plugin = Path(os.environ.get("NIXL_PLUGIN_DIR", "/nonexistent"), "libplugin_LIBFABRIC.so")

# The loader says which file it would take: for NIXL's plugin, or else for any program.
wanted = str(plugin) if plugin.is_file() else "libfabric.so.1"
tracing = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": wanted}
trace = subprocess.run([sys.executable], env=tracing, capture_output=True, text=True, input="").stdout
found = [Path(word).resolve() for word in trace.split() if word.startswith("/") and "/libfabric" in word]
if not found:
    raise SystemExit(f"the loader finds no libfabric for {wanted}")
if prefix not in found[0].parents:
    raise SystemExit(f"{found[0]} hides the libfabric in {prefix}")

listing = subprocess.run([prefix / "bin/fi_info", "-l"], capture_output=True, text=True)
providers = [line.rstrip(":") for line in listing.stdout.splitlines() if line.endswith(":")]
if "efa" not in providers:
    raise SystemExit(f"libfabric has no efa provider, only: {', '.join(providers)} {listing.stderr}")
