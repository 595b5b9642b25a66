"""Render, build, scan, verify, audit and smoke; then, if all of that passed, push."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace

from pinwright.advisories.apply import pin_advisories
from pinwright.baselines.corpus import open_corpus
from pinwright.build.candidate import Candidate, from_dockerfile
from pinwright.build.engine import Engine
from pinwright.build.engines import choose_engine, loaded
from pinwright.build.record import Build
from pinwright.build.request import BuildOptions, overrides_of, request_for, tags_of
from pinwright.build.rules import SMOKE_SKIPPED
from pinwright.build.smoke_run import checks_of, smoke, smoke_findings
from pinwright.common.errors import PinwrightError
from pinwright.common.files import write_atomic
from pinwright.common.findings import Finding, Severity, by_variant, has_errors
from pinwright.common.progress import say
from pinwright.compliance.policy import POLICY_FILE
from pinwright.context import Variant
from pinwright.context.plan import install_plan
from pinwright.image import Image
from pinwright.image.writing import parse_destination, write_image
from pinwright.lint.context import pin_findings, tag_findings
from pinwright.lint.serving import serving_findings
from pinwright.lock.freshness import lock_state
from pinwright.lock.rules import LOCK_OVERRIDDEN
from pinwright.project import Project
from pinwright.project.render_files import RENDERED
from pinwright.project.wheels import serving_wheels
from pinwright.sbom import write_sbom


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
        if options.output:
            parse_destination(f"oci:{options.output}")
        self.engine: Engine = choose_engine(options.engine, must_work=not dry_run)
        self.builds = [self._prepared(variant) for variant in variants]

    @property
    def findings(self) -> list[Finding]:
        if len(self.builds) == 1:
            return self.builds[0].findings
        return by_variant((build.variant.id, finding) for build in self.builds for finding in build.findings)

    def run(self) -> None:
        if has_errors(self.findings):
            say("Nothing was built: the project fails checks that need no image.")
            return
        with ExitStack() as held:
            candidates = [self._build(build, held) for build in self.builds]
            if not (self._options.push or self._options.output):
                return
            if has_errors(self.findings):
                say(f"Nothing was {'pushed' if self._options.push else 'written'}, because a check failed.")
                return
            for build, candidate in zip(self.builds, candidates, strict=True):
                self._deliver(build, candidate.image)

    def _prepared(self, variant: Variant) -> Build:
        project, options = self._project, self._options
        findings = [*self._lock(variant), *tag_findings(variant)]
        findings += (replace(each, severity=Severity.ERROR) for each in pin_findings(variant) if each.package)
        findings += serving_findings(variant, serving_wheels(project.root, variant))
        findings += (replace(each, variants=()) for each in pin_advisories(project, [variant]))
        checks_of(project, variant)  # a mistake in one should not wait for the build
        request = request_for(project, variant, options, packages=True)
        return Build(variant, tags_of(variant, options), request, False, findings)

    def _lock(self, variant: Variant) -> list[Finding]:
        project = self._project
        state = lock_state(project, variant, open_corpus(project))
        if state and LOCK_OVERRIDDEN.gave(state):
            python = project.as_written.context.variant(variant.id).text("python_version")
            # The lock's wheels would not fit another Python, and could replace another vendor's packages.
            if install_plan(variant).on_vendor_image or variant.text("python_version") != python:
                del project.locks[variant.id]
        return [state] if state and state.severity is not Severity.NOTE else []

    def _build(self, build: Build, held: ExitStack) -> Candidate:
        say(f"Building {build.variant.id} with {self.engine.name}")
        candidate = held.enter_context(from_dockerfile(self._project, build, self.engine, self._options))
        build.pins = candidate.pins
        build.digest = candidate.image.digest if candidate.image.manifest else None
        # The image itself now says which advisories apply.
        early = [finding for finding in build.findings if finding.rule != "advisory"]
        build.findings = list(dict.fromkeys([*early, *candidate.findings]))
        build.sbom = self._project.root / RENDERED / f"{build.variant.id}.cdx.json"
        write_atomic(build.sbom, write_sbom(candidate.inventory))
        in_engine = (
            nullcontext(candidate.image_id) if candidate.image_id else loaded(self.engine, candidate.image)
        )
        with in_engine as build.image_id:
            self._smoke(build, build.image_id)
            for tag in build.tags:
                self.engine.add_tag(build.image_id, tag)
        return candidate

    def _smoke(self, build: Build, image_id: str) -> None:
        if not self._options.smoke:
            build.findings.append(
                SMOKE_SKIPPED.finding("--no-smoke skipped the checks.", severity=Severity.NOTE)
            )
            return
        if checks_of(self._project, build.variant):
            with closing(self.engine.sandbox(image_id)) as sandbox:
                build.smoke = smoke(self._project, build.variant, sandbox)
        build.findings += smoke_findings(build.smoke)

    def _deliver(self, build: Build, image: Image) -> None:
        if layout := self._options.output:
            write_image(image, f"oci:{layout}:{build.tags[0].rpartition(':')[2]}")
            build.output = str(layout)
        if self._options.push:
            for tag in build.tags:
                write_image(image, f"docker://{tag}")
            build.pushed = True
