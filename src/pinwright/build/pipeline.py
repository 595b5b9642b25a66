"""Render, build, scan, verify, audit and smoke; then, if all of that passed, push."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pinwright.advisories.apply import pin_advisories
from pinwright.baselines.corpus import open_corpus
from pinwright.build import choose_engine
from pinwright.build.engine import BuildRequest, Engine
from pinwright.build.process import stream
from pinwright.build.record import Build
from pinwright.build.request import BuildOptions, overrides_of, request_for, secret_environment, tags_of
from pinwright.build.smoke_run import smoke, smoke_findings
from pinwright.common.errors import PinwrightError
from pinwright.common.files import write_atomic
from pinwright.common.findings import Finding, Severity, by_variant, has_errors
from pinwright.compliance.audit_run import audit_build
from pinwright.compliance.policy import POLICY_FILE
from pinwright.context import Variant
from pinwright.context.plan import install_plan
from pinwright.lint.context import pin_findings, tag_findings
from pinwright.lint.serving import serving_findings
from pinwright.lock.locking import LOCK_OVERRIDDEN, lock_state
from pinwright.project import Project
from pinwright.project.render_files import RENDERED
from pinwright.project.wheels import serving_wheels
from pinwright.sbom import write_sbom
from pinwright.scan.load import scan_image
from pinwright.verify.run import verify


class Builder:
    """Making one renders the Dockerfiles and runs the checks that need no image."""

    def __init__(
        self, project: Project, selectors: Sequence[str], options: BuildOptions, dry_run: bool
    ) -> None:
        self._options = options
        self._project = project.with_overrides(overrides_of(project, options))
        variants = self._project.context.select(selectors)
        if len(variants) > 1 and (options.output or not all("{id}" in tag for tag in options.tags)):
            raise PinwrightError(
                f"{len(variants)} variants are selected: put {{id}} in each --tag, and leave out --output."
            )
        if options.legal and not (project.root / POLICY_FILE).exists():
            raise PinwrightError(f"--legal needs {POLICY_FILE}. `pinwright init DIR` writes one to copy.")
        self.engine: Engine = choose_engine(options.engine, must_work=not dry_run)
        self.builds = [self._prepared(variant) for variant in variants]

    @property
    def findings(self) -> list[Finding]:
        if len(self.builds) == 1:
            return self.builds[0].findings
        return by_variant((build.variant.id, finding) for build in self.builds for finding in build.findings)

    def run(self, log: Callable[[str], None]) -> None:
        if has_errors(self.findings):
            log("Nothing was built: the project fails checks that need no image.")
            return
        for build in self.builds:
            self._build(build, log)
        if self._options.push and has_errors(self.findings):
            log("Nothing was pushed, because a check failed.")
        elif self._options.push:
            for build in self.builds:
                for tag in build.tags:
                    self.engine.push(tag)
                build.pushed = True

    def _prepared(self, variant: Variant) -> Build:
        project, options = self._project, self._options
        findings = [*self._lock(variant), *tag_findings(variant)]
        findings += (replace(each, severity=Severity.ERROR) for each in pin_findings(variant) if each.package)
        findings += serving_findings(variant, serving_wheels(project.root, variant))
        findings += (replace(each, variants=()) for each in pin_advisories(project, [variant]))
        return Build(variant, tags_of(variant, options), request_for(project, variant, options), findings)

    def _lock(self, variant: Variant) -> list[Finding]:
        project = self._project
        state = lock_state(project, variant, open_corpus(project))
        if state and state.rule == LOCK_OVERRIDDEN:
            python = project.as_written.context.variant(variant.id).text("python_version")
            # The lock's wheels would not fit another Python, and could replace another vendor's packages.
            if install_plan(variant).on_vendor_image or variant.text("python_version") != python:
                del project.locks[variant.id]
        return [state] if state and state.severity is not Severity.NOTE else []

    def _build(self, build: Build, log: Callable[[str], None]) -> None:
        project, variant, tag, options = self._project, build.variant, build.tags[0], self._options
        image = f"{self.engine.transport}:{tag}"
        log(f"Building {variant.id} with {self.engine.name}")
        self._run_engine(build.request)
        inventory = scan_image(image)
        verification = verify(project, variant, inventory)
        build.pins = verification.pins
        # The image itself now says which advisories apply.
        early = [finding for finding in build.findings if finding.rule != "advisory"]
        build.findings = list(dict.fromkeys([*early, *verification.findings]))
        if (project.root / POLICY_FILE).exists():
            findings, notices = audit_build(project, variant, inventory, options.legal)
            build.findings += findings
            if options.legal:
                self._add_notices(build.request, notices)
                inventory = scan_image(image)
        build.sbom = project.root / RENDERED / f"{variant.id}.cdx.json"
        write_atomic(build.sbom, write_sbom(inventory))
        if options.smoke:
            build.smoke = smoke(project, variant, image, self.engine.name, log)
            build.findings += smoke_findings(build.smoke)
        else:
            build.findings.append(
                Finding("smoke-skipped", Severity.NOTE, None, "--no-smoke skipped the checks.")
            )
        for another in build.tags[1:]:
            self.engine.add_tag(tag, another)
        if options.output:
            options.output.parent.mkdir(parents=True, exist_ok=True)
            self.engine.export(tag, options.output)

    def _add_notices(self, request: BuildRequest, notices: Mapping[str, str]) -> None:
        """The notices come from the finished image, so they are a last layer on top of it."""
        with tempfile.TemporaryDirectory(prefix="pinwright-legal-") as name:
            folder = Path(name)
            for relative, text in notices.items():
                write_atomic(folder / "legal" / relative, text)
            write_atomic(folder / "Dockerfile", f"FROM {request.tag}\nCOPY legal/ /legal/\n")
            self._run_engine(BuildRequest(folder / "Dockerfile", folder, request.platform, request.tag, {}))

    def _run_engine(self, request: BuildRequest) -> None:
        stream(self.engine.build_command(request), f"building {request.tag}", secret_environment())
