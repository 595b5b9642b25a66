"""Prints the version of the UCX that NIXL loads, by asking through NIXL's own plugin."""

import ctypes
import os

plugin = ctypes.CDLL(f"{os.environ['NIXL_PLUGIN_DIR']}/libplugin_UCX.so", mode=os.RTLD_LAZY)
plugin.ucp_get_version_string.restype = ctypes.c_char_p
print(plugin.ucp_get_version_string().decode())
