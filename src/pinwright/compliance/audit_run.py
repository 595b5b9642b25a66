"""Audits an image's licences, and makes the files that go with the verdict."""

from dataclasses import dataclass, replace
from pathlib import Path

from pinwright.baselines.corpus import open_corpus
from pinwright.common.files import write_atomic
from pinwright.common.findings import Finding, Severity
from pinwright.compliance import rules
from pinwright.compliance.audit import Audit, Boundary, audit
from pinwright.compliance.baseline_findings import capture_command, missing_file, staleness
from pinwright.compliance.offline import own_policy
from pinwright.compliance.policy import POLICY_FILE, LicenseWaiver, Policy, load_policy
from pinwright.compliance.report import NOTICES_FILE, notices, packages_csv, without_text
from pinwright.compliance.verdicts import above_base_layers, added_packages, unused_findings, unused_waivers
from pinwright.context import Variant
from pinwright.context.baseline_rule import BASELINE_STALE
from pinwright.image.platforms import Platform
from pinwright.inventory.model import Inventory
from pinwright.project import Project
from pinwright.project.baseline_manifest import context_image, file_name
from pinwright.project.shipped import shipped_root
from pinwright.reports.text import plural
from pinwright.sbom import write_sbom
from pinwright.scan.load import load_inventory
from pinwright.verify.pins import PinResult, match_pins


@dataclass(frozen=True)
class AuditOptions:
    variant: str | None = None
    baseline: str | None = None
    no_baseline: bool = False
    policy: Path | None = None
    platform: str | None = None
    out: Path | None = None
    spdx: bool = False
    html: Path | None = None


@dataclass(frozen=True)
class AuditResult:
    audit: Audit
    unused: list[LicenseWaiver]
    written: list[Path]


def choose_policy(project: Project | None, given: Path | None = None) -> Policy:
    if given:
        return load_policy(given, str(given))
    own = own_policy(project) if project else None
    return own or load_policy(shipped_root() / POLICY_FILE, None)


def audit_build(
    project: Project, variant: Variant, inventory: Inventory, legal: bool = True
) -> tuple[list[Finding], dict[str, str]]:
    """The findings, and with `legal` the files for /legal by name."""
    result = audit(inventory, _variant_boundary(project, variant, inventory), choose_policy(project))
    return list(result.findings), _legal_files(result) if legal else {}


def audit_image(project: Project | None, image_or_sbom: str, options: AuditOptions) -> AuditResult:
    policy = choose_policy(project, options.policy)
    variant = project.context.variant(options.variant) if project and options.variant else None
    if variant and options.platform:
        Platform.parse(options.platform).require_of(variant.platform, variant.id)
    inventory = load_inventory(image_or_sbom, variant.platform if variant else options.platform)
    variant = variant or _variant_built(project, inventory)
    result = audit(inventory, _boundary(project, variant, inventory, options), policy)
    pins: list[PinResult] = match_pins(variant, inventory) if variant else []
    unused = unused_waivers(result.verdicts, policy) if policy.file else []
    findings = [
        *result.findings,
        *(finding for pin in pins for finding in pin.findings),
        *unused_findings(unused, policy),
        *(_missing_texts(result) if options.out else ()),
    ]
    result = replace(result, findings=tuple(findings))
    files = (
        {options.out / name: text for name, text in _legal_files(result, options.spdx).items()}
        if options.out
        else {}
    )
    if options.html:
        from pinwright.compliance.audit_page import audit_page

        files[options.html] = audit_page(result, variant, pins)
    for path, text in files.items():
        write_atomic(path, text)
    return AuditResult(result, unused, list(files))


def _variant_built(project: Project | None, inventory: Inventory) -> Variant | None:
    """The templates label an image with its variant's id, and `build` tags it so."""
    name = inventory.image.variant or inventory.image.name.partition("@")[0].rpartition(":")[2]
    return next((each for each in project.context.variants if each.id == name), None) if project else None


def _boundary(
    project: Project | None, variant: Variant | None, inventory: Inventory, options: AuditOptions
) -> Boundary:
    if options.baseline:
        baseline = load_inventory(options.baseline, inventory.image.platform or options.platform)
        return Boundary(added_packages(inventory, baseline), baseline.image.name)
    if options.no_baseline:
        return Boundary(inventory.packages, None)
    if project and variant:
        return _variant_boundary(project, variant, inventory)
    flags = "--variant ID or --baseline" if project else "--baseline"
    message = f"The whole image was audited. To leave out the vendor's part, pass {flags} IMAGE_OR_SBOM."
    return Boundary(inventory.packages, None, [rules.BASELINE_ABSENT.finding(message)])


def _variant_boundary(project: Project, variant: Variant, inventory: Inventory) -> Boundary:
    if not (image := context_image(variant)):
        return Boundary(inventory.packages, None)
    corpus, stem = open_corpus(project), variant.text("baseline_sbom")
    row, command = corpus.row(variant), capture_command(image, [variant.platform])
    findings = []
    if stem and (fault := staleness(corpus, variant, image, stem)):
        message = f"The baseline {stem} is stale: {fault}. Run {command}."
        findings.append(BASELINE_STALE.finding(message, severity=Severity.WARNING))
    name = row.baseline_file if row else stem and Path(file_name(stem, variant.platform)).name
    if name and (baseline := corpus.inventory(name)):
        return Boundary(
            added_packages(inventory, baseline), f"{row.baseline} ({name})" if row else name, findings
        )
    if row:
        findings.append(missing_file(corpus, row, row.baseline_file, project.root))
    count = inventory.image.base_layers
    instead = f"its own base ({plural(count, 'layer')})" if count else None
    done = f"what the image adds to {instead}" if instead else "the whole image"
    message = f"There is no baseline, so {done} was audited. Run {command}."
    findings.append(rules.BASELINE_ABSENT.finding(message))
    return Boundary(above_base_layers(inventory), instead, findings)


def _missing_texts(result: Audit) -> list[Finding]:
    if not (count := len(without_text(result))):
        return []
    cause = "An SBOM holds none: audit the image." if result.inventory.files is None else "It lists them."
    message = f"{NOTICES_FILE} has no licence text for {plural(count, 'package')}. {cause}"
    return [rules.NOTICES_INCOMPLETE.finding(message)]


def _legal_files(result: Audit, spdx: bool = False) -> dict[str, str]:
    files = {
        NOTICES_FILE: notices(result),
        "added.cdx.json": write_sbom(result.added),
        "added.csv": packages_csv(result),
    }
    if spdx:
        from pinwright.sbom.spdx import write_spdx

        files["added.spdx.json"] = write_spdx(result.added)
    return files
