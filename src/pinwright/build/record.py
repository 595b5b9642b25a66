"""One variant's build, and what came of it."""

from dataclasses import dataclass, field
from pathlib import Path

from pinwright.build.engine import BuildRequest
from pinwright.build.smoke import SmokeResult
from pinwright.common.findings import Finding
from pinwright.context import Variant
from pinwright.verify.pins import PinResult


@dataclass
class Build:
    variant: Variant
    tags: list[str]
    request: BuildRequest
    findings: list[Finding]
    pins: list[PinResult] = field(default_factory=list)
    smoke: list[SmokeResult] = field(default_factory=list)
    sbom: Path | None = None  # set once the image exists
    pushed: bool = False
