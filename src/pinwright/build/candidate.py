"""An image that was made and is still to pass. Every later step works on this object, never on a tag."""

import gzip
import io
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pinwright.build.engine import Engine
from pinwright.build.record import Build
from pinwright.build.request import BuildOptions
from pinwright.common.findings import Finding
from pinwright.compliance.audit_run import audit_build
from pinwright.compliance.policy import POLICY_FILE
from pinwright.image import Image, open_image
from pinwright.image.documents import sha256
from pinwright.image.draft import Draft, NewLayer
from pinwright.image.writing import write_image
from pinwright.inventory.model import Inventory
from pinwright.project import Project
from pinwright.scan.load import scan_image
from pinwright.verify.pins import PinResult
from pinwright.verify.run import verify


@dataclass(frozen=True)
class Candidate:
    image: Image
    inventory: Inventory
    pins: list[PinResult]
    findings: list[Finding]  # of `verify` and `audit`
    image_id: str | None = None  # where the engine holds it already


@contextmanager
def from_dockerfile(
    project: Project, build: Build, engine: Engine, options: BuildOptions
) -> Iterator[Candidate]:
    image_id = engine.build(build.request)
    with open_image(reference := f"{engine.transport}:{image_id}") as held:
        # What leaves the engine gets its manifest now, so that the very bytes that go out are scanned.
        image = held.stored() if options.push or options.output or options.legal else held
        inventory = _scanned(image, build.tags[0], reference)
        verification = verify(project, build.variant, inventory)
        findings = list(verification.findings)
        notices: dict[str, str] = {}
        if (project.root / POLICY_FILE).exists():
            audited, notices = audit_build(project, build.variant, inventory, options.legal)
            findings += audited
        if not options.legal:
            yield Candidate(image, inventory, verification.pins, findings, image_id)
            return
        with _notices_layer(notices) as layer:
            image = Draft.on(image).with_layer(layer).image(build.tags[0])
            yield Candidate(image, _scanned(image, build.tags[0], reference), verification.pins, findings)


def _scanned(image: Image, name: str, reference: str) -> Inventory:
    with tempfile.TemporaryDirectory(prefix="pinwright-") as folder:
        if image.manifest:
            write_image(image, reference := f"oci:{folder}")
        inventory = scan_image(reference)
    return replace(inventory, image=replace(inventory.image, name=name))


@contextmanager
def _notices_layer(notices: Mapping[str, str]) -> Iterator[NewLayer]:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, text in sorted(notices.items()):
            member = tarfile.TarInfo(f"legal/{name}")
            member.size = len(data := text.encode())
            tar.addfile(member, io.BytesIO(data))
    stored = gzip.compress(archive.getvalue(), mtime=0)
    with tempfile.NamedTemporaryFile(prefix="pinwright-legal-") as file:
        (path := Path(file.name)).write_bytes(stored)
        yield NewLayer(
            path, sha256(stored), len(stored), sha256(archive.getvalue()), created_by="pinwright: /legal"
        )
