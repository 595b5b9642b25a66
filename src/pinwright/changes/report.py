"""A diff as text, JSON and Markdown."""

import re
from collections.abc import Sequence

import click

from pinwright.changes.expect import RULE
from pinwright.changes.model import Change, Diff
from pinwright.changes.summary import Group, groups, patches
from pinwright.common.findings import Finding
from pinwright.context.describe import describe
from pinwright.reports.findings import findings_document, findings_markdown, findings_text
from pinwright.reports.text import as_json, markdown_text, plural, printable

_WIDTH = 110
_PATCH_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def diff_report(
    diff: Diff,
    output_format: str,
    findings: Sequence[Finding] | None = None,
    with_patches: bool = False,
    context_patch: str = "",
) -> str:
    """`findings` is None where nothing was checked."""
    shown = patches(diff) if with_patches else []
    if output_format == "json":
        return as_json(_document(diff, findings, shown if with_patches else None))
    if output_format == "markdown":
        return "\n\n".join(filter(None, _markdown(diff, findings, shown, context_patch)))
    return "\n\n".join(filter(None, _text(diff, findings, shown, context_patch)))


def _document(
    diff: Diff, findings: Sequence[Finding] | None, shown: Sequence[tuple[list[str], str]] | None
) -> dict[str, object]:
    return {
        "changed": [_change_document(change) for change in diff.changed],
        "added": [variant.id for variant in diff.added],
        "removed": [variant.id for variant in diff.removed],
        "unchanged": diff.unchanged,
        **({"notes": diff.notes} if diff.notes else {}),
        **({} if shown is None else {"patches": [{"variants": ids, "patch": text} for ids, text in shown]}),
        **({} if findings is None else findings_document(findings)),
    }


def _change_document(change: Change) -> dict[str, object]:
    details = {"templates": change.templates, "files": change.files, "lock": change.lock}
    return {"id": change.id, "values": change.values, **{name: d for name, d in details.items() if d}}


def _text(
    diff: Diff, findings: Sequence[Finding] | None, shown: Sequence[tuple[list[str], str]], context_patch: str
) -> list[str]:
    blocks = [_coloured(context_patch)]
    for group in groups(diff):
        lines = [click.style(printable(_heading(group, diff)), bold=True)]
        ids = [variant.id for variant in group.variants]
        for label, items in (("cause", group.causes), ("lock", group.lock), ("variants", ids)):
            if items:
                lines.append(_wrapped(f"  {label}: ", items))
        blocks.append("\n".join(lines))
    blocks += [f"{_wrapped('In ', ids)}:\n{_coloured(text)}" for ids, text in shown]
    blocks.append("\n".join([*(f"note: {printable(note)}" for note in diff.notes), _tally(diff)]))
    if strays := _strays(findings):
        blocks.append(_wrapped("Outside --expect: ", strays))
    return [*blocks, "" if findings is None else findings_text(findings)]


def _markdown(
    diff: Diff, findings: Sequence[Finding] | None, shown: Sequence[tuple[list[str], str]], context_patch: str
) -> list[str]:
    blocks = ["### What this changes", f"**{_tally(diff)}**", _fenced(context_patch)]
    for group in groups(diff):
        blocks.append(f"#### {markdown_text(_heading(group, diff))}")
        blocks.append(f"Cause: {markdown_text(', '.join(group.causes))}")
        blocks.append(_folded(f"{plural(len(group.lock), 'package')} in the lock", group.lock))
        blocks.append(_folded("Variants", [variant.id for variant in group.variants]))
    for ids, text in shown:
        blocks += [_folded(f"Dockerfile patch of {plural(len(ids), 'variant')}", ids), _fenced(text)]
    blocks += [f"Note: {markdown_text(note)}" for note in diff.notes]
    blocks.append("" if findings is None else findings_markdown(findings))
    return [*blocks, _folded("Outside the expected scope", _strays(findings))]


def _heading(group: Group, diff: Diff) -> str:
    count = len(group.variants)
    where = describe(group.variants, diff.variants) if count > 1 else group.variants[0].id
    return f"{', '.join(group.what)}: {plural(count, 'variant')}, {where}"


def _tally(diff: Diff) -> str:
    matrix = [
        f"{len(found)} {what}" for found, what in ((diff.added, "added"), (diff.removed, "removed")) if found
    ]
    return ", ".join(
        [f"{plural(len(diff.changed), 'variant')} changed", *matrix, f"{diff.unchanged} identical."]
    )


def _strays(findings: Sequence[Finding] | None) -> list[str]:
    return list(dict.fromkeys(name for f in findings or () if f.rule == RULE for name in f.variants))


def _wrapped(lead: str, items: Sequence[str]) -> str:
    lines = [lead + printable(items[0])]
    for item in map(printable, items[1:]):
        if len(lines[-1]) + len(item) + 2 < _WIDTH:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = [f"{lines[-1]},", f"    {item}"]
    return "\n".join(lines)


def _patch_lines(patch: str) -> list[str]:
    return [printable(line.expandtabs()) for line in patch.splitlines()]


def _coloured(patch: str) -> str:
    return "\n".join(click.style(line, fg=_PATCH_COLOURS.get(line[:1])) for line in _patch_lines(patch))


def _fenced(patch: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", patch))])
    return "\n".join([f"{fence}diff", *_patch_lines(patch), fence]) if patch else ""


def _folded(title: str, items: Sequence[str]) -> str:
    bullets = "".join(f"- {markdown_text(item)}\n" for item in items)
    return f"<details><summary>{title}</summary>\n\n{bullets}\n</details>" if items else ""
