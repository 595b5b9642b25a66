import click

from pinwright.cli.output import exit_with_findings, format_option
from pinwright.cli.project import open_project


@click.command("check")
@format_option("markdown")
def command(output_format: str) -> None:
    """Lint the whole project, offline.

    Renders every variant, and checks pins, locks, advisories and baselines.

    \b
    Example:
      pinwright check
    """
    from pinwright.lint.run import check_project

    exit_with_findings(check_project(open_project()), output_format)
