"""The rules of audits and baselines."""

from pinwright.common.findings import Severity
from pinwright.common.rules import Rule

LICENSE_DENIED = Rule(
    "license-denied",
    Severity.ERROR,
    "An added package is under a licence that the policy denies.",
    "Remove the package, or add an exception with a reason.",
)
LICENSE_UNLISTED = Rule(
    "license-unlisted",
    Severity.ERROR,
    "An added package is under a licence that the policy neither allows nor denies.",
    "Add the licence to `allow`, or add an exception with a reason.",
)
LICENSE_UNKNOWN = Rule(
    "license-unknown",
    Severity.ERROR,
    "No licence was identified for an added package. The policy's `unknown` sets the severity.",
    'Read its terms, then add an exception with allow = ["UNKNOWN"].',
)
LICENSE_UNSTATED = Rule(
    "license-unstated",
    Severity.ERROR,
    "A Rust program lists its crates without their licences. The policy's `unknown` sets the severity.",
    'Read the notices of the program\'s makers, then add a `rust` exception with allow = ["UNKNOWN"].',
)
LICENSE_CONFLICT = Rule(
    "license-conflict",
    Severity.WARNING,
    "A package's metadata and licence files disagree, so the policy must permit all that they name.",
    "Ask its makers which applies. An exception permits the licence that does not.",
)
LICENSE_EXCEPTED = Rule(
    "license-excepted",
    Severity.NOTE,
    "A package passes only because of an exception in the policy.",
    "Check that the exception's reason still holds.",
)
LICENSE_NOT_CHECKABLE = Rule(
    "license-not-checkable",
    Severity.WARNING,
    "Part of the image was not read. A note where another tool's SBOM cannot show native libraries.",
    "Review that part yourself, or audit the image in place of its SBOM.",
)
EXCEPTION_UNUSED = Rule(
    "exception-unused",
    Severity.NOTE,
    "No added package needs an exception in the policy.",
    "Remove it, unless another image needs it.",
)
NOTICES_INCOMPLETE = Rule(
    "notices-incomplete",
    Severity.NOTE,
    "NOTICES.txt has no licence text for some packages.",
    "Add their texts before you distribute the image.",
)
BASELINE_ABSENT = Rule(
    "baseline-absent",
    Severity.NOTE,
    "No baseline says which part of the image is the vendor's.",
    "Run `pinwright baseline capture`.",
)
BASELINE_MISSING = Rule(
    "baseline-missing",
    Severity.ERROR,
    "A row of the manifest names a file that is not there.",
    "Restore the file, or capture the image again.",
)
BASELINE_ORPHAN = Rule(
    "baseline-orphan",
    Severity.WARNING,
    "Neither the manifest nor the context names a file among the baselines.",
    "Delete the file.",
)
BASELINE_LAYERS = Rule(
    "baseline-layers",
    Severity.ERROR,
    "The vendor's image is not built on the image named as its baseline. A note where the check is waived.",
    "Name its real base with --baseline, or pass --skip-layer-prefix-check.",
)
BASELINE_SELF = Rule(
    "baseline-self",
    Severity.NOTE,
    "An image was captured as its own baseline, so none of its licences was checked.",
    "To audit what the vendor added, name the image that it is built on with --baseline.",
)
BASELINE_UNUSED = Rule(
    "baseline-unused",
    Severity.NOTE,
    "No variant of the project uses the baseline that was captured.",
    "Check the image's name, tag and platform against context.yaml.",
)
BASELINE_MOVED = Rule(
    "baseline-moved",
    Severity.ERROR,
    "A captured tag now means another image. A warning where the context pins the captured digest.",
    "Review the change, then capture the image again.",
)
BASELINE_LOOKUP = Rule(
    "baseline-lookup",
    Severity.ERROR,
    "The registry could not be asked about a captured tag.",
    "Check the network and the login, or drop the row if the tag is gone.",
)
