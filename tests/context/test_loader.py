import json
from pathlib import Path
from textwrap import dedent

import pytest
from support.fuzzing import mutations
from support.projects import write_project

from pinwright.common.errors import PinwrightError
from pinwright.context import parse_context

HEAD = """\
schema: 1
matrix:
  vllm:
    cuda13.0: {targets: [runtime, dev, local-dev], arch: [amd64, arm64], efa: [runtime]}
    xpu: {targets: [runtime, dev], arch: [amd64]}
components:
  vllm: {key: vllm_ref, packages: ["pypi:vllm"]}
"""
EFA = "vllm-runtime-cuda13.0-amd64-efa"


def load(body="", head=HEAD):
    return parse_context(head + dedent(body), Path("context.yaml"))


def nested(scope, value):
    return {scope[0]: nested(scope[1:], value)} if scope else {"key": value}


def merged(into, more):
    for name, value in more.items():
        into[name] = merged(into.get(name, {}), value) if isinstance(value, dict) else value
    return into


def test_every_scope_hides_all_later_ones():
    order = [
        (section, *narrow, *refinement)
        for section in ("vllm", "shared")
        for narrow in (("cuda13.0", "runtime"), ("runtime",), ("cuda13.0",), ())
        for refinement in (("efa",), ("amd64",), ())
    ]
    for first in range(len(order)):
        sections = {}
        for scope in reversed(order[first:]):
            merged(sections, nested(scope, ".".join(scope)))
        context = load("".join(f"{name}: {json.dumps(body)}\n" for name, body in sections.items()))
        explained = context.explain(context.variant(EFA), "key")
        assert [each.value for each in explained] == [".".join(scope) for scope in order[first:]]
        assert context.variant(EFA).values["key"] == explained[0].value
        assert context.with_overrides({"key": "given"}).variant(EFA).values["key"] == "given"


def test_null_hides_wider_scopes_and_leaves_no_pin():
    context = load("vllm: {vllm_ref: v1, dev: {vllm_ref: null}}")
    assert context.variant("vllm-dev-xpu-amd64").pins == {}
    assert context.variant("vllm-runtime-xpu-amd64").pins_as_written == {"vllm": "v1"}


@pytest.mark.parametrize(
    "text", ["3.10", "24.04", "0123456", "1.20", "1e3", "no", "2026-01-02", "0x1F", "12:30"]
)
def test_a_scalar_is_its_source_text(text):
    assert load(f"shared:\n  key: {text}").variant(EFA).values["key"] == text


def test_booleans_are_booleans_however_given():
    context = load("shared: {a: true, b: 'false', c: TRUE}").with_overrides({"d": "False", "e": "[x, y]"})
    assert context.variant(EFA).values == {"a": True, "b": False, "c": True, "d": False, "e": ["x", "y"]}


def test_a_list_is_replaced_whole_and_may_hold_mappings():
    context = load("shared: {key: [a, b]}\nvllm: {key: [{name: 3.10}]}")
    assert context.variant(EFA).values["key"] == [{"name": "3.10"}]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "---\n# Größe 日本語\n" + text + "...\n",
        lambda text: text.replace("xpu", "XPU").replace("vllm_ref", "VLLM_REF").replace("pypi", "PyPI"),
        lambda text: "x-base: &base {vllm_ref: old}\n" + text.replace("{vllm_ref", "{<<: *base, vllm_ref"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_pins(pinwright, tmp_path, resave):
    clean = HEAD + "vllm:\n  xpu: {vllm_ref: 0.10}\n"
    results = []
    for folder, text in (("clean", clean), ("as saved", resave(clean))):
        root = write_project(tmp_path / folder, text)
        results.append(json.loads(pinwright("--root", root, "pins", "--format", "json").stdout))
    assert results[0] == results[1]
    assert results[0]["vllm-dev-xpu-amd64"] == {"vllm": "0.10"}


BOMB = "x-a0: &a0 [x, x]\n" + "".join(f"x-a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("body", "line", "says"),
    [
        ("vllm: {}\nvllm: {}", 9, "duplicate key vllm, first given on line 8"),
        ("vllm:\n  xpuu:\n    a: b", 9, "Did you mean xpu?"),
        ("vlm:\n  a: b", 8, "Did you mean vllm?"),
        ("vllm:\n  dev:\n    xpu: {a: b}", 10, "Nest device, then target"),
        ("vllm:\n  xpu: 1", 9, "must be a mapping"),
        ("vllm:\n\ta: b", 9, "tab"),
        ("vllm:\n  a:\u00a0b\n  c: d", 10, "no-break space"),
        ("```", 8, "Markdown fence"),
        ("vllm:\n  vllm_ref: [a]", 9, "the pin vllm_ref must be text"),
        ("vllm:\n  vllm_ref: !=1.0", 9, "quotes"),
        ("vllm:\n  arch: arm64", 9, "a name that pinwright gives templates"),
        ("vllm: &loop\n  a: *loop", 9, "no finished anchor"),
        ("vllm:\n  a: \x07", 9, "control characters"),
        ("---\na: b", 9, "second YAML document"),
        ("shared:\n  a: " + "[" * 5000, 9, "nest"),
        (BOMB, 14, "limit of 200,000 values"),
        ("shared:\n  a: " + "[" * 40 + "]" * 40, 9, "limit of 32 levels"),
    ],
)
def test_bad_input_names_its_line(body, line, says):
    with pytest.raises(PinwrightError) as caught:
        load(body)
    assert str(caught.value).startswith(f"context.yaml:{line}: ")
    assert says in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("schema: 1", "schema: 2", "Upgrade pinwright"),
        ("schema: 1", "", "has no schema"),
        ("arch: [amd64]}", "arch: [x86]}", "takes only amd64, arm64"),
        ("efa: [runtime]", "efa: [base]", "lists base"),
        ("arch: [amd64]}", "arhc: [amd64]}", "Did you mean arch?"),
        ("[runtime, dev]", "[dev, dev]", "twice"),
        ("[runtime, dev]", "['../x']", "may hold only"),
        ("pypi:vllm", "vllm", "ECOSYSTEM:NAME"),
    ],
)
def test_a_bad_matrix_or_component_is_refused(old, new, says):
    with pytest.raises(PinwrightError, match=says):
        load(head=HEAD.replace(old, new))


