"""The options that `diff` and `bump` have in common."""

from collections.abc import Callable

import click

from pinwright.cli.output import Command
from pinwright.cli.project import complete_variant


def selector_option(name: str, purpose: str) -> Callable[[Command], Command]:
    help_text = f"{purpose} May be repeated."
    return click.option(name, multiple=True, metavar="SEL", shell_complete=complete_variant, help=help_text)


def patch_option() -> Callable[[Command], Command]:
    return click.option("--patch", is_flag=True, help="Show each distinct Dockerfile patch once.")
