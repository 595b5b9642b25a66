import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinwright.common.errors import PinwrightError
from pinwright.image import ImageName
from pinwright.image.reference import split_transport

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "name", "tag", "digest"),
    [
        ("debian", "docker.io/library/debian", None, None),
        ("docker://vllm/vllm-openai:v0.32.0", "docker.io/vllm/vllm-openai", "v0.32.0", None),
        ("index.docker.io/debian:12", "docker.io/library/debian", "12", None),
        ("localhost:5000/a/b", "localhost:5000/a/b", None, None),
        ("[::1]:5000/a:1", "[::1]:5000/a", "1", None),
        (f"NVCR.io/nvidia/cuda:13.0@{DIGEST}", "nvcr.io/nvidia/cuda", "13.0", DIGEST),
    ],
)
def test_references_are_completed_as_docker_does(text, name, tag, digest):
    reference = ImageName.parse(text)
    assert (reference.canonical, reference.tag, reference.digest) == (name, tag, digest)


@pytest.mark.parametrize(
    "text", ["", "Upper/Case", "a:0.1+cpu", "a:-x", "a@sha256:12", "a/../b", "a:" + "x" * 129]
)
def test_invalid_references_are_refused(text):
    with pytest.raises(PinwrightError, match="is not an image reference"):
        ImageName.parse(text)


def test_a_password_in_a_reference_is_not_repeated():
    with pytest.raises(PinwrightError) as refusal:
        ImageName.parse("me:hunter2@registry.test/image")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("./absent", "no such file"),
        ("absent.tar", "no such file"),
        ("oci-archiv:/x", "Did you mean oci-archive"),
    ],
)
def test_a_mistyped_path_is_not_sent_to_a_registry(text, complaint):
    with pytest.raises(PinwrightError, match=complaint):
        split_transport(text)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*"aB1./:@-_[]\n\0é", "localhost", "docker.io", DIGEST]), max_size=10).map(
        "".join
    )
)
def test_any_text_is_refused_or_parses_to_a_fixed_point(text):
    try:
        reference = ImageName.parse(text)
    except PinwrightError:
        return
    assert ImageName.parse(str(reference)) == reference
