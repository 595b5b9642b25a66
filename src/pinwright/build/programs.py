"""The outside programs that pinwright runs, and how to get each."""

from dataclasses import dataclass

from pinwright.common.findings import Severity


@dataclass(frozen=True)
class Program:
    name: str
    need: str
    how_to_get: str
    absence: Severity = Severity.NOTE


PROGRAMS = (
    Program("git", "`diff` against a ref and `outdated` need it", "`apt-get install git`", Severity.WARNING),
    Program("make", "the Makefile's targets need it", "`apt-get install make`", Severity.WARNING),
    Program(
        "osv-scanner",
        "`vulns`, `patch --fix` and the VEX of `publish` need its version 2",
        "`conda install -c conda-forge osv-scanner`, or from https://github.com/google/osv-scanner/releases",
    ),
    Program(
        "cosign",
        "signing and `verify --key` need its version 3 or later",
        "`conda install -c conda-forge cosign`, or from https://github.com/sigstore/cosign/releases",
    ),
)
HOW_TO_GET_AN_ENGINE = (
    "Get Docker with buildx from https://docs.docker.com/engine/install/, "
    "or buildah with `apt-get install buildah uidmap fuse-overlayfs`."
)
