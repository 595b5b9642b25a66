import click

from pinwright.cli.output import exit_with_findings, format_option, log
from pinwright.cli.project import open_project, selectors_argument
from pinwright.common.findings import has_errors


@click.command("lock")
@selectors_argument()
@click.option("--check", is_flag=True, help="Only say, offline, whether a lock is stale.")
@click.option("--upgrade", is_flag=True, help="Move every package to its newest allowed release.")
@click.option("--upgrade-package", multiple=True, metavar="NAME", help="Move only this one.")
@format_option("markdown")
def command(
    selectors: tuple[str, ...],
    check: bool,
    upgrade: bool,
    upgrade_package: tuple[str, ...],
    output_format: str,
) -> None:
    """Lock each variant's Python packages, with hashes.

    The index is the one in UV_DEFAULT_INDEX or PIP_INDEX_URL. After a conflict, nothing is written.

    \b
    Example:
      pinwright lock 'vllm-standalone-*'
    """
    from packaging.utils import canonicalize_name

    from pinwright.lock.locking import lock_findings, update_locks

    if check and (upgrade or upgrade_package):
        raise click.UsageError("--check changes nothing, so it cannot upgrade.")
    project = open_project()
    variants = project.context.select(selectors)
    if check:
        exit_with_findings(lock_findings(project, variants), output_format)
    update = update_locks(project, variants, upgrade, set(map(canonicalize_name, upgrade_package)), log)
    done = [] if has_errors(update.findings) else update.apply()
    exit_with_findings(update.findings, output_format, "\n".join(done))
