"""The rule that both `bump` and the baseline checks report."""

from pinwright.common.findings import Severity
from pinwright.common.rules import Rule

BASELINE_STALE = Rule(
    "baseline-stale",
    Severity.ERROR,
    "The variant's baseline is not that of its image. A warning in `audit`, and a note in `bump`.",
    "Run `pinwright baseline capture` for the variant.",
)
