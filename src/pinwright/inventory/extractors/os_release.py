"""The operating system."""

import re

from pinwright.inventory.model import OperatingSystem
from pinwright.inventory.summary import Reader
from pinwright.inventory.survey import Survey

OS_RELEASE = Reader("os_release", ("/os-release",))
READERS = (OS_RELEASE,)


def extract(survey: Survey) -> None:
    for path in ("/etc/os-release", "/usr/lib/os-release"):
        text = survey.files.text(path, OS_RELEASE) or ""
        fields = {key: value.strip().strip("\"'") for key, value in re.findall(r"(?m)^(\w+)=(.*)", text)}
        if fields.get("ID"):
            survey.os = OperatingSystem(fields["ID"], fields.get("VERSION_ID") or None)
            return
