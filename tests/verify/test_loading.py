"""Extension modules: what is a fault, how much it weighs, and whose it is."""

import pytest
from support.findings import findings_of, only
from support.images import dist_info, ucx
from support.native import (
    LIBRARIES,
    PYTHON,
    SITE,
    TAG,
    calls,
    defines,
    for_arm,
    glibc,
    library,
    module,
    program,
    python,
    really_runs,
    rpath,
    unpack,
)

OWN_FILE = "compliance/loading.yaml"


def wheel(name, files, version="1.0", requires=()):
    return dist_info(name, version, site=SITE, files=files, requires=requires)


def system():
    return glibc() | python()


def c10(symbol="c10_new"):
    return library("libc10.so", defines(symbol))


def torch(symbol="c10_new", version="2.9.0+cu130"):
    files = {"torch/lib/libc10.so": c10(symbol)}
    files[f"torch/_C.{TAG}.so"] = module("_C", "", rpath("$ORIGIN/lib"), links=(c10(symbol),))
    return wheel("torch", files, version)


def on_torch(symbol):
    return wheel("flash", {f"flash.{TAG}.so": module("flash", calls(symbol), links=(c10(symbol),))})


def needing(name, soname="libgone.so.1", source="", **options):
    return wheel(name, {f"{name}/ext.abi3.so": module("ext", source, links=(library(soname),))}, **options)


def loud(result):
    return [(each["severity"], each["rule"]) for each in findings_of(result) if each["severity"] != "note"]


@pytest.mark.parametrize(
    ("name", "keys", "requires", "severity"),
    [
        ("vllm", "", (), "error"),
        ("transformers", "transformers_version: 1.0", (), "error"),
        ("transformers", "", (), "warning"),
        ("kernels", "", ("torch",), "error"),
        ("kernels", "", ("torch; extra == 'test'",), "warning"),
    ],
)
def test_the_weight_of_a_missing_library(verify_native, name, keys, requires, severity):
    result = verify_native(system(), torch(), needing(name, requires=requires), keys=keys)
    assert loud(result) == [(severity, "library-missing")]
    assert f"{name}/ext.abi3.so of {name} 1.0 needs libgone.so.1" in only(result, severity, "library-missing")


@pytest.mark.parametrize(("symbol", "loads"), [("c10_new", True), ("c10_old", False)])
def test_an_extension_is_bound_to_the_torch_that_python_loaded(verify_native, tmp_path, symbol, loads):
    files = system() | torch() | on_torch(symbol)
    imports = f"/{SITE}/torch/_C.{TAG}.so", f"/{SITE}/flash.{TAG}.so"
    assert really_runs(unpack(files, tmp_path / "root"), PYTHON, *imports) == loads
    result = verify_native(files)
    assert loud(result) == ([] if loads else [("error", "symbol-undefined")])
    assert ("uses c10_old" in result.stdout) != loads


def test_a_runtime_that_nothing_loads_does_not_help(verify_native):
    runtimes = {f"nvidia/lib/libcudart.so.{major}": library(f"libcudart.so.{major}") for major in (12, 13)}
    layers = system(), torch(), needing("vllm", "libcudart.so.12")
    assert "nvidia/lib/libcudart.so.12, where the loader does not look" in only(
        verify_native(*layers, wheel("nvidia-runtime", runtimes)), "error", "library-missing"
    )
    del runtimes["nvidia/lib/libcudart.so.12"]
    assert "has only libcudart.so.13" in verify_native(*layers, wheel("nvidia-runtime", runtimes)).stdout


def test_bundled_libraries_are_judged_with_their_extension(verify_native):
    inner = library("libinner-0a.so")
    outer = library("libouter-0b.so", links=(inner,))
    libs = {"vllm.libs/libinner-0a.so": inner, "vllm.libs/libouter-0b.so": outer}
    for flags, status in ((rpath("$ORIGIN/../vllm.libs"),), 0), ((), 1):
        files = libs | {"vllm/ext.abi3.so": module("ext", "", *flags, links=(outer,))}
        result = verify_native(system(), wheel("vllm", files))
        assert (result.exit_code, bool(loud(result))) == (status, bool(status))


def test_the_host_brings_the_driver_and_only_its_symbols(verify_native):
    def engine(symbol):
        return needing("vllm", "libcuda.so.1", calls(symbol))

    assert not loud(verify_native(system(), engine("cuInit")))
    assert loud(verify_native(system(), engine("c10_old"))) == [("error", "symbol-undefined")]
    assert loud(verify_native(system(), engine("cuInit"), device="xpu")) == [("error", "library-missing")]
    assert not loud(verify_native(system(), needing("other", "libcuda.so.1"), device="xpu"))


