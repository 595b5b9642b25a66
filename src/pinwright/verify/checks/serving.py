"""Whether the image has the team's own wheels."""

from collections.abc import Iterator

from pinwright.common.findings import Finding, Severity
from pinwright.inventory.environment import python_in_use, versions_of
from pinwright.project.wheels import serving_wheels
from pinwright.verify.subject import Subject

POSITION = 4


def check(subject: Subject) -> Iterator[Finding]:
    project, variant, inventory = subject.project, subject.variant, subject.inventory
    for wheel in serving_wheels(project.root, variant):
        if wheel.version not in (found := versions_of(python_in_use(inventory).get(wheel.name, ()))):
            message = (
                f"the image has {' and '.join(found) or 'nothing'} in place of {wheel.file}. Rebuild it."
            )
            yield Finding("serving-layer", Severity.ERROR, wheel.name, message)
