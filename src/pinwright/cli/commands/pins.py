import click

from pinwright.cli.output import format_option, log
from pinwright.cli.project import open_project, selectors_argument, set_option


@click.command("pins")
@selectors_argument()
@set_option()
@format_option("markdown")
def command(selectors: tuple[str, ...], overrides: dict[str, str], output_format: str) -> None:
    """Show the table of versions.

    \b
    Example:
      pinwright pins framework=vllm,target=runtime
    """
    from pinwright.reports.context import pins_report

    context = open_project(overrides).context
    for note in context.notes:
        log(f"note: {note}")
    click.echo(pins_report(context.select(selectors), output_format))
