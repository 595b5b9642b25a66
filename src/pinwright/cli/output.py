"""How commands print: results on stdout, everything else on stderr."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import click

from pinwright.findings import Finding, Severity, has_errors
from pinwright.reports import findings as report
from pinwright.reports.text import as_json, printable

Command = TypeVar("Command", bound=Callable[..., Any])


def format_option(*more: str) -> Callable[[Command], Command]:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", *more], case_sensitive=False),
        default="text",
        help="How to print the result.",
    )


def log(message: str) -> None:
    click.echo(printable(message), err=True)


def exit_with_findings(
    findings: Sequence[Finding],
    output_format: str,
    lead: str = "",
    extra: Mapping[str, object] | None = None,
) -> NoReturn:
    """`lead` goes above text and Markdown findings; `extra` goes beside them in JSON."""
    if output_format == "json":
        click.echo(as_json({**report.findings_document(findings), **(extra or {})}))
    else:
        write = report.findings_markdown if output_format == "markdown" else report.findings_text
        click.echo(f"{lead}\n\n{write(findings)}" if lead else write(findings))
    annotate(findings)
    raise click.exceptions.Exit(1 if has_errors(findings) else 0)


def annotate(findings: Sequence[Finding]) -> None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for finding in findings:
            if finding.severity is not Severity.NOTE:
                click.echo(report.github_annotation(finding), err=True)
