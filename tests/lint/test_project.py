"""`pinwright check`."""

import pytest
from support.findings import findings_of, only
from support.fuzzing import mutations
from support.projects import write_project
from support.wheels import write_wheel

from pinwright.lint.dockerfile import dockerfile_findings
from pinwright.project import Project
from pinwright.render.dockerfile import parse_dockerfile

CONTEXT = """\
schema: 1
matrix: {vllm: {xpu: {targets: [runtime, dev], arch: [amd64]}}}
components: {vllm: {key: vllm_ref, packages: ["pypi:vllm"]}}
vllm:
  python_version: 3.12
  vllm_ref: v0.32.0
  runtime_image: vendor/vllm
  runtime_image_tag: v0.32.0-xpu
"""


@pytest.fixture
def check(pinwright, tmp_path):
    def run(template="FROM a:1\n", context=CONTEXT):
        root = write_project(tmp_path, context, template, {"container/a.txt": ""})
        return pinwright("--root", root, "check", "--format", "json")

    return run


@pytest.mark.parametrize(
    ("template", "rule"),
    [
        ("ARG V=1\nFROM a:1\nRUN echo $V", "undeclared-arg"),
        ('FROM a:1 AS one\nARG V=1\nFROM a:1\nRUN echo \\\n# why\n "it\'s ${V:-x}"', "undeclared-arg"),
        ("ARG V=1\nFROM a:1\nRUN echo $V\nARG V", "undeclared-arg"),
        ("ARG V=1\nFROM a:1\nRUN <<END\necho $V\nEND", "undeclared-arg"),
        ("FROM a:1\nENV A=$TARGETARCH", "undeclared-arg"),
        ("FROM a:1\nARG B=a:1\nFROM $B", "undeclared-arg"),
        ("FROM a:1 AS builder\nFROM biulder", "unknown-stage"),
        ("FROM a:1\nCOPY --from=later /a /a\nFROM a:1 AS later", "unknown-stage"),
        ("FROM a:1\nRUN --mount=type=bind,from=nope,target=/a true", "unknown-stage"),
        ("FROM a:1\nCOPY --from=3 /a /a", "unknown-stage"),
        ("FROM a:1\nCOPY container/a.txt container/b.txt /", "missing-file"),
        ('FROM a:1\nARG F=b\ncopy ["container/${F}*", "/"]', "missing-file"),
        ("FROM a:1\n{% if target == 'dev' %}{{ nope }}{% endif %}", "render"),
    ],
)
def test_a_fault_in_a_dockerfile_is_an_error(check, template, rule):
    result = check(template)
    assert result.exit_code == 1
    assert only(result, "error", rule)


@pytest.mark.parametrize(
    "template",
    [
        "ARG V=1\nFROM a:1 AS one\nARG V\nFROM one\nRUN echo $V $HOME",
        "ARG V=1\nFROM a:1\nRUN echo '$V' \\$V && V=2 && echo $V",
        "ARG B=a:1\nFROM $B AS One\nFROM scratch\nCOPY --from=one /a /a\nCOPY --from=0 /a /a",
        "FROM a:1\nCOPY --from=b/c:2 /a /a\nCOPY --chmod=755 ./container/*.txt container /x/",
        "FROM a:1\nCOPY <<END /a\nFROM nothing\nEND\nADD https://example.org/a /a",
    ],
)
def test_sound_dockerfiles_pass(check, template):
    assert not findings_of(check(template), "error")


def test_a_vendor_tag_that_disagrees_with_the_pin(check):
    [finding] = findings_of(check(context=CONTEXT + "  dev: {vllm_ref: v0.33.0}\n"), "error")
    assert (finding["rule"], finding["line"], finding["variants"]) == ("image-tag", 8, ["vllm-dev-xpu-amd64"])


def test_a_misspelt_key_and_a_branch_are_warnings(check):
    assert "Did you mean vllm_ref?" in only(
        check(context=CONTEXT + "  vlm_ref: v1\n"), "warning", "unused-key"
    )
    result = check(context=CONTEXT.replace("ref: v0.32.0", "ref: v0.32.x"))
    assert result.exit_code == 0
    assert "v0.32.x" in only(result, "warning", "moving-ref")


def test_a_serving_layer_never_drops_out_in_silence(check, tmp_path):
    context = CONTEXT + "  serving_wheels: wheels\n"
    assert "has no wheel" in only(check(context=context), "error", "serving-layer")
    write_wheel(tmp_path / "wheels", "serving", "1.0", ["vllm==0.31.0; extra == 'vllm'"])
    assert "requires vllm==0.31.0" in only(check(context=context), "error", "serving-layer")
    result = check(context=context + "  override: [{requirement: vllm, reason: We tested it.}]\n")
    assert result.exit_code == 0
    assert "We tested it." in findings_of(result, "note", "serving-layer")[0]["message"]


def test_any_text_can_be_linted(repository):
    project = Project(repository)
    text = project.dockerfile(project.context.variant("vllm-local-dev-cpu-amd64"))
    counts = {len(list(dockerfile_findings(parse_dockerfile(each), bool))) for each in mutations(text, 150)}
    assert 0 in counts
    assert len(counts) > 1


def test_a_context_needs_no_key_beyond_its_pins(check):
    result = check(
        context=CONTEXT.partition("vllm:\n  python")[0] + "vllm: {vllm_ref: v1, base_image: debian}\n"
    )
    assert result.exit_code == 0
    assert "python_version" in findings_of(result, "note", "lock-deferred")[0]["message"]


def test_a_tag_inside_the_vendors_name_is_held_against_the_pin_too(check):
    assert "v0.31.0" in only(
        check(context=CONTEXT.replace("vendor/vllm", "vendor/vllm:v0.31.0")), "error", "image-tag"
    )
