from importlib.metadata import distribution

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.licenses import canonicalize_license_expression

from pinwright.inventory import licenses


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The MIT License", "MIT"),
        ("Apache 2.0", "Apache-2.0"),
        ("BSD-3-clause", "BSD-3-Clause"),
        ("GPL-2.0", "GPL-2.0-only"),
        ("LGPLv2.1+", "LGPL-2.1-or-later"),
        ("GPL-3.0 or later", "GPL-3.0-or-later"),
        ("GPL-2+ or Artistic, and Expat", "(GPL-2.0-or-later OR Artistic-1.0) AND MIT"),
        ("GPL-2+ with an odd exception", "GPL-2.0-or-later"),
        ("Apache License v2.0 with LLVM Exceptions", "Apache-2.0 WITH LLVM-exception"),
        ("Apache 2.0 with Commons Clause", "LicenseRef-Apache-2.0-with-Commons-Clause"),
        ("BSD3_DEShaw", "LicenseRef-BSD3-DEShaw"),
        ("GPL-3+-and-LGPL-3+", "LicenseRef-GPL-3-and-LGPL-3"),
        ("Public Domain", "LicenseRef-public-domain"),
        ("GPL", "LicenseRef-GPL"),
        ("UNKNOWN", None),
        ("", None),
        ("SEE LICENSE IN LICENSE.txt", None),
        ("sha256:20390f8a", None),
        ("This is not\nthe MIT licence", None),
    ],
)
def test_names(text, expected):
    assert licenses.normalise(text) == expected


def test_joining_keeps_each_choice_apart():
    joined = licenses.all_of(["MIT OR ISC", None, "Zlib AND (MIT OR ISC)", "0BSD"])
    assert joined == "0BSD AND (MIT OR ISC) AND Zlib"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("GNU Affero General Public License v3 or later (AGPLv3+)", "AGPL-3.0-or-later"),
        ("GNU Affero General Public License v3", "AGPL-3.0-only"),
        ("The Unlicense (Unlicense)", "Unlicense"),
        ("GNU General Public License (GPL)", "LicenseRef-GPL"),
    ],
)
def test_classifiers(name, expected):
    assert licenses.from_classifier(f"License :: OSI Approved :: {name}") == expected


@pytest.mark.parametrize(
    ("package", "file", "expected"),
    [
        ("pytest", "LICENSE", "MIT"),
        ("click", "LICENSE.txt", "BSD-3-Clause"),
        ("packaging", "LICENSE.BSD", "BSD-2-Clause"),
        ("packaging", "LICENSE.APACHE", "Apache-2.0"),
        ("packaging", "LICENSE", None),
    ],
)
def test_real_licence_files(package, file, expected):
    assert licenses.from_text(distribution(package).read_text(f"licenses/{file}")) == expected


def test_a_standard_text_with_a_further_condition_is_unknown():
    text = distribution("pytest").read_text("licenses/LICENSE")
    for changed in (f"{text}\nYou may not sell it.", f"For non-commercial use only.\n{text}"):
        assert licenses.from_text(changed) is None


WORDS = ["MIT", "GPL-2+", "x_y", "LicenseRef-", " and ", " OR ", " with ", "LLVM-exception", *"(),+ \né."]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(WORDS), max_size=9).map("".join))
def test_any_text_gives_a_valid_and_stable_expression_or_none(text):
    if expression := licenses.normalise(text):
        assert canonicalize_license_expression(expression) == expression
        assert licenses.normalise(expression) == expression
