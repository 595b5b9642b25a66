from pathlib import Path

import pytest
from support import dynamo
from support.fuzzing import mutations

from pinwright.common.ecosystems import ECOSYSTEM_SPELLINGS
from pinwright.common.errors import PinwrightError
from pinwright.compliance.license_findings import license_findings, unused_waivers
from pinwright.compliance.policy import POLICY_FILE, load_policy
from pinwright.compliance.policy.loader import parse_policy
from pinwright.compliance.verdicts import judge
from pinwright.inventory.model import Package

TEXT = """\
[licenses]  # naïve
allow = ["MIT", "Apache-2.0", "LGPL-*", "EPL-2.0 WITH Classpath-exception-2.0"]
deny = ["GPL-2.0", "LGPL-2.1-only"]
unknown = "deny"

[[exceptions]]
type = "python"
name = "Old_Codec"
version = 1.10
allow = ["GPL-2.0-only"]
reason = "Reviewed."

[[exceptions]]
type = "dpkg"
name = "lib*"
allow = ["*", "!AGPL-*"]
reason = "Aggregation."

[[exceptions]]
type = "rust"
name = "bare"
allow = ["UNKNOWN"]
reason = "Its README says MIT."
"""


def parse(text=TEXT):
    return parse_policy(text, Path("licenses.toml"), "licenses.toml")


def under(license, ecosystem="pypi", name="x", version="1"):
    return Package(ecosystem, name, version, license=license)


@pytest.mark.parametrize(
    ("package", "outcome"),
    [
        (under("MIT"), "allowed"),
        (under("GPL-2.0-only"), "denied"),
        (under("LGPL-3.0-only"), "allowed"),
        (under("LGPL-2.1-only"), "denied"),
        (under("Zlib"), "unlisted"),
        (under(None), "unknown"),
        (under("GPL-2.0-only OR MIT"), "allowed"),
        (under("MIT AND GPL-2.0-only"), "denied"),
        (under("MIT OR Zlib AND GPL-2.0-only"), "allowed"),
        (under("(MIT OR Zlib) AND GPL-2.0-only"), "denied"),
        (under("Apache-2.0 WITH LLVM-exception"), "allowed"),
        (under("GPL-2.0-only WITH Classpath-exception-2.0"), "denied"),
        (under("EPL-2.0 WITH Classpath-exception-2.0"), "allowed"),
        (under("EPL-2.0"), "unlisted"),
        (under("GPL-2.0-only AND MIT", name="old.codec", version="1.10.0"), "excepted"),
        (under("GPL-2.0-only AND Zlib", name="old-codec", version="1.10"), "unlisted"),
        (under("GPL-2.0-only", name="old-codec", version="1.1"), "denied"),
        (under("GPL-2.0-only", "deb", "libx"), "excepted"),
        (under("GPL-2.0-only", "rpm", "libx"), "denied"),
        (under("AGPL-3.0-only", "deb", "libx"), "unlisted"),
        (under(None, "deb", "libx"), "unknown"),
        (under(None, "cargo", "bare"), "excepted"),
    ],
)
def test_outcomes(package, outcome):
    assert judge(package, parse()).outcome == outcome


@pytest.mark.parametrize(
    ("spelling", "ecosystem"), [*ECOSYSTEM_SPELLINGS.items(), ("pkg:gem", "gem"), ("PKG:Cargo", "cargo")]
)
def test_any_package_that_is_audited_can_have_an_exception(spelling, ecosystem):
    policy = parse(TEXT.replace('"rust"', f'"{spelling}"'))
    assert judge(under(None, ecosystem, "bare"), policy).outcome == "excepted"


@pytest.mark.parametrize(("action", "severity"), [("deny", "error"), ("Warn", "warning"), ("allow", "note")])
def test_the_policy_sets_what_unknown_weighs(action, severity):
    policy = parse(TEXT.replace('"deny"', f'"{action}"'))
    [finding] = license_findings([judge(under(None), policy)] * 2, policy)
    assert (finding.rule, finding.severity, finding.package) == ("license-unknown", severity, "x")


def test_unrecognised_terms_are_unknown_unless_an_exception_covers_them():
    policy, partly = parse(), "MIT AND LicenseRef-unrecognised-terms"
    [finding] = license_findings([judge(under(partly), policy)], policy)
    assert finding.rule == "license-unknown"
    assert finding.message.startswith("Only some of the terms")
    for excepted in (under(partly, "deb", "libx"), under(partly, "cargo", "bare")):
        assert judge(excepted, policy).outcome == "excepted"