def test_one_missing_library_is_one_finding(verify_native):
    result = verify_native(system(), *(needing(name) for name in "abcde"))
    assert "It also stops" in only(result, "warning", "library-missing")


def test_the_python_abi(verify_native):
    other, newer = "vllm/ext.cpython-312-x86_64-linux-gnu.so", calls("PyLong_AsInt")
    alone = verify_native(system(), wheel("vllm", {other: module("ext", newer)}))
    assert "is built for cpython-312" in only(alone, "error", "python-abi")
    twins = {other: module("ext", newer), f"vllm/ext.{TAG}.so": module("ext")}
    assert not loud(verify_native(system(), wheel("vllm", twins)))
    limited = verify_native(system(), wheel("vllm", {"vllm/ext.abi3.so": module("ext", newer)}))
    assert "PyLong_AsInt" in only(limited, "error", "symbol-undefined")


def test_the_numpy_abi(verify_native):
    old = wheel("times", {"times.abi3.so": module("times", 'char *m = "numpy.core._multiarray_umath";')})
    assert not loud(verify_native(system(), old, wheel("numpy", {}, "1.26.4")))
    assert "has numpy 2.0.2" in only(
        verify_native(system(), old, wheel("numpy", {}, "2.0.2")), "warning", "numpy-abi"
    )


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [(for_arm, "binary-architecture"), (lambda data: data[:4000], "binary-damaged"), (str, "binary-damaged")],
)
def test_an_extension_that_is_itself_unfit(verify_native, spoil, rule):
    result = verify_native(system(), wheel("vllm", {"vllm/ext.abi3.so": spoil(module("ext"))}))
    assert loud(result) == [("error", rule)]


def test_files_for_other_processors_are_harmless_beside_a_native_one(verify_native):
    files = {"vllm/arm/libx.so": for_arm(library("libx.so"))}
    assert loud(verify_native(system(), wheel("vllm", files))) == [("error", "binary-architecture")]
    result = verify_native(system(), wheel("vllm", files | {"vllm/x86/libx.so": library("libx.so")}))
    assert not loud(result)
    assert "vllm/arm/libx.so" in findings_of(result, "note", "loading-not-checkable")[0]["message"]


def test_a_plugin_may_count_on_its_program(verify_native):
    private = library("libcore.so")
    files = {
        "usr/bin/tool": program("", rpath("/usr/lib/tool"), links=(private,)),
        "usr/lib/tool/libcore.so": private,
        "usr/lib/tool/plugin.so": library("plugin.so", calls("tool_api"), links=(private,)),
    }
    assert not loud(verify_native(system(), files))
    files["usr/lib/tool/plugin.so"] = library("plugin.so", links=(library("libgone.so.1"),))
    assert loud(verify_native(system(), files)) == [("warning", "library-missing")]


def test_a_pinned_library_is_an_error_though_only_a_program_links_it(verify_native):
    ucp = library("libucp.so.0", links=(library("libgone.so.1"),))
    tool = program("", rpath("/usr/local/ucx/lib"), links=(ucp,))
    files = ucx("1.23.0", ref="v1.23.0") | {
        "usr/local/ucx/lib/libucp.so.0.0.0": ucp,
        "usr/bin/ucx_info": tool,
    }
    assert ("error", "library-missing") in loud(verify_native(system(), files, keys="nixl_ucx_ref: v1.23.0"))
    assert ("error", "library-missing") not in loud(verify_native(system(), files))


def test_an_interpreter_that_cannot_start(verify_native):
    result = verify_native(system(), {f"{LIBRARIES}/.wh.libc.so.6": ""}, needing("other", "libc.so.6"))
    assert "/usr/bin/python3.11 needs libc.so.6" in only(result, "error", "library-missing")


def test_a_preload_that_is_not_there(verify_native):
    result = verify_native(system(), env=["LD_PRELOAD=libjemalloc.so.2"])
    assert "LD_PRELOAD needs libjemalloc.so.2" in only(result, "warning", "library-missing")


def test_a_fault_is_the_vendors_only_if_their_image_had_it(verify_native):
    theirs = verify_native(system() | torch() | on_torch("c10_old"), {"ours": ""}, base_layers=1)
    assert "The vendor's image already had this." in only(theirs, "warning", "symbol-undefined")
    upgrade = {f"{SITE}/.wh.torch-2.8.0+cu130.dist-info": ""} | torch()
    ours = verify_native(
        system() | torch("c10_old", "2.8.0+cu130") | on_torch("c10_old"), upgrade, base_layers=1
    )
    assert loud(ours) == [("error", "symbol-undefined")]
    vendor = system() | needing("vllm") | {f"{LIBRARIES}/libgone.so.1": library("libgone.so.1")}
    purged = verify_native(vendor, {f"{LIBRARIES}/.wh.libgone.so.1": ""}, base_layers=1)
    assert loud(purged) == [("error", "library-missing")]


