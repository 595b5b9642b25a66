"""Loads the plugins of NIXL that NIXL_SMOKE_PLUGINS names, such as `UCX,POSIX`.

NIXL passes over a plugin that does not load, so an image that lacks one of its libraries still starts.
"""

import ctypes
import os
import subprocess
import sys

OF_THE_HOST = {"libcuda.so.1", "libnvidia-ml.so.1"}  # the container runtime brings these in with a GPU


def missing_libraries(plugin):
    """Asks the loader, as ldd does."""
    tracing = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": plugin}
    trace = subprocess.run([sys.executable], env=tracing, capture_output=True, text=True, input="")
    return {line.split()[0] for line in trace.stdout.splitlines() if line.endswith("not found")}


def fault_of(plugin):
    if not os.path.isfile(plugin):  # noqa: PTH113
        return "is not there"
    if missing := missing_libraries(plugin):
        return f"needs {', '.join(sorted(missing - OF_THE_HOST))}" if missing - OF_THE_HOST else None
    try:
        ctypes.CDLL(plugin, mode=os.RTLD_NOW).nixl_plugin_init()
    except (OSError, AttributeError) as error:
        return f"does not load: {error}"
    return None


if not (folder := os.environ.get("NIXL_PLUGIN_DIR")):
    raise SystemExit("the image sets no NIXL_PLUGIN_DIR")
plugins = [f"{folder}/libplugin_{name}.so" for name in os.environ.get("NIXL_SMOKE_PLUGINS", "UCX").split(",")]
if faults := [f"{plugin} {fault}" for plugin in plugins if (fault := fault_of(plugin))]:
    raise SystemExit("; ".join(faults))
