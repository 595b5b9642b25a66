"""How commands print: results on stdout, everything else on stderr."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from pinwright.common.findings import Finding, Severity, has_errors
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
        folder = _project_folder()
        for finding in findings:
            if finding.severity is not Severity.NOTE:
                click.echo(report.github_annotation(finding, folder), err=True)


def given_root(ctx: click.Context | None = None) -> Path | None:
    root: Path | None = (ctx or click.get_current_context()).find_root().params.get("root")
    return root


def _project_folder() -> str:
    """The way from the top of the checkout to the project, which annotations need."""
    from pinwright.context import find_root

    top = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    root = find_root((given_root() or Path()).resolve())
    return (
        "".join(f"{part}/" for part in root.relative_to(top).parts)
        if root and root.is_relative_to(top)
        else ""
    )