def test_crates_that_state_no_licence_are_counted_apart_and_by_program():
    policy = parse()
    crates = [
        Package("cargo", name, "1", path="/bin/uv", evidence="cargo-auditable") for name in ("a", "b", "bare")
    ]
    verdicts = [judge(crate, policy) for crate in crates]
    assert [each.outcome for each in verdicts] == ["unstated", "unstated", "excepted"]
    finding, _ = license_findings(verdicts, policy)
    assert (finding.rule, finding.severity) == ("license-unstated", "error")
    assert finding.message.startswith("/bin/uv lists 2 Rust crates")


def test_an_exception_is_used_only_where_it_changes_the_outcome():
    policy = parse()
    packages = [under("GPL-2.0-only OR MIT", "deb", "libx"), under(None, "cargo", "bare")]
    assert [each.line for each in unused_waivers([judge(each, policy) for each in packages], policy)] == [
        6,
        13,
    ]


def test_a_file_saved_on_windows_is_the_same_policy(tmp_path):
    (tmp_path / "my policy.toml").write_text(TEXT, "utf-8-sig", newline="\r\n")
    assert load_policy(tmp_path / "my policy.toml", "licenses.toml") == parse()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"deny"', "deny", "4: is not TOML"),
        ('"deny"', '"fail"', "4: unknown must be one of allow, warn, deny"),
        ('["GPL-2.0", "LGPL-2.1-only"]', '"GPL-2.0"', "3: deny must be a list"),
        ('"MIT",', '"MIT OR Zlib",', "2: 'MIT OR Zlib' in allow is not one licence"),
        ('"MIT",', '"UNKNOWN",', "2: UNKNOWN is not a licence"),
        ("version =", "verison =", "9: unknown key verison. Did you mean version"),
        ('"dpkg"', '"dpgk"', "14: dpgk is not a type of package. Did you mean dpkg"),
        ('reason = "Aggregation."', "", "13: this exception has no reason"),
        ('"Aggregation."', '"A."\nvariants = "vllm-*"', "18: variants must be a list"),
        ('"Aggregation."', '"A."\nvariants = []', "18: variants is empty"),
        ('"Aggregation."', '" "', "17: reason must be text"),
        ('MIT."\n', 'MIT."\n[[clarifications]]\ntype = "rpm"\n', "24: this clarification has no names"),
        ("[licenses]", "[licences]", "1: unknown key licences. Did you mean licenses"),
    ],
)
def test_a_mistake_gets_its_line(old, new, message):
    with pytest.raises(PinwrightError, match=f"licenses.toml:{message}"):
        parse(TEXT.replace(old, new))


def test_a_damaged_policy_is_refused_or_judges():
    outcomes = set()
    for text in mutations(TEXT, 1500):
        try:
            policy = parse(text)
        except PinwrightError:
            outcomes.add("refused")
        else:
            outcomes.add(judge(under("GPL-2.0-only", "deb", "libx"), policy).outcome)
    assert {"refused", "excepted"} <= outcomes


def test_dynamos_policy_opens_whole():
    policy = load_policy(dynamo.POLICY, "licenses.toml")
    assert [each.ecosystem for each in policy.waivers] == ["pypi", "deb", "golang", "cargo"]
    assert judge(under("LGPL-2.1-only"), policy).outcome == "denied"
    assert judge(under("LGPL-2.1-only", name="pycountry"), policy).outcome == "excepted"


@pytest.mark.parametrize(
    ("package", "outcome"),
    [
        (under("GPL-3.0-or-later AND SMAIL-GPL", "deb"), "excepted"),
        (under("AGPL-3.0-or-later", "deb"), "denied"),
        (under("LicenseRef-Affero-GPL-3", "deb"), "denied"),
        (under("LicenseRef-CC-BY-NC", "deb"), "denied"),
        (under("MIT AND LicenseRef-Commons-Clause", "deb"), "denied"),
        (under("GPL-3.0-or-later"), "denied"),
        (under("LicenseRef-NVIDIA-Proprietary", name="nvidia-cublas"), "excepted"),
        (under("LicenseRef-Proprietary"), "unlisted"),
    ],
)
def test_the_default_policy(repository, package, outcome):
    assert judge(package, load_policy(repository / POLICY_FILE, None)).outcome == outcome
