"""`check` names every mistake of a context in one run, and each value that was left empty."""

import re
from itertools import takewhile

import pytest
from support.findings import findings_of
from support.projects import write_project

HEAD = """\
schema: 1
matrix:
  acme:
    cpu: {targets: [runtime], arch: [amd64]}
components:
  tool: {key: tool_pin, packages: ["pypi:tool"]}
"""


@pytest.fixture
def check(pinwright, tmp_path):
    return lambda text, *flags: pinwright("--root", write_project(tmp_path, text), "check", *flags)


def lines_named(result):
    return [
        int(line) for line in re.findall(r"^error: .*?context\.yaml:(\d+): ", result.stderr, re.MULTILINE)
    ]


def lines_marked(text):
    return [number for number, line in enumerate(text.splitlines(), 1) if line.endswith("# wrong")]


def test_mistakes_of_every_kind_come_in_one_run_and_none_is_echoed(check):
    text = """\
schema: 1
matrix:
  acme:
    cpu: {targets: [runtime], arch: [amd64]}
    xpu: {targets: [runtime], arch: [x86]} # wrong
  other: [cpu] # wrong
components:
  tool: {key: tool_pin, packages: ["pypi:tool"]}
  broken: {key: broken_pin, packages: [broken]} # wrong
sharde: # wrong
  venv: /opt/venv
acme:
  tool_pin: [1, 2] # wrong
  venv: /a
  venv: /b # wrong
  apt_packages: *gone # wrong
  target: dev # wrong
  assemble: maybe # wrong
  python_version: three # wrong
  glibc_version: new # wrong
  base_image: debian@sha256:123 # wrong
  source_builds: [broken]
  omit:
    - {requirement: torch} # wrong
    - {requirement: "a b", reason: Unused.} # wrong
  smoke:
    - {when: tol, import: tool} # wrong
    - {import: tool, timeout: soon} # wrong
  xpu:
    venv: /c
  runtme: # wrong
    venv: /d
"""
    result = check(text, "--format", "json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert lines_named(result) == lines_marked(text)
    assert "Did you mean shared?" in result.stderr
    assert "Did you mean runtime?" in result.stderr


def test_findings_about_the_context_come_with_its_mistakes(check):
    result = check(f"{HEAD}acme:\n  tool_pin: main\n  venv:\n  xpu:\n    venv: /a\n")
    assert lines_named(result) == [10]
    assert re.findall(r"^warning \[(.*?)\]", result.stderr, re.MULTILINE) == ["empty-value", "moving-ref"]


def test_a_value_that_only_a_build_would_read_is_a_finding(check):
    result = check(f"{HEAD}acme:\n  assemble: maybe\n  bytecode: never\n", "--format", "json")
    assert result.exit_code == 1
    assert [each["line"] for each in findings_of(result, "error", "bad-value")] == [8, 9]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("acme:\n  xpu: {venv: /a}", "The device xpu is not in the matrix"),
        ("shared:\n  cuda13.0:", "The device cuda13.0 is not in the matrix"),
        ("acme:\n  dev: {venv: /a}", "The target dev is not in the matrix"),
        ("acme: {venv: /a}\nacme2: {venv: /a}", "acme2 is not a framework of the matrix. Remove the section"),
    ],
)
def test_what_left_the_matrix_is_not_taken_for_a_typo(check, body, message):
    result = check(f"{HEAD}{body}\n")
    assert message in result.stderr
    assert "Did you mean" not in result.stderr


def test_cutting_the_shipped_matrix_down_takes_one_round(pinwright, shipped):
    path = shipped / "context.yaml"
    matrix = "matrix:\n  vllm:\n    cuda13.0: {targets: [runtime], arch: [amd64]}\n\n"
    lines = re.sub(r"(?ms)^matrix:\n.*?^(?=\w)", matrix, path.read_text()).splitlines()
    path.write_text("\n".join(lines))
    result = pinwright("--root", shipped, "check")
    assert "Did you mean" not in result.stderr
    for number in reversed(lines_named(result)):
        deeper = re.match(" *", lines[number - 1])[0] + " "
        inside = list(
            takewhile(lambda line, deeper=deeper: not line or line.startswith(deeper), lines[number:])
        )
        del lines[number - 1 : number + len(inside)]
    path.write_text("\n".join(lines))
    assert pinwright("--root", shipped, "check").exit_code == 0


def test_other_commands_name_every_scope_too(pinwright, tmp_path):
    write_project(tmp_path, f"{HEAD}acme:\n  xpu: {{venv: /a}}\n  dev: {{venv: /b}}\n")
    assert lines_named(pinwright("--root", tmp_path, "list")) == [8, 9]


@pytest.mark.parametrize(
    ("body", "effect"),
    [
        ("tool_pin:", "leaves tool unpinned"),
        ("tool_pin: # later", "leaves tool unpinned"),
        ("cpu: {tool_pin: }", "leaves tool unpinned"),
        ("<<: {tool_pin: }", "leaves tool unpinned"),
        ("base_image_digest: ''", "without a value"),
        ("smoke:", "without a value"),
        ("nats_version:", "without a value"),
    ],
)
def test_an_empty_value_is_a_warning(check, body, effect):
    result = check(f"{HEAD}acme:\n  {body}\n", "--format", "json")
    [finding] = findings_of(result, "warning", "empty-value")
    assert (result.exit_code, finding["line"], effect in finding["message"]) == (0, 8, True)


@pytest.mark.parametrize("body", ["tool_pin: null", "tool_pin: ~", 'flags: ""', "smoke: []", "cpu:"])
def test_what_is_empty_on_purpose_is_not(check, body):
    assert not findings_of(check(f"{HEAD}acme:\n  {body}\n", "--format", "json"), rule="empty-value")


def test_an_empty_override_of_a_pin_is_said(pinwright, tmp_path):
    write_project(tmp_path, f"{HEAD}acme:\n  tool_pin: 1.0\n", "FROM scratch AS runtime\n")
    assert "leaves tool unpinned" in pinwright("--root", tmp_path, "render", "--set", "tool_pin=").stderr
    assert "unpinned" not in pinwright("--root", tmp_path, "render", "--set", "tool_pin=null").output


def test_build_warns_of_a_pin_that_was_left_empty(pinwright, tmp_path):
    write_project(tmp_path, f"{HEAD}acme:\n  tool_pin:\n", "FROM scratch AS runtime\n")
    result = pinwright("--root", tmp_path, "build", "acme-*", "--dry-run", "--format", "json")
    assert [each["package"] for each in findings_of(result, "warning", "empty-value")] == ["tool"]
