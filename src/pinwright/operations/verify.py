"""Holds an image against everything that a project says about a variant."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pinwright.baselines.corpus import Corpus
from pinwright.checks.consistency import consistency_findings
from pinwright.checks.device import device_findings
from pinwright.checks.environment import base_python, python_in_use, versions_of
from pinwright.checks.locked import locked_findings, with_dependencies
from pinwright.checks.models import model_support
from pinwright.checks.pins import PinResult, hold_pins
from pinwright.context import CONTEXT_FILE, Variant
from pinwright.context.claims import Claim, claimed_models
from pinwright.context.plan import install_plan, listed_requirements, python_version
from pinwright.errors import PinwrightError
from pinwright.findings import Finding, Severity
from pinwright.inventory.model import Inventory, Package
from pinwright.models import Model, model_at, model_on_hub
from pinwright.operations.advisories import image_advisories
from pinwright.operations.baseline import open_corpus
from pinwright.operations.lock import lock_state
from pinwright.project import Project
from pinwright.requirements import marker_environment
from pinwright.wheels import serving_wheels


@dataclass(frozen=True)
class Verification:
    pins: list[PinResult]
    findings: list[Finding]


def verify(project: Project, variant: Variant, inventory: Inventory) -> Verification:
    corpus = open_corpus(project)
    captured = corpus.captured(variant)
    vendor = base_python(inventory)
    if vendor is None and captured:
        vendor = {name: copies[0] for name, copies in python_in_use(captured).items()}
    pins = hold_pins(variant, inventory)
    findings = [
        *(finding for result in pins for finding in result.findings),
        *_image(variant, inventory),
        *_lock(project, variant, inventory, corpus, vendor),
        *_serving_layer(project, variant, inventory),
        *consistency_findings(variant, inventory, vendor or {}),
        *device_findings(variant, inventory),
        *image_advisories(project, variant, inventory, captured),
        *_claims(project, variant, inventory),
    ]
    return Verification(pins, findings)


def _image(variant: Variant, inventory: Inventory) -> Iterator[Finding]:
    found = inventory.image.platform
    if found and not found.startswith(variant.platform):
        message = f"the image is for {found}, but {variant.id} is for {variant.platform}. Check the id."
        yield Finding("platform-mismatch", Severity.ERROR, None, message)
    for gap in inventory.gaps:
        if gap.ecosystem in ("pypi", "native"):
            message = f"{gap.path} was not read, so it was not checked: {gap.reason}"
            yield Finding("scan-gap", Severity.WARNING, None, message)


def _lock(
    project: Project,
    variant: Variant,
    inventory: Inventory,
    corpus: Corpus,
    vendor: Mapping[str, Package] | None,
) -> Iterator[Finding]:
    if not project.has_templates and not project.locks:
        return
    if state := lock_state(project, variant, corpus):
        # An image cannot be wrong for differing from a lock that is itself out of date.
        yield replace(state, severity=Severity.WARNING) if state.severity is Severity.ERROR else state
    elif lock := project.locks.get(variant.id):
        plan = install_plan(variant)
        tools = [wanted.name for wanted in listed_requirements(variant, "dev_requirements")]
        tools += variant.texts("unlocked_packages")
        unlocked = with_dependencies(
            tools, inventory, marker_environment(python_version(variant), variant.arch)
        )
        unlocked.update(wheel.name for wheel in serving_wheels(project.root, variant))
        unlocked.update(
            name for built in plan.source_builds for name in variant.components[built].python_packages
        )
        yield from locked_findings(lock.versions, lock.relative_path, inventory, vendor, unlocked)


def _serving_layer(project: Project, variant: Variant, inventory: Inventory) -> Iterator[Finding]:
    for wheel in serving_wheels(project.root, variant):
        if wheel.version not in (found := versions_of(python_in_use(inventory).get(wheel.name, ()))):
            message = (
                f"the image has {' and '.join(found) or 'nothing'} in place of {wheel.file}. Rebuild it."
            )
            yield Finding("serving-layer", Severity.ERROR, wheel.name, message)


def _claims(project: Project, variant: Variant, inventory: Inventory) -> Iterator[Finding]:
    for claim in claimed_models(variant):
        try:
            findings = model_support(_model(project, claim), claim, inventory).findings
        except PinwrightError as error:
            findings = (
                Finding("model-unknown", Severity.ERROR, None, f"{claim.name} is not checkable: {error}"),
            )
        yield from (replace(finding, file=CONTEXT_FILE, line=claim.line) for finding in findings)


def _model(project: Project, claim: Claim) -> Model:
    if claim.config:
        return model_at(project.root / claim.config, claim.name)
    if claim.architectures:
        return Model(claim.name, claim.architectures, claim.model_type)
    return model_on_hub(claim.name)
