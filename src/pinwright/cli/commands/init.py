import shlex
from pathlib import Path

import click

from pinwright.cli.output import log


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--keep-existing", is_flag=True, help="Where some of the files exist, write the others.")
def command(folder: Path, keep_existing: bool) -> None:
    """Write the shipped project into a folder. No file is ever overwritten.

    \b
    Example:
      pinwright init images
    """
    from pinwright.project.init import init_project

    written, kept = init_project(folder, keep_existing)
    for name in kept:
        log(f"Kept {name}")
    click.echo(
        f"Wrote {len(written)} files. Next: cd {shlex.quote(str(folder))} && pinwright check && make demo"
    )
