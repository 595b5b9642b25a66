"""Licence names and texts as SPDX expressions. None means unknown: prose is never searched for keywords."""

import re
from collections.abc import Iterable
from functools import lru_cache

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

_MAX_NAME = 100
_MAX_EXPRESSION = 2000
_NO_ANSWER = re.compile(
    r"unknown|none|noassertion|n/?a|other|dual licen[cs]e|licen[cs]e(\.\w+)?|copying|sha256:\w+"
    r"|(see|copyright|\(c\)|https?:).*",
    re.IGNORECASE,
)
_OPERATOR = re.compile(r"([()]|(?<=[\s)])(?:and|or)(?=[\s(]))", re.IGNORECASE)
_GNU = re.compile(r"(?:gnu)?(agpl|lgpl|gpl|gfdl)([123])(?:\.([0-3]))?(\+|orlater|only)?")
_FILLER = re.compile(r"\b(?:the|licen[cs]e|version)\b|v(?=\.?\d)\.?|[\s,_-]", re.IGNORECASE)
# By name, less the filler above.
_ALIASES = {
    alias: identifier
    for identifier, aliases in {
        "Apache-2.0": "apache2 apache2.0 apachesoftware apachesoftware2.0 asl2.0",
        "Artistic-1.0": "artistic artistic1",
        "Artistic-2.0": "artistic2",
        "BSD-2-Clause": "bsd2clause 2clausebsd simplifiedbsd",
        "BSD-3-Clause": "bsd3clause 3clausebsd newbsd modifiedbsd revisedbsd",
        "BSL-1.0": "boost1.0 boostsoftware1.0",
        "CC0-1.0": "cc0 cc01.0universal",
        "EPL-1.0": "eclipsepublic1.0",
        "EPL-2.0": "eclipsepublic2.0",
        "HPND": "historicalpermissionnoticeanddisclaimer",
        "ISC": "isc iscl",
        "LicenseRef-NVIDIA-Proprietary": "nvidiaproprietary nvidiaproprietarysoftware",
        "LicenseRef-public-domain": "publicdomain",
        "MIT": "mit expat",
        "MPL-1.1": "mpl1.1 mozillapublic1.1",
        "MPL-2.0": "mpl2 mpl2.0 mozillapublic2.0",
        "PSF-2.0": "psf psfl pythonsoftwarefoundation",
        "Unlicense": "unlicense",
        "Zlib": "zlib zlib/libpng",
    }.items()
    for alias in aliases.split()
}


@lru_cache(maxsize=4096)
def normalise(text: str) -> str | None:
    """A name or an expression, in SPDX's, Debian's or Fedora's spelling.

    A short name that SPDX does not list becomes `LicenseRef-<name>`.
    """
    text = text.strip()
    if len(text) > _MAX_EXPRESSION or _NO_ANSWER.fullmatch(text):
        return None
    if found := _listed(text) or _expression(text):
        return found
    return None if "\n" in text else _reference(text)


def all_of(expressions: Iterable[str | None]) -> str | None:
    """Joins expressions with AND, each term once. Unknown ones are left out."""
    terms = sorted({term for expression in expressions if expression for term in _and_terms(expression)})
    grouped = (f"({term})" if len(terms) > 1 and len(_split(term, "OR")) > 1 else term for term in terms)
    return " AND ".join(grouped) or None


def _split(expression: str, operator: str) -> list[str]:
    """At the operators outside all parentheses."""
    parts: list[list[str]] = [[]]
    depth = 0
    for word in expression.split():
        if word == operator and not depth:
            parts.append([])
        else:
            parts[-1].append(word)
            depth += word.count("(") - word.count(")")
    return [" ".join(part) for part in parts]


def _and_terms(expression: str) -> list[str]:
    if len(_split(expression, "OR")) > 1:
        return [expression]
    terms = _split(expression, "AND")
    return [inner for term in terms for inner in (_and_terms(term[1:-1]) if term[0] == "(" else [term])]


def _canonical(expression: str) -> str | None:
    try:
        return canonicalize_license_expression(expression)
    except InvalidLicenseExpression:
        return None


def _listed(name: str) -> str | None:
    """One licence that SPDX lists, or an explicit LicenseRef."""
    bare = _FILLER.sub("", name).lower()
    if gnu := _GNU.fullmatch(bare):
        scope = "or-later" if gnu[4] in ("+", "orlater") else "only"
        return _canonical(f"{gnu[1]}-{gnu[2]}.{gnu[3] or 0}-{scope}")
    if re.search(r"[\s()]", name):
        return _ALIASES.get(bare)
    return _canonical(name.rstrip("+")) or _ALIASES.get(bare.rstrip("+"))


def _reference(name: str) -> str | None:
    words = re.findall(r"[A-Za-z0-9.]+", re.sub(r"(?i)^LicenseRef-", "", name))
    if len(name) > _MAX_NAME or not re.search("[A-Za-z]", "".join(words)):
        return None
    return "LicenseRef-" + "-".join(words)


def _operand(text: str) -> str | None:
    name, *exception = re.split(r"(?i)\s+with\s+", text, maxsplit=1)
    found = _listed(name) or (None if re.search(r"\s", name) else _reference(name))
    if not (found and exception):
        return found
    if "exception" not in exception[0].lower() and not _canonical(f"MIT WITH {exception[0]}"):
        return None  # a further condition, perhaps
    # An exception only grants more, so the licence alone stands for one that SPDX does not list.
    return _canonical(f"{found} WITH {'-'.join(exception[0].removesuffix('s').split())}") or found


