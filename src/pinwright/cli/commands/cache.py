import click

from pinwright.cli.output import format_option
from pinwright.reports.text import as_json, plural

_DAY = 24 * 3600


@click.group("cache")
def command() -> None:
    """Show or shrink the scan cache, which lives in $PINWRIGHT_CACHE_DIR or the user's cache folder.

    \b
    Example:
      pinwright cache info
    """


@command.command()
@format_option()
def info(output_format: str) -> None:
    """Show where the cache is and what it holds.

    \b
    Example:
      pinwright cache info --format json
    """
    from pinwright.inventory.cache import Cache
    from pinwright.scan.report import megabytes

    cache = Cache()
    files = list(cache.files())
    kinds = [file.kind for file in files if not file.stale]
    layers, sboms = kinds.count("layer"), kinds.count("sbom")
    size, stale = sum(file.size for file in files), sum(file.size for file in files if file.stale)
    if output_format == "json":
        counts = {"layers": layers, "sboms": sboms, "bytes": size, "stale_bytes": stale}
        click.echo(as_json({"path": str(cache.root), **counts}))
    else:
        held = f"{plural(layers, 'layer')}, {plural(sboms, 'SBOM')}"
        click.echo(f"{cache.root}: {held}, {megabytes(size)}, of which {megabytes(stale)} are stale.")


@command.command()
@click.option(
    "--days", type=click.IntRange(0, 100_000), default=30, show_default=True, help="Keep what was used since."
)
@click.option("--all", "everything", is_flag=True, help="Empty the cache.")
@format_option()
def prune(days: int, everything: bool, output_format: str) -> None:
    """Delete entries that are long unused, or that another version of the scanner made.

    \b
    Example:
      pinwright cache prune --days 7
    """
    from pinwright.inventory.cache import Cache
    from pinwright.scan.report import megabytes

    removed = Cache().prune(float("-inf") if everything else days * _DAY)
    size = sum(file.size for file in removed)
    if output_format == "json":
        click.echo(as_json({"removed": len(removed), "bytes": size}))
    else:
        click.echo(f"Removed {plural(len(removed), 'file')}, {megabytes(size)}.")
