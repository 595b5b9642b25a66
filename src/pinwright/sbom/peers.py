"""What other scanners need, beyond a purl, to find in our SBOM what they find in the image."""

import re

from pinwright.common.ecosystems import ecosystem_named
from pinwright.inventory.model import OperatingSystem, Package

# trivy's names for systems, where they are not the ID of os-release.
_TRIVY_SYSTEMS = {
    "rhel": "redhat",
    "almalinux": "alma",
    "amzn": "amazon",
    "ol": "oracle",
    "mariner": "cbl-mariner",
    "sle-micro": "slem",
}
# The vendor and product under which the NVD files what no package registry names.
_CPES = {
    "generic:python": "python:python",
    "golang:stdlib": "golang:go",
    "native:ffmpeg": "ffmpeg:ffmpeg",
    "native:openssl": "openssl:openssl",
    "native:x265": "multicorewareinc:x265",
    "native:nccl": "nvidia:nccl",
    "native:node": "nodejs:node.js",
}


def trivy_system_name(system: OperatingSystem) -> str:
    return _TRIVY_SYSTEMS.get(system.id, system.id)


def system_id(trivy_name: str) -> str:
    return next((own for own, theirs in _TRIVY_SYSTEMS.items() if theirs == trivy_name), trivy_name)


def cpe_of(package: Package) -> str | None:
    """None for a distribution's build, which gets fixes without a new version and has its own advisories."""
    if package.key not in _CPES or not package.version:
        return None
    owner = (package.owner or "").partition(":")[0]
    if package.ecosystem != "golang" and ecosystem_named(owner).is_system:
        return None
    version = re.sub(r"[^\w.-]", r"\\\g<0>", package.version, flags=re.ASCII)
    return f"cpe:2.3:a:{_CPES[package.key]}:{version}:*:*:*:*:*:*:*"
