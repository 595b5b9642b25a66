import click

from pinwright.cli.output import exit_with_findings, format_option
from pinwright.cli.project import optional_project
from pinwright.reports.text import table


@click.command("doctor")
@format_option()
def command(output_format: str) -> None:
    """Say which engine, credentials and cache would be used, and what is missing.

    \b
    Example:
      pinwright doctor
    """
    from pinwright.build.doctor import Examination

    found = Examination(optional_project)
    exit_with_findings(
        found.findings, output_format, table(("what", "uses"), found.facts.items()), found.facts
    )
