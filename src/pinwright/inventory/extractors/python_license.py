"""A Python distribution's licence, from the most exact statement that it makes."""

import re
from collections.abc import Mapping
from email.message import Message

from pinwright.inventory import licenses

_NOT_A_LICENSE = re.compile(r"(?i)(?:notice|authors)[^/]*$")


def declared_license(metadata: Message, texts: Mapping[str, str]) -> str | None:
    if expression := licenses.normalise(metadata.get("License-Expression", "")):
        return expression
    field = metadata.get("License", "").strip()
    named = licenses.normalise(field)
    if named and named.count("LicenseRef-") <= field.count("LicenseRef-"):
        return named
    classifiers = [line for line in metadata.get_all("Classifier", []) if line.startswith("License ::")]
    classified = set(filter(None, map(licenses.from_classifier, classifiers)))
    bodies = [field] if "\n" in field else []
    bodies += [texts[path] for path in texts if not _NOT_A_LICENSE.search(path)]
    if "LicenseRef-BSD" in (named, *classified):  # it does not say which, but the text does
        kinds = (licenses.from_text(body, opening_only=True) or "" for body in bodies)
        if exact := next((kind for kind in kinds if kind.startswith("BSD-")), None):
            classified = classified - {"LicenseRef-BSD"} | {exact}
    if classified and not any(name.startswith("LicenseRef-") for name in classified):
        return licenses.all_of(classified)
    recognised = [licenses.from_text(body) for body in bodies]
    if not classified and recognised and all(recognised):
        return licenses.all_of(recognised)
    if named and classified <= {"LicenseRef-Other-Proprietary"}:
        return named
    return licenses.all_of(classified)
