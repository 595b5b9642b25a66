from pathlib import Path

import click


@click.command("sbom")
@click.argument("image")
@click.option(
    "--platform", metavar="P", help="Such as linux/arm64. Default: the only one, or this machine's."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write to this file instead of stdout.",
)
def command(image: str, platform: str | None, output: Path | None) -> None:
    """Write an image's SBOM as CycloneDX JSON.

    IMAGE is a registry reference, a path, or one of oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE,
    docker-daemon:NAME, containers-storage:NAME and docker://NAME.

    \b
    Example:
      pinwright sbom vllm/vllm-openai:v0.32.0 --platform linux/amd64 -o vllm.cdx.json
    """
    from pinwright.common.files import write_atomic
    from pinwright.scan.load import image_sbom

    text = image_sbom(image, platform)
    if output is None or str(output) == "-":
        click.echo(text, nl=False)
    else:
        write_atomic(output, text)
