import subprocess
import sys

import pytest
from support.findings import findings_of
from support.projects import write_project

from pinwright.lint.dockerfile import dockerfile_findings
from pinwright.project import Project
from pinwright.render.dockerfile import parse_dockerfile

CONTEXT = """
    schema: 1
    matrix: {own: {cuda13.0: {targets: [runtime], arch: [amd64]}}}
    components: {tool: {key: tool_ref, packages: ["pypi:tool"]}}
    shared: {tool_ref: 1.10, flag: "true", gone: null, text: plain}
"""


@pytest.fixture
def render(pinwright, tmp_path):
    def run(template, *args):
        return pinwright(
            "--root", write_project(tmp_path, CONTEXT, template), "render", "--show-result", *args
        )

    return run


def test_templates_see_keys_and_the_variant(render):
    names = "framework target device device_kind cuda_version arch efa pins.tool tool_ref flag"
    result = render(" ".join(f"{{{{ {name} }}}}" for name in names.split()) + "{% if gone %}x{% endif %}")
    assert result.stdout == "own runtime cuda13.0 cuda 13.0 amd64 false 1.10 1.10 true"


@pytest.mark.parametrize(
    ("template", "says"),
    [
        ("x\n{{ tool_reff }}", "Did you mean tool_ref?"),
        ("x\n{{ gone }}", "gone is null"),
        ("x\n{% if %}", "Expected an expression"),
        ("x\n{% include 'nope.j2' %}", "templates/nope.j2, which is missing"),
        ("x\n{{ text.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_bad_template_names_its_line(render, tmp_path, template, says):
    result = render(template)
    assert result.exit_code == 2
    assert "Dockerfile.j2:2: " in result.stderr
    assert says in result.stderr
    assert not (tmp_path / "container").exists()


@pytest.mark.parametrize("text", ["a'b", 'a"b', "$(touch x)", "`id`", "a; b", "a\\", "a > b"])
def test_active_text_is_refused_bare_and_stays_text_when_quoted(render, text, tmp_path):
    for template in ("RUN echo {{ text }}", "RUN echo {{ 'a' ~ text }}", "RUN echo {{ [text] | join }}"):
        assert render(template, "--set", f"text={text}").exit_code == 2
    command = render("printf %s {{ text | quote }}", "--set", f"text={text}").stdout
    assert subprocess.check_output(["sh", "-c", command], text=True, cwd=tmp_path) == text


def test_a_line_break_is_refused_even_when_quoted(render):
    result = render("ARG X={{ text | quote }}", "--set", "text=a\nRUN b")
    assert (result.exit_code, result.stdout) == (2, "")


def test_an_address_with_a_password_is_refused(render):
    result = render("RUN git clone {{ text | quote }}", "--set", "text=https://me:hunter2@git.example/ucx")
    assert result.exit_code == 2
    assert "hunter2" not in result.output


def test_no_value_of_the_shipped_context_can_add_a_command(pinwright, shipped):
    for key in sorted(Project(shipped).context.keys):
        chosen = ("vllm-local-dev-xpu-*", "trtllm-runtime-*-amd64-efa", "dynamo-frontend-cuda*-amd64")
        result = pinwright("--root", shipped, "render", *chosen, "--show-result", "--set", f"{key}=$(x)")
        assert result.exit_code in (0, 2)
        assert result.stdout.count("$(x)") == result.stdout.count("$(x)'"), key


def script(shipped, *flags):
    command = [sys.executable, shipped / "render.py", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("flags", "name", "variant"),
    [
        ("", "vllm-runtime-cuda13.0-amd64-rendered.Dockerfile", "vllm-runtime-cuda13.0-amd64"),
        (
            "--framework trtllm --make-efa",
            "trtllm-runtime-cuda13.1-amd64-rendered.Dockerfile",
            "13.1-amd64-efa",
        ),
        ("--device xpu --target dev --output-short-filename", "rendered.Dockerfile", "vllm-dev-xpu-amd64"),
        ("--cuda-version 13.0 --platform arm64", "vllm-runtime-cuda13.0-arm64-rendered.Dockerfile", "arm64"),
    ],
)
def test_render_py_takes_dynamos_flags_and_names(shipped, flags, name, variant):
    done = script(shipped, *flags.split(), "--show-result")
    assert done.stdout == (shipped / name).read_text()
    assert done.stdout.splitlines()[0].endswith(variant)


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--framework triton --target dev", "triton on cuda13.4: runtime"),
        ("--device xpu --platform linux/arm64", "Choose from linux/amd64"),
        ("--cuda-version 12.9", "Choose from 13.0"),
        ("--device cpu --make-efa", "vllm cuda13.0 runtime"),
    ],
)
def test_an_invalid_combination_lists_the_valid_ones(pinwright, shipped, flags, says):
    result = pinwright("--root", shipped, "render", *flags.split())
    assert result.exit_code == 2
    assert says in result.stderr


def test_a_platform_list_gives_one_file_with_each_architectures_lock(shipped):
    script(shipped, "--target", "standalone", "--platform", "linux/amd64,linux/arm64")
    dockerfile = parse_dockerfile(
        (shipped / "vllm-standalone-cuda13.0-multi-rendered.Dockerfile").read_text()
    )
    assert not list(dockerfile_findings(dockerfile, lambda source: (shipped / source).exists()))
    assert "TARGETARCH" not in dockerfile.arguments
    assert [source[-9:] for source, _ in dockerfile.sources if "locks" in source] == [
        "amd64.txt",
        "arm64.txt",
    ]


def test_a_new_framework_and_device_need_no_python(pinwright, shipped):
    context = (shipped / "context.yaml").read_text()
    context = context.replace("matrix:\n", "matrix:\n  acme: {rocm7: {targets: [runtime], arch: [amd64]}}\n")
    context = context.replace(
        "components:\n", "components:\n  acme: {key: acme_ref, packages: [pypi:acme]}\n"
    )
    context += "acme: {acme_ref: 2.0, nixl_ucx_ref: null, venv: /opt/venv}\n"
    write_project(shipped, context, files={"templates/frameworks/acme.j2": "ENV ACME={{ device_kind }}\n"})
    text = pinwright("--root", shipped, "render", "acme-*", "--show-result").stdout
    assert "acme==2.0" in text
    assert "ENV ACME=rocm" in text
    assert not findings_of(pinwright("--root", shipped, "check", "--format", "json"), "error")
