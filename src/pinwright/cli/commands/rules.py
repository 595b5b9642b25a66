import click

from pinwright.cli.output import format_option
from pinwright.common.errors import PinwrightError, did_you_mean


@click.command("rules")
@click.argument("rule_id", metavar="[RULE]", required=False)
@format_option("markdown")
def command(rule_id: str | None, output_format: str) -> None:
    """Explain the rules that findings name.

    \b
    Example:
      pinwright rules pin-mismatch
    """
    from pinwright.cli.catalogue import all_rules
    from pinwright.reports.rules import rules_report

    rules = all_rules()
    chosen = [rule for rule in rules if rule_id is None or rule.id == rule_id.lower()]
    if rule_id is not None and not chosen:
        hint = did_you_mean(rule_id, [rule.id for rule in rules]) or " `pinwright rules` lists them."
        raise PinwrightError(f"there is no rule {rule_id}.{hint}")
    click.echo(rules_report(chosen, output_format))
