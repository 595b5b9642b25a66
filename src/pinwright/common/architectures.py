"""The processor architectures that images are built for, and their spellings."""

# By the name that OCI uses, the one that `uname -m`, wheels and library folders use.
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
ARCHITECTURES = tuple(MACHINES)

_ALIASES = {machine: name for name, machine in MACHINES.items()} | {"x86-64": "amd64"}


def oci_architecture(spelling: str) -> str:
    """`x86_64` gives `amd64`. A name that is not known stays as it is."""
    return _ALIASES.get(spelling, spelling)
