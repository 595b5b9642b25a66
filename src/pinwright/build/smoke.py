"""Runs smoke checks in an image and judges how they end."""

import signal
from dataclasses import dataclass
from pathlib import Path

from pinwright.build.engine import Outcome, Sandbox
from pinwright.common.files import read_text
from pinwright.common.findings import Finding, Severity
from pinwright.context import Variant
from pinwright.context.smoke import SmokeCheck

MAX_SCRIPT_BYTES = 64 * 1024  # it travels as one argument
_LINES_SHOWN = 3


@dataclass(frozen=True)
class SmokeResult:
    name: str
    result: str  # passed, failed or skipped
    finding: Finding | None = None


def run_check(check: SmokeCheck, variant: Variant, root: Path, sandbox: Sandbox) -> SmokeResult:
    if check.gpu and not sandbox.has_device(variant.device_kind):
        message = f"{check.name} was skipped: it needs a {variant.device_kind} GPU, and this engine has none."
        return SmokeResult(check.name, "skipped", Finding("smoke-skipped", Severity.NOTE, None, message))
    command = (
        ("python3", "-c", read_text(root / check.script, MAX_SCRIPT_BYTES)) if check.script else check.command
    )
    outcome = sandbox.run(command, check.seconds, variant.device_kind if check.gpu else None)
    if not (failure := _failure(check, variant, outcome)):
        return SmokeResult(check.name, "passed")
    last = [line.strip() for line in (outcome.stderr or outcome.stdout).splitlines() if line.strip()]
    said = (
        f" It ended with: {' | '.join(last[-_LINES_SHOWN:])[-600:]}" if last and outcome.status != 0 else ""
    )
    return SmokeResult(
        check.name,
        "failed",
        Finding("smoke", Severity.ERROR, check.reports, f"{check.name} {failure}.{said}"),
    )


def _failure(check: SmokeCheck, variant: Variant, outcome: Outcome) -> str | None:
    if outcome.status is None:
        return f"did not finish in {check.seconds:g} s. Raise its `timeout` if it is only slow"
    if outcome.status - 128 in set(signal.Signals):
        return f"was killed by {signal.Signals(outcome.status - 128).name}"
    if outcome.status:
        return f"exited with status {outcome.status}"
    if check.reports:
        pin, reported = variant.pins[check.reports], ["nothing", *outcome.stdout.split()][-1]
        native = any(key.startswith("native:") for key in pin.component.packages)
        if not pin.is_commit and not pin.is_met_by(reported, native):
            return f"reports {check.reports} {reported}, but the pin is {pin.text}"
    return None
