"""Runs a variant's smoke checks in an image."""

from collections.abc import Callable
from contextlib import closing

from pinwright.build import ENGINES, choose_engine
from pinwright.build.smoke import SmokeResult, run_check
from pinwright.common.findings import Finding, Severity
from pinwright.context import Variant
from pinwright.context.smoke import import_check, smoke_checks
from pinwright.image.reference import split_transport
from pinwright.project import Project
from pinwright.project.wheels import serving_wheels


def smoke(
    project: Project, variant: Variant, image: str, engine_name: str | None, log: Callable[[str], None]
) -> list[SmokeResult]:
    checks = smoke_checks(variant)
    imports = (
        import_check(name) for wheel in serving_wheels(project.root, variant) for name in wheel.modules
    )
    named = {check.name for check in checks} | set(variant.texts("smoke_skip"))
    checks += [check for check in imports if check.name not in named]
    if not checks:
        return []
    transport, location = split_transport(image)
    image = f"docker://{location}" if transport == "docker" else f"{transport}:{location}"
    results = []
    with closing(choose_engine(engine_name or _holder(transport)).sandbox(image)) as sandbox:
        for check in checks:
            log(f"Smoke check: {check.name}")
            results.append(run_check(check, variant, project.root, sandbox))
    return results


def smoke_findings(results: list[SmokeResult]) -> list[Finding]:
    if not results:
        return [Finding("smoke-skipped", Severity.NOTE, None, "no smoke check applies to this variant.")]
    return [result.finding for result in results if result.finding]


def _holder(transport: str) -> str | None:
    """The engine that can run an image of this form. Either can pull from a registry."""
    if transport == "docker":
        return None
    return next((engine.name for engine in ENGINES.values() if engine.transport == transport), "buildah")