def test_a_waiver_gives_its_reason_and_covers_only_what_it_names(verify_native):
    def with_waiver(fields):
        return verify_native(system(), needing("vllm"), keys=f"may_not_load: [{{{fields}, reason: Unused.}}]")

    waived = with_waiver("paths: [vllm/ext.*], needs: [libgone*]")
    assert not loud(waived)
    assert "says why: Unused." in findings_of(waived, "note", "library-missing")[0]["message"]
    assert with_waiver("paths: [vllm/ext.*], needs: [libother*]").exit_code == 1
    assert with_waiver("paths: [/vllm/*]").exit_code == 1


def test_omitting_torch_excuses_what_links_it(verify_native):
    assert verify_native(system(), on_torch("c10_new")).exit_code == 1
    result = verify_native(system(), on_torch("c10_new"), keys="omit: [{requirement: torch, reason: Small.}]")
    assert not loud(result)
    assert "Small." in findings_of(result, "note", "library-missing")[0]["message"]


@pytest.mark.parametrize(
    "entry",
    [
        "from_host: [{libraries: [libgone.so.*], reason: Mounted.}]",
        "optional: [{paths: [vllm/ext.*], needs: [libgone.so.1], reason: A plugin.}]",
        "preloaded: [{paths: [other/libgone.so.1], packages: [VLLM], reason: By ctypes.}]",
        "alternatives: [{paths: [vllm/ext*], reason: One per release.}]",
    ],
)
def test_a_project_extends_what_is_harmless(verify_native, entry):
    files = {
        "vllm/ext.abi3.so": module("ext", links=(library("libgone.so.1"),)),
        "vllm/ext2.so": module("ext2"),
    }
    layers = system(), wheel("vllm", files), wheel("other", {"other/libgone.so.1": library("libgone.so.1")})
    assert verify_native(*layers).exit_code == 1
    as_windows_saves_it = f"\ufeffschema: 1\r\n{entry}\r\n"
    assert not loud(verify_native(*layers, files={OWN_FILE: as_windows_saves_it}))


@pytest.mark.parametrize(
    ("package", "path", "absent"),
    [
        ("torch", "torch/_nccl_ep.abi3.so", "libnccl_ep.so.0"),
        ("vllm", "nixl_cu13.libs/nixl/libtrace_backend_nvtx.so", "libnixl_common.so"),
    ],
)
def test_optional_parts_of_real_wheels_are_no_fault(verify_native, package, path, absent):
    content = module("_nccl_ep", links=(library(absent),))
    missing = ("error", "library-missing")
    assert missing not in loud(verify_native(system(), wheel(package, {path: content})))
    assert missing in loud(verify_native(system(), wheel(package, {"other/_nccl_ep.abi3.so": content})))


def test_one_alternative_must_load(verify_native):
    own = {OWN_FILE: "schema: 1\nalternatives: [{paths: [vllm/ext*], reason: One per release.}]"}
    assert verify_native(system(), needing("vllm"), files=own).exit_code == 1


def test_a_library_that_the_package_may_load_itself_is_a_warning(verify_native):
    files = {"vllm/ext.abi3.so": module("ext", links=(library("libown.so"),))}
    result = verify_native(system(), wheel("vllm", files | {"vllm/lib/libown.so": library("libown.so")}))
    assert "`preloaded`" in only(result, "warning", "library-missing")


def test_a_mistake_in_the_projects_file_has_a_line(verify_native):
    result = verify_native(system(), files={OWN_FILE: "schema: 1\noptional:\n  - {path: [x], reason: y}\n"})
    assert result.exit_code == 2
    assert "loading.yaml:3" in result.stderr


def test_what_cannot_be_checked_gets_a_note(verify_native, pinwright, project_with, tmp_path):
    def note(result):
        assert not loud(result)
        return " ".join(each["message"] for each in findings_of(result, "note", "loading-not-checkable"))

    assert "no dynamic loader" in note(verify_native(needing("vllm")))
    assert "no interpreter" in note(
        verify_native(glibc(), wheel("vllm", {"vllm/ext.abi3.so": module("ext")}))
    )
    assert verify_native(glibc(), needing("vllm")).exit_code == 1
    sbom = tmp_path / "sbom.json"
    sbom.write_text(pinwright("sbom", verify_native.image).stdout)
    arguments = "--root", project_with(""), "verify", "vllm-runtime-cuda13.0-amd64", sbom, "--format", "json"
    assert "an SBOM shows no files" in note(pinwright(*arguments))
