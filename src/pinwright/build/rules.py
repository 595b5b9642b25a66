"""What `build`, `smoke` and `doctor` can find."""

from pinwright.common.findings import Severity
from pinwright.common.rules import Rule

SMOKE = Rule(
    "smoke",
    Severity.ERROR,
    "A smoke check failed, crashed, ran out of time or gave the wrong answer.",
    "Read how it ended. `pinwright smoke ID IMAGE` runs the checks again.",
)
SMOKE_SKIPPED = Rule(
    "smoke-skipped",
    Severity.WARNING,
    "A smoke check did not run because the hub was out of reach. A note where it needs a GPU, "
    "where no check applies, or after --no-smoke.",
    "Run `pinwright smoke` on a machine that has what the check needs.",
)
PROJECT = Rule(
    "project", Severity.ERROR, "`doctor` could not open the project.", "Mend the line that it names."
)
ENGINE = Rule(
    "engine",
    Severity.WARNING,
    "`doctor` found no engine to build with.",
    "Install Docker with its buildx plugin, or buildah.",
)
INDEX = Rule(
    "index",
    Severity.ERROR,
    "`doctor` could not read the settings of the Python index.",
    "Mend the file that it names.",
)
CA_BUNDLE = Rule(
    "ca-bundle", Severity.ERROR, "SSL_CERT_FILE names no file.", "Point it at a bundle, or unset it."
)
CREDENTIALS = Rule(
    "credentials",
    Severity.ERROR,
    "`doctor` could not read the login of a registry.",
    "Mend the file or the credential helper that it names.",
)
CACHE = Rule(
    "cache",
    Severity.WARNING,
    "The cache folder cannot be written, so nothing is cached.",
    "Set PINWRIGHT_CACHE_DIR to a folder that you may write.",
)
PROGRAM = Rule(
    "program",
    Severity.WARNING,
    "git or make is missing.",
    "Install it as `doctor` says.",
)