def _expression(text: str) -> str | None:
    # In Debian's syntax a comma lowers the operator after it: "A or B, and C".
    first, *rest = re.split(r"(?i),\s+(and|or)\s", text)
    for operator, operand in zip(rest[::2], rest[1::2], strict=True):
        first = f"({first}) {operator} ({operand})"
    words = []
    for part in filter(None, map(str.strip, _OPERATOR.split(first))):
        word = part if part.lower() in ("(", ")", "and", "or") else _operand(part)
        if word is None:
            return None
        words.append(word)
    if words.count("(") > 50 or not (expression := _canonical(" ".join(words))):
        return None
    return all_of([expression]) if rest else expression


def from_classifier(classifier: str) -> str | None:
    """Such as `License :: OSI Approved :: Mozilla Public License 2.0 (MPL 2.0)`."""
    name = classifier.rpartition("::")[2].strip()
    if name in ("OSI Approved", "DFSG approved"):
        return None
    full, _, short = name.removesuffix(")").partition(" (")
    full = full.replace("GNU Affero General Public License", "AGPL")
    return _listed(short) or _listed(full) or _reference(short or full.removesuffix(" License"))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?m)^\W*(?:\(?[a-d]\)|[a-d]\.)", "", text.lower())))


@lru_cache
def _template(text: str) -> re.Pattern[str]:
    """`*` stands for the few words, mostly names, in which copies differ."""
    return re.compile(r"(?: [a-z]+){0,24}? ".join(_words(part) for part in text.split("*")))


_BSD_CONDITIONS = """Redistribution and use * with or without modification, are permitted provided that the
following conditions are met: Redistributions of source code must retain the above copyright notice, this list
of conditions and the following disclaimer. Redistributions in binary form must reproduce the above copyright
notice, this list of conditions and the following disclaimer in the documentation and/or other materials
provided with the distribution. """
_BSD_NO_ENDORSEMENT = """* to endorse or promote products derived from this software without specific prior
written permission. """
_BSD_DISCLAIMER = """This software * provided * as is and any * implied warranties, including, but not
limited to, the implied warranties of merchantability and fitness for a particular purpose are disclaimed.
In no event shall * be liable for any direct, indirect, incidental, special, exemplary, or consequential
damages (including, but not limited to, procurement of substitute goods or services; loss of use, data, or
profits; or business interruption) however caused and on any theory of liability, whether in contract,
strict liability, or tort (including negligence or otherwise) arising in any way out of the use of this *
even if advised of the possibility of such damage"""
_MIT = """Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction, including
without limitation the rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is furnished to do so, subject to the
following conditions: The above copyright notice and this permission notice * shall be included in all
copies or substantial portions of the Software. The Software is provided "as is", without warranty of any
kind, express or implied, including but not limited to the warranties of merchantability, fitness for a
particular purpose and noninfringement. In no event shall * be liable for any claim, damages or other
liability, whether in an action of contract, tort or otherwise, arising from, out of or in connection with
the Software or the use or other dealings in the Software"""
_WHOLE_TEXTS = {
    "MIT": _MIT,
    "BSD-2-Clause": _BSD_CONDITIONS + _BSD_DISCLAIMER,
    "BSD-3-Clause": _BSD_CONDITIONS + _BSD_NO_ENDORSEMENT + _BSD_DISCLAIMER,
}
# Long licences open with a title that names their edition.
_TITLES = {
    "Apache-2.0": "Apache License Version 2.0, January 2004",
    "AGPL-3.0-only": "GNU Affero General Public License Version 3, 19 November 2007",
    "GPL-2.0-only": "GNU General Public License Version 2, June 1991",
    "GPL-3.0-only": "GNU General Public License Version 3, 29 June 2007",
    "LGPL-2.1-only": "GNU Lesser General Public License Version 2.1, February 1999",
    "LGPL-3.0-only": "GNU Lesser General Public License Version 3, 29 June 2007",
    "MPL-2.0": "Mozilla Public License Version 2.0",
}
_NOTICE_LINE = re.compile(r"(?im)^\W*(?:copyright|\(c\)|©|all rights reserved).*")
_SHORT_START = re.compile(r"Permission is hereby granted|Redistribution and use")
_TITLE_LINE = re.compile(r"(?i)[^a-z]*(?:(?:the )?(?:mit|bsd|expat|licen[cs]e|[23]?.?clause)[^a-z]*){0,6}")
_MAX_SHORT_TEXT = 6000


def from_text(text: str, opening_only: bool = False) -> str | None:
    """The licence whose standard text this is. With `opening_only`, other text may follow a short licence."""
    if tag := re.match(r"\W*SPDX-License-Identifier:(.*)", text):
        return normalise(tag[1])
    opening = " ".join(_NOTICE_LINE.sub("", text[:1000]).lower().split())
    for identifier, title in _TITLES.items():
        if opening.startswith(title.lower()):
            return identifier
    start = _SHORT_START.search(text, 0, _MAX_SHORT_TEXT)
    if start is None or (len(text) > _MAX_SHORT_TEXT and not opening_only):
        return None
    heading = _NOTICE_LINE.sub("", text[: start.start()]).splitlines()
    if not opening_only and not all(map(_TITLE_LINE.fullmatch, heading)):
        return None
    words = _words(text[start.start() : start.start() + _MAX_SHORT_TEXT])
    for identifier, standard in _WHOLE_TEXTS.items():
        if match := _template(standard).match(words):
            return identifier if opening_only or match.end() == len(words) else None
    return None
