# What looks like a fault to the loader and is none. A project adds its own in compliance/loading.yaml.
schema: 1

from_host:
  - libraries: [libcuda.so, libcuda.so.1, libcudadebugger.so.1, libnvidia-*.so*, libnvcuvid.so.1, libnvoptix.so.1]
    symbols: ["cu[A-Z]*", cuvid*, nvml*, NvEncode*]
    devices: [cuda]
    reason: NVIDIA's container toolkit mounts the driver's libraries.

preloaded:
  - paths: [torch/lib/libtorch_global_deps.so]
    global: true
    reason: "`import torch` opens it first, and it brings in the CUDA libraries."
  - paths: [torch/_C.*.so]
    reason: A server imports torch before any extension that links torch's libraries.

optional:
  - paths: [/usr/lib/debug/*]
    reason: These hold only debugging information.
  - paths: ["*nixl*/libplugin_*.so", "*nixl*/libtelemetry_exporter_*.so"]
    reason: NIXL offers the back ends and exporters that load, and skips the others.
  - paths: ["ucx/libuc[mstx]_*"]
    reason: UCX has a module for each kind of hardware, and skips those that do not load.
