"""The offline half of the baseline checks, and where a command finds the corpus and the policy."""

from pathlib import Path

from pinwright.baselines import CORPUS_FOLDER, Corpus
from pinwright.baselines.findings import file_findings, variant_findings
from pinwright.errors import PinwrightError
from pinwright.files import read_text
from pinwright.findings import Finding
from pinwright.policy import POLICY_FILE, Policy, load_policy
from pinwright.project import Project
from pinwright.yamlsource import MAX_BYTES


def baseline_findings(project: Project) -> list[Finding]:
    own_policy(project)  # a mistake in it would otherwise show only at the end of a build
    corpus, variants = open_corpus(project), project.context.variants
    on_files = file_findings(corpus, variants, project.root, context_text(project))
    return [*variant_findings(corpus, variants), *on_files]


def open_corpus(project: Project | None, folder: Path | None = None, manifest: Path | None = None) -> Corpus:
    """A manifest's files lie beside it, unless `folder` says otherwise."""
    if chosen := folder or (manifest and manifest.parent) or (project and project.root / CORPUS_FOLDER):
        return Corpus(chosen.absolute(), manifest and manifest.absolute())
    raise PinwrightError("no context.yaml here or in a folder above. Pass --root DIR or --manifest FILE.")


def own_policy(project: Project) -> Policy | None:
    path = project.root / POLICY_FILE
    return load_policy(path, POLICY_FILE) if path.exists() else None


def context_text(project: Project) -> str:
    return read_text(project.context.path, MAX_BYTES, "utf-8")
