import pytest

from pinwright.common.redaction import holds_credential, without_credentials

GITHUB = "ghp_" + "a1" * 18


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://TOKEN@host/nixl.git", "https://host/nixl.git"),
        ("https://me:pw@host:8443/x", "https://host:8443/x"),
        ("https://me:p@w@host/x", "https://host/x"),
        ("https://me:p/w@host/x", "https://host/x"),
        ("https://me:p@s/w@host/x", "https://host/x"),
        ("https://me:p?w#d@host", "https://host"),
        ("https://me:123/w@git.example/x", "https://git.example/x"),
        ("ssh://me:pw@host/x", "ssh://host/x"),
        ("x @ git+https://me:p/w@host/x.git@v1 ; extra", "x @ git+https://host/x.git@v1 ; extra"),
        ("unable to access 'https://host/a?token=1': 403", "unable to access 'https://host/a': 403"),
        ("https://host/a.whl?X-Amz-Signature=ab&b=1", "https://host/a.whl"),
        (f"https://host/{GITHUB}/a", "https://host/***/a"),
    ],
)
def test_a_credential_in_any_part_of_an_address(given, shown):
    assert without_credentials(given) == shown
    assert holds_credential(given)
    assert not holds_credential(shown)


@pytest.mark.parametrize(
    "text",
    [
        "git+https://host/x.git@v1.2",
        "git+https://git.example:8443/x.git@main",
        "http://localhost:8080/x.git@release.1/a",
        "http://[::1]:8080/x.git@main",
        "https://registry.example/@scope/name",
        f"docker://ubuntu:22.04@sha256:{'0' * 64}",
        f"docker://registry:5000/a/b@sha256:{'0' * 64}",
        "git@host:team/x.git and me@example.org",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert without_credentials(text) == text
    assert not holds_credential(text)


@pytest.mark.parametrize("address", ["ssh://git@host/x.git", "https://host/x.tar.gz?download=1"])
def test_an_account_name_or_a_plain_query_is_no_credential(address):
    assert not holds_credential(address)


def test_a_token_in_the_path_of_the_index_is_hidden_in_its_files_addresses_too(monkeypatch):
    monkeypatch.setenv("UV_INDEX", "corp=https://dl.example/Zq81xTf0/my-team/cu130/simple")
    line = "GET https://dl.example/Zq81xTf0/my-team/cu130/a.whl failed"
    assert without_credentials(line) == "GET https://dl.example/***/my-team/cu130/a.whl failed"
    assert holds_credential(line)
