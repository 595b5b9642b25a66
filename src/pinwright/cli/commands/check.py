import click

from pinwright.cli.output import exit_with_findings, format_option, given_root


@click.command("check")
@format_option("markdown")
def command(output_format: str) -> None:
    """Lint the whole project, offline.

    Renders every variant, and checks pins, locks, advisories and baselines. One run names every mistake
    in context.yaml.

    \b
    Example:
      pinwright check
    """
    from pinwright.lint.mistakes import FaultyContext, check_folder
    from pinwright.project.folder import project_root
    from pinwright.reports.findings import findings_text

    try:
        findings = check_folder(project_root(given_root()))
    except FaultyContext as error:
        # With exit status 2 there is no result on stdout, and no tally of a lint that could not finish.
        for line in findings_text(error.findings).splitlines()[:-1]:
            click.echo(line, err=True)
        raise
    exit_with_findings(findings, output_format)
