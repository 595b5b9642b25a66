import click

from pinwright.reports.text import as_json


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of context.yaml, for an editor.

    \b
    Example:
      pinwright schema > context.schema.json
    """
    from pinwright.context.schema import json_schema

    click.echo(as_json(json_schema()))
