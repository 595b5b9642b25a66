import click

from pinwright.cli.output import exit_with_findings, format_option
from pinwright.cli.project import open_project, set_option, variant_argument


@click.command("verify")
@variant_argument()
@click.argument("image", metavar="IMAGE_OR_SBOM")
@set_option()
@format_option("markdown")
def command(variant_id: str, image: str, overrides: dict[str, str], output_format: str) -> None:
    """Hold an image against a variant's pins, lock and claims.

    \b
    Example:
      pinwright verify vllm-runtime-xpu-amd64 registry.example/vllm:xpu
    """
    from pinwright.scan.load import load_inventory
    from pinwright.verify.report import pins_document, pins_table
    from pinwright.verify.run import verify

    project = open_project(overrides)
    variant = project.context.variant(variant_id)
    result = verify(project, variant, load_inventory(image, variant.platform))
    table = pins_table(result.pins, output_format)
    exit_with_findings(result.findings, output_format, table, {"pins": pins_document(result.pins)})
