"""Makes locks, and tells offline whether they are still fresh."""

from collections.abc import Callable, Collection, Sequence

from pinwright.baselines.corpus import Corpus, open_corpus
from pinwright.common.errors import PinwrightError
from pinwright.common.findings import Finding, Severity, by_variant, has_errors
from pinwright.context import Variant
from pinwright.context.plan import install_plan
from pinwright.inventory.environment import python_in_use
from pinwright.lock.inputs import LockInputs, Shipped, lock_inputs
from pinwright.lock.update import LockUpdate, Resolved, arrange
from pinwright.project import Project
from pinwright.project.lock_file import layered, read_locks

LOCK_OVERRIDDEN = "lock-overridden"


def update_locks(
    project: Project,
    variants: Sequence[Variant],
    upgrade: bool = False,
    upgrade_packages: Collection[str] = (),
    log: Callable[[str], None] = lambda _: None,
) -> LockUpdate:
    """Resolves, but writes nothing. A conflict is an error finding, and that variant's lock stays."""
    from pinwright.lock.resolve import ConflictError, resolve

    if project.context.is_dynamo:
        message = (
            "is Dynamo's, whose templates read no lock. `pinwright init DIR` writes a project that does."
        )
        raise PinwrightError(message, project.context.path)
    corpus = open_corpus(project)
    kept = {} if upgrade or upgrade_packages else {lock.inputs: lock.body for lock in project.locks.values()}
    outcomes: dict[str, Resolved | Finding] = {
        digest: Resolved(digest, body) for digest, body in kept.items()
    }
    fresh: dict[str, Resolved | None] = {}
    findings = []
    for variant in variants:
        inputs = inputs_of(variant, corpus)
        if not isinstance(inputs, LockInputs):
            if inputs:
                findings.append((variant.id, inputs))
            else:
                fresh[variant.id] = None
            continue
        if inputs.digest not in outcomes:
            log(f"Resolving {variant.id}")
            old = project.locks[variant.id].versions if variant.id in project.locks and not upgrade else {}
            try:
                entries = resolve(inputs, {name: old[name] for name in old if name not in upgrade_packages})
                outcomes[inputs.digest] = Resolved(inputs.digest, layered(entries, inputs.layer_of))
            except ConflictError as conflict:
                outcomes[inputs.digest] = Finding("lock-conflict", Severity.ERROR, None, conflict.message)
        if isinstance(outcome := outcomes[inputs.digest], Finding):
            findings.append((variant.id, outcome))
        else:
            fresh[variant.id] = outcome
    order = [cell.id for cell in project.context.cells]
    return LockUpdate(project.root, arrange(project.root, order, project.locks, fresh), by_variant(findings))


def relock(project: Project, variant_ids: Collection[str]) -> LockUpdate:
    """For those of the variants that have a lock already."""
    variants = [v for v in project.context.variants if v.id in variant_ids and v.id in project.locks]
    update = update_locks(project, variants)
    if has_errors(update.findings):
        conflict = next(finding for finding in update.findings if finding.severity is Severity.ERROR)
        raise PinwrightError(f"{conflict.variants[0]} cannot be locked. {conflict.message}")
    return update


def lock_findings(project: Project, variants: Sequence[Variant]) -> list[Finding]:
    corpus = open_corpus(project)
    findings = by_variant((v.id, found) for v in variants if (found := lock_state(project, v, corpus)))
    ids = {cell.id for cell in project.context.cells}
    for lock in read_locks(project.root):
        lock.entries  # noqa: B018  (refuses a damaged lock)
        if not ids & set(lock.variants):
            message = "no variant uses this lock. `pinwright lock` removes it."
            findings.append(Finding("lock-unused", Severity.WARNING, None, message, lock.relative_path))
    return findings


def lock_state(project: Project, variant: Variant, corpus: Corpus) -> Finding | None:
    """None where the lock is fresh, or where there is nothing to lock."""
    inputs, lock = inputs_of(variant, corpus), project.locks.get(variant.id)
    if not lock:
        message = "there is no lock, so two builds may differ. Run `pinwright lock`."
        return (
            Finding("lock-absent", Severity.NOTE, None, message) if isinstance(inputs, LockInputs) else inputs
        )
    if isinstance(inputs, LockInputs) and inputs.digest == lock.inputs:
        return None
    written = project.as_written
    if written is not project and not lock_state(written, written.context.variant(variant.id), corpus):
        message = "the overrides change the lock's inputs, so the image is not held against it."
        return Finding(LOCK_OVERRIDDEN, Severity.WARNING, None, message, lock.relative_path)
    remedy = (
        f"It {inputs.message.removeprefix('the lock ')}"
        if isinstance(inputs, Finding)
        else "Run `pinwright lock`."
    )
    message = f"the lock is stale: it was resolved from other inputs than the context gives now. {remedy}"
    return Finding("lock-stale", Severity.ERROR, None, message, lock.relative_path)


def inputs_of(variant: Variant, corpus: Corpus) -> LockInputs | Finding | None:
    """None where nothing comes from the index, and a note where an input is still missing."""
    plan = install_plan(variant)
    if not plan.requirements:
        return None
    if not plan.on_vendor_image and not variant.text("python_version"):
        message = "the lock waits for a python_version to resolve for. Set one, then run `pinwright lock`."
        return Finding("lock-deferred", Severity.NOTE, None, message)
    if not plan.on_vendor_image:
        return lock_inputs(variant, plan, {})
    if not (captured := corpus.captured(variant)):
        selector = f"framework={variant.framework},device={variant.device}"
        message = (
            f"the lock waits for the package list of {variant.from_image}. Run `pinwright baseline capture "
            f"{selector}`, then `pinwright lock`. Without a lock, a build keeps the `protected_packages`."
        )
        return Finding("lock-deferred", Severity.NOTE, None, message)
    vendor = {
        name: Shipped(package.version or "", package.requires or (), str(variant.from_image))
        for name, (package, *_) in python_in_use(captured).items()
    }
    return lock_inputs(variant, plan, vendor, captured.python.version if captured.python else None)
