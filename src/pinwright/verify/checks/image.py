"""Whether the image is for the variant's platform, and was read in full."""

from collections.abc import Iterator

from pinwright.common.findings import Finding, Severity
from pinwright.verify.subject import Subject

POSITION = 2


def check(subject: Subject) -> Iterator[Finding]:
    variant, inventory = subject.variant, subject.inventory
    found = inventory.image.platform
    if found and not found.startswith(variant.platform):
        message = f"the image is for {found}, but {variant.id} is for {variant.platform}. Check the id."
        yield Finding("platform-mismatch", Severity.ERROR, None, message)
    for gap in inventory.gaps:
        if gap.ecosystem in ("pypi", "native"):
            message = f"{gap.path} was not read, so it was not checked: {gap.reason}"
            yield Finding("scan-gap", Severity.WARNING, None, message)
