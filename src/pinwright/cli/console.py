"""Shows progress on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from pinwright.common.progress import Advance, Listener
from pinwright.reports.text import printable


class Console(Listener):
    def say(self, line: str) -> None:
        self.relay(f"{printable(line)}\n")

    def relay(self, text: str) -> None:
        if sys.stderr:  # None under `2>&-`
            click.echo(text, err=True, nl=False)

    @contextmanager
    def meter(self, total: int) -> Iterator[Advance]:
        if not (sys.stderr and sys.stderr.isatty()):
            yield lambda _: None
            return
        from rich import console, progress

        columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
        terminal = console.Console(stderr=True)
        with progress.Progress(*columns, console=terminal, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("", total=total or None)
            yield lambda count: bar.advance(task, count)
