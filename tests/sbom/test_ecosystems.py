import pytest

from pinwright.common.ecosystems import ecosystem_named


@pytest.mark.parametrize(
    ("ecosystem", "earlier", "later"),
    [
        ("pypi", "2.0rc1", "2.0+cpu"),
        ("deb", "9.0-1", "1:1.0~rc1-1"),
        ("rpm", "1.a-1", "1.1-1"),
        ("rpm", "1.0-1", "1.0^git1-1"),
        ("apk", "1.2_rc1-r0", "1.2-r0"),
        ("apk", "0_git2024-r9", "0_git2024-r10"),
        ("maven", "2.0-rc1", "2.0"),
        ("golang", "v1.0.0-beta.1", "1.0.0"),
    ],
)
def test_each_ecosystem_orders_versions_as_its_own_tools_do(ecosystem, earlier, later):
    order = ecosystem_named(ecosystem).order
    assert order(earlier, later) < 0 < order(later, earlier)
    assert order(later, later) == 0
