"""Follows a page of the docs as its reader would, in one shell.

| In the page | What happens |
|---|---|
| A `console` block | Each `$ command` runs, and must print the lines below it. `...` stands for any lines. |
| A block after a line that ends in "as `FILE`:" | It is saved as that file. |
| A `diff` block after a line that ends in "`FILE`:" | It is applied to that file. |
"""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

_BLOCK = re.compile(r"^(?:([^\n]*:)\n\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_END = "-- exit status "

_VERSION = r"(?<![\w.])v?\d+(?:\.\d+)+(?:[.-]?[a-z]+\d+)?(?![\d.]*\d)"
# What depends on the day, the machine or the index. A count of errors never does.
_VARYING = (
    r"\b[0-9a-f]{16,64}\b",
    r"[\d.]+ [kMG]B",
    r"\d+ (?:of \d+ )?(?:file|package|wheel|layer|run|warning|note)s?\b",
    r"\d+ unchanged",
    r"(?<=context\.yaml:)\d+",
)


class Shell:
    def __init__(self, process, stand_ins):
        """`stand_ins` maps what the page says to what this run uses in its place."""
        self._process, self._stand_ins = process, stand_ins

    def run(self, command):
        """The exit status, and stdout and stderr together."""
        self._process.stdin.write(f'{{ {self._with_stand_ins(command)}\n}} </dev/null\necho "{_END}$?"\n')
        self._process.stdin.flush()
        output = ""
        while _END not in (line := self._process.stdout.readline()):
            assert line, f"the shell ended in: {command}\n{output}"
            output += line
        last, _, status = line.partition(_END)
        output += f"{last}\n" if last else ""
        for shown, real in self._stand_ins.items():
            output = output.replace(real, shown)
        return int(status), output

    def save(self, name, text):
        (self.folder / name).write_text(self._with_stand_ins(text))

    def _with_stand_ins(self, text):
        for shown, real in self._stand_ins.items():
            text = text.replace(shown, real)
        return text

    @property
    def folder(self):
        return Path(f"/proc/{self._process.pid}/cwd").resolve()


@contextmanager
def open_shell(folder, environment, stand_ins):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        ["bash"], cwd=folder, env=environment, text=True, start_new_session=True, **streams
    ) as process:
        try:
            yield Shell(process, stand_ins)
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # with what a page left running


def follow(page, shell):
    blocks = _BLOCK.findall(page.read_text())
    typed = "".join(
        "\n".join(command for command, _ in _COMMAND.findall(body)) if kind == "console" else body
        for _, kind, body in blocks
    )
    for lead, kind, body in blocks:
        if kind == "console":
            for command, shown in _COMMAND.findall(body):
                _run(shell, command, shown, set(re.findall(_VERSION, typed)), page)
        elif kind == "diff":
            _apply(body, shell.folder / re.search(r"`([^`]+)`:$", lead)[1])
        elif saved := re.search(r"as `([^`]+)`:$", lead):
            shell.save(saved[1], body)


def _run(shell, command, shown, own_versions, page):
    status, output = shell.run(command)
    report = f"{page.name}\n$ {command}\n{output}\nThe page shows:\n{shown}"
    assert prints(output, shown, own_versions), report
    expected = 2 if re.search(r"(?m)^error: ", shown) else 1 if re.search(r"(?m)^Failed: ", shown) else 0
    assert status == expected, report


def prints(output, shown, own_versions=()):
    """A version counts only where the reader typed it. Blank lines and the width of columns do not count."""

    def settled(text):
        for varying in _VARYING:
            text = re.sub(varying, "*", text)
        text = re.sub(_VERSION, lambda found: found[0] if found[0] in own_versions else "*", text)
        return [" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip()]

    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in settled(shown))
    return bool(re.fullmatch(pattern, "".join(settled(output))))


def _apply(diff, path):
    for hunk in diff.split("@@\n"):
        old, new = (
            "".join(line[1:] for line in hunk.splitlines(keepends=True) if line[0] in signs)
            for signs in (" -", " +")
        )
        text = f"\n{path.read_text()}"
        assert text.count(f"\n{old}") == 1, f"{path.name} must hold this once:\n{old}"
        path.write_text(text.replace(f"\n{old}", f"\n{new}")[1:])
