import shlex
from pathlib import Path

import click

from pinwright.cli.output import log


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.argument("more_selectors", nargs=-1, metavar="[--only SEL...]")
@click.option("--only", multiple=True, metavar="SEL...", help="Write these variants alone. Default: all.")
@click.option("--keep-existing", is_flag=True, help="Where some of the files exist, write the others.")
def command(
    folder: Path, more_selectors: tuple[str, ...], only: tuple[str, ...], keep_existing: bool
) -> None:
    """Write a new project into a folder. No file is ever overwritten.

    \b
    Example:
      pinwright init images --only vllm-runtime-cuda13.0-amd64 'dynamo-frontend-cpu-*'
    """
    from pinwright.project.init import init_project

    if more_selectors and not only:
        raise click.UsageError(f"Got unexpected extra argument ({more_selectors[0]}). Put --only before it.")
    written, kept = init_project(folder, keep_existing, [*only, *more_selectors])
    for name in kept:
        log(f"Kept {name}")
    then = "pinwright list" if only else "make demo"
    click.echo(
        f"Wrote {len(written)} files. Next: cd {shlex.quote(str(folder))} && pinwright check && {then}"
    )