@pytest.mark.parametrize(
    ("content", "says"),
    [(b"#" * (2 << 20), "limit of 1 MiB"), (HEAD.encode("utf-16"), "not UTF-8")],
    ids=["huge", "utf-16"],
)
def test_an_unreadable_file_exits_2(pinwright, tmp_path, content, says):
    (tmp_path / "context.yaml").write_bytes(content)
    result = pinwright("--root", tmp_path, "list")
    assert (result.exit_code, result.stdout) == (2, "")
    assert says in result.stderr


def test_selectors():
    def ids(*selectors):
        return [variant.id for variant in load().select(selectors)]

    assert len(ids()) == 10
    assert len(ids("*-dev-*")) == 5
    assert ids("target=dev,device=xpu") == ids("VLLM-dev-xpu-*") == ["vllm-dev-xpu-amd64"]
    assert ids("efa=true,arch=amd64", EFA) == [EFA]
    for selector, hint in (("vllm-runtme-xpu-amd64", "vllm-runtime-xpu-amd64"), ("device=cuda", "cuda13.0")):
        with pytest.raises(PinwrightError, match=hint):
            ids(selector)


def test_list_and_explain_keep_their_json_contract(pinwright, tmp_path, monkeypatch):
    write_project(tmp_path, HEAD + "shared:\n  vllm_ref: v1\nvllm:\n  xpu:\n    vllm_ref: v2\n", "")
    monkeypatch.chdir(tmp_path / "templates")
    assert json.loads(pinwright("list", EFA, "--format", "json").stdout) == [
        {
            "id": EFA,
            "framework": "vllm",
            "target": "runtime",
            "device": "cuda13.0",
            "arch": "amd64",
            "efa": True,
        }
    ]
    assert json.loads(pinwright("explain", "vllm-dev-xpu-amd64", "vllm_ref", "--format", "json").stdout) == {
        "value": "v2",
        "scope": "vllm.xpu",
        "line": 12,
        "shadowed": [{"value": "v1", "scope": "shared", "line": 9}],
    }
    assert "Did you mean vllm_ref?" in pinwright("explain", EFA, "vlm_ref").stderr
    assert "Did you mean vllm_ref?" in pinwright("pins", "--set", "vllm=v3").stderr


def test_a_damaged_context_loads_or_is_refused(repository):
    outcomes = set()
    for text in mutations((repository / "context.yaml").read_text(), 300):
        try:
            outcomes.add(bool([v.pins for v in parse_context(text, Path("context.yaml")).variants]))
        except PinwrightError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_an_override_can_be_a_list_of_entries(repository):
    context = parse_context((repository / "context.yaml").read_text(), repository / "context.yaml")
    entries = context.with_overrides({"omit": "[{requirement: av, reason: 'No video, here.'}]"})
    assert entries.variants[0].values["omit"] == [{"requirement": "av", "reason": "No video, here."}]
    with pytest.raises(PinwrightError, match=r"--set.*not valid YAML"):
        context.with_overrides({"omit": "[{requirement: av"})
