"""Applies the upgrades in the output of `pinwright outdated --format json`, and reports in Markdown."""

import json
import subprocess
import sys
from itertools import combinations
from pathlib import Path

from pinwright.reports.text import markdown_text


def pinwright(*words):
    command = [sys.executable, "-m", "pinwright", *words]
    return subprocess.run(command, capture_output=True, text=True)


def failure_of(done):
    """Of a command that prints JSON. Nothing where it passed."""
    if done.returncode == 1:
        findings = json.loads(done.stdout)["findings"]
        return " ".join(found["message"] for found in findings if found["severity"] == "error")
    return " ".join(done.stderr.split()) if done.returncode else None


def capture_moved_vendors():
    """With the new baselines stored, `diff` says what changed inside the vendors' images."""
    findings = json.loads(pinwright("check", "--format=json").stdout or '{"findings": []}')["findings"]
    for variants in (found["variants"] for found in findings if found["rule"] == "baseline-stale"):
        if variants:
            captured = pinwright("baseline", "capture", "--format=json", "--prune-superseded", *variants)
            failure = failure_of(captured) or failure_of(pinwright("lock", "--format=json", *variants))
            yield f"The baseline of {', '.join(variants)}: {failure or 'Captured.'}"


def bump(upgrades):
    """Returns why it failed, or nothing. A failed bump writes nothing."""
    only = set.intersection(*(set(upgrade["only"]) for upgrade in upgrades))
    if not only:
        return "They share no variant."
    words = [word for upgrade in upgrades for word in (upgrade["component"], upgrade["version"])]
    return failure_of(pinwright("bump", "--format=json", *(f"--only={name}" for name in only), "--", *words))


def main(report):
    failures = {index: bump([upgrade]) for index, upgrade in enumerate(report["upgrades"])}
    held = [index for index, failure in failures.items() if failure]
    # Some move only together, as vllm and vllm-omni do.
    for pair in combinations(held, 2):
        upgrades = [report["upgrades"][index] for index in pair]
        if bump(upgrades) is None:
            names = " and ".join(upgrade["component"] for upgrade in upgrades)
            failures |= dict.fromkeys(pair, f"Moved only in the variants where {names} move together.")
    lines = [
        f"{upgrade['component']} {upgrade['version']}: {failure or 'Moved.'}"
        for upgrade, failure in zip(report["upgrades"], failures.values(), strict=True)
    ]
    lines += [f"{each['component']} was not checked: {each['error']}" for each in report["failed"]]
    lines += capture_moved_vendors()
    print("### Upgrades\n")
    for line in dict.fromkeys(lines or ["Every pin is current."]):
        print(f"- {markdown_text(line)}")
    print()


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
