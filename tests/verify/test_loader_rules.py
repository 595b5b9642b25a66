"""Each verdict on a program is compared with that of the real loader, in the same files."""

import subprocess
import tarfile
from pathlib import Path

import pytest
from support.findings import findings_of, only
from support.images import PATH, Executable, Symlink
from support.native import (
    LIBRARIES,
    LOADER,
    calls,
    defines,
    for_arm,
    glibc,
    library,
    program,
    really_runs,
    rpath,
    runpath,
    unpack,
)
from support.needs import need_program


def b(source="", *flags, **options):
    return library("libb.so.1", defines("b") + source, *flags, **options)


def a(*flags):
    """Needs libb."""
    return library("liba.so.1", calls("b", by="a"), *flags, links=(b(),))


def app(*flags, links=None):
    """Needs liba, or else calls b in one of `links`."""
    return {"app/bin/app": program(calls("b" if links else "a"), *flags, links=links or (a(),))}


def both(folder, *flags):
    return {f"{folder}/liba.so.1": a(*flags), f"{folder}/libb.so.1": b()}


def system_b(content):
    return {f"{LIBRARIES}/libb.so.1": content}


def versioned(script):
    return b(defines("other"), versions=script)


def hollow():
    return library("libb.so.1")


MISSING, UNDEFINED = "library-missing", "symbol-undefined"
# By name: the files, the environment, and the rule that must fire.
GLIBC = {
    "default folder": lambda: (app() | both(LIBRARIES), [], None),
    "no default folder": lambda: (app() | both("usr/local/lib"), [], MISSING),
    "lib64 is none on Debian": lambda: (app() | both("usr/lib64"), [], MISSING),
    "nodefaultlib": lambda: (app("-Wl,-z,nodefaultlib") | both(LIBRARIES), [], MISSING),
    "RPATH is inherited": lambda: (app(rpath("/opt")) | both("opt"), [], None),
    "RUNPATH is not": lambda: (app(runpath("/opt")) | both("opt"), [], MISSING),
    "RUNPATH stops inheritance": lambda: (app(rpath("/opt")) | both("opt", runpath("/none")), [], MISSING),
    "a loaded name is not sought": lambda: (app(runpath("/opt"), links=(a(), b())) | both("opt"), [], None),
    "ORIGIN": lambda: (app(runpath("/opt")) | both("opt", runpath("${ORIGIN}/../opt")), [], None),
    "ORIGIN of a link is its own folder": lambda: (
        app(runpath("/opt"))
        | both("real", runpath("$ORIGIN"))
        | {"opt/liba.so.1": Symlink("/real/liba.so.1")},
        [],
        MISSING,
    ),
    "dots after a linked folder": lambda: (
        app(rpath("/short/../lib")) | both("deep/lib") | {"deep/x/f": "", "short": Symlink("deep/x")},
        [],
        None,
    ),
    "LIB": lambda: (app(rpath("/opt/$LIB")) | both("opt/lib/x86_64-linux-gnu"), [], None),
    "LD_LIBRARY_PATH": lambda: (app() | both("opt"), ["LD_LIBRARY_PATH=/none;/opt"], None),
    "an empty entry is the working folder": lambda: (app() | both("."), ["LD_LIBRARY_PATH=/none:"], None),
    "RPATH comes before LD_LIBRARY_PATH": lambda: (
        app(rpath("/opt"), links=(b(),)) | {"opt/libb.so.1": b(), "env/libb.so.1": hollow()},
        ["LD_LIBRARY_PATH=/env"],
        None,
    ),
    "RUNPATH comes after it": lambda: (
        app(runpath("/opt"), links=(b(),)) | {"opt/libb.so.1": b(), "env/libb.so.1": hollow()},
        ["LD_LIBRARY_PATH=/env"],
        UNDEFINED,
    ),
    "LD_PRELOAD lends a name": lambda: (
        app(links=(b(),)) | {"opt/any.so": b()},
        ["LD_PRELOAD=/opt/any.so"],
        None,
    ),
    "ld.so.preload lends a symbol": lambda: (
        app(links=(b(),))
        | system_b(hollow())
        | {"opt/p.so": library("p.so", defines("b")), "etc/ld.so.preload": "# why\n/opt/p.so\n"},
        [],
        None,
    ),
    "another processor's file is passed over": lambda: (
        app(rpath("/opt"), links=(b(),)) | {"opt/libb.so.1": for_arm(b())} | system_b(b()),
        [],
        None,
    ),
    "only another processor's": lambda: (
        app(links=(b(),)) | system_b(for_arm(b())),
        [],
        "binary-architecture",
    ),
    "a file that is no ELF is not passed over": lambda: (
        app(rpath("/opt"), links=(b(),)) | {"opt/libb.so.1": "INPUT(libb.so.2)\n" * 9} | system_b(b()),
        [],
        "binary-damaged",
    ),
    "cut short": lambda: (app(links=(b(),)) | system_b(b()[:5000]), [], "binary-damaged"),
    "a link to nothing": lambda: (app(links=(b(),)) | system_b(Symlink("gone")), [], MISSING),
    "no loader": lambda: (app("-Wl,-I/lib/ld-none.so") | both(LIBRARIES), [], MISSING),
    "version": lambda: (app(links=(versioned("V2 { b; };"),)) | system_b(versioned("V2 { b; };")), [], None),
    "older version": lambda: (
        app(links=(versioned("V2 { b; };"),)) | system_b(versioned("V1 { b; };")),
        [],
        "symbol-version",
    ),
    "symbol under another version": lambda: (
        app(links=(versioned("V2 { b; };"),)) | system_b(versioned("V1 { b; }; V2 { other; };")),
        [],
        UNDEFINED,
    ),
    "any version will do": lambda: (app(links=(b(),)) | system_b(versioned("V1 { b; };")), [], None),
    "symbol from a library's library": lambda: (
        {"app/bin/app": program(calls("b"), links=(library("liba.so.1", defines("b")),))} | both(LIBRARIES),
        [],
        None,
    ),
}


@pytest.fixture
def agrees(verify_native, tmp_path):
    def run(files, env, rule, command=("/app/bin/app",)):
        root = unpack(files, tmp_path / "root")
        assert really_runs(root, *command, env=(PATH, *env)) == (rule is None)
        result = verify_native(files, env=env, Entrypoint=command[:1], Cmd=command[1:])
        assert {each["rule"] for each in findings_of(result, "error")} == ({rule} if rule else set())

    return run


@pytest.mark.parametrize("name", GLIBC)
def test_glibc(agrees, name):
    files, env, rule = GLIBC[name]()
    agrees(glibc() | files, env, rule)


@pytest.mark.parametrize("form", ["new", "compat"])
@pytest.mark.parametrize(("folder", "rule"), [("opt", None), ("later", MISSING)])
def test_the_cache_counts_and_its_configuration_does_not(agrees, tmp_path, form, folder, rule):
    listed = {"etc/ld.so.conf": "/opt\n/later\n"}
    before = unpack(listed | both("opt"), tmp_path / "before")
    subprocess.run(
        [need_program("unshare"), "-r", "/sbin/ldconfig", "-X", "-c", form, "-r", before], check=True
    )
    cache = {"etc/ld.so.cache": (before / "etc/ld.so.cache").read_bytes()}
    agrees(glibc() | app() | listed | cache | both(folder), [], rule)


@pytest.mark.parametrize(
    ("flags", "folder", "more", "rule"),
    [
        ((), "usr/local/lib", {}, None),
        ((), "opt", {}, MISSING),
        ((runpath("/opt"),), "opt", {}, None),  # inherited, unlike glibc's
        ((), "opt", {"etc/ld-musl-x86_64.path": "/none\n/opt\n"}, None),
        ((), "usr/local/lib", {"etc/ld-musl-x86_64.path": "/none\n"}, MISSING),
        ((), "usr/lib", {"usr/lib/libb.so.1": "hollow"}, UNDEFINED),
    ],
)
def test_musl(agrees, flags, folder, more, rule):
    musl = {"compiler": "musl-gcc"}
    second = library("libb.so.1", defines("b"), **musl)
    first = library("liba.so.1", calls("b", by="a"), links=(second,), **musl)
    files = {
        "lib/ld-musl-x86_64.so.1": Executable(Path("/lib/ld-musl-x86_64.so.1").read_bytes()),
        "app/bin/app": program(calls("a"), *flags, links=(first,), **musl),
        f"{folder}/liba.so.1": first,
        f"{folder}/libb.so.1": second,
    }
    files |= {path: library("libb.so.1", **musl) if text == "hollow" else text for path, text in more.items()}
    agrees(files, [], rule)


def script(line):
    return {"usr/bin/start": Executable(line.encode())}


@pytest.mark.parametrize(
    ("files", "command", "rule"),
    [
        (script("#!/usr/bin/good -x\n"), ["start"], None),
        (script("#! /usr/bin/env good\n"), ["start"], None),
        (script("#!/usr/bin/env absent\n"), ["start"], "entry-point"),
        (script("#!/usr/bin/absent\n"), ["start"], "entry-point"),
        (script("#!good\n"), ["start"], "entry-point"),
        (script("#!/usr/bin/good\r\n"), ["start"], "entry-point"),
        (script("\ufeff#!/usr/bin/good\n"), ["start"], "entry-point"),
        (script("#!/usr/bin/start\n"), ["start"], "entry-point"),
        (script("#!/app/bin/app\n"), ["start"], MISSING),
        ({"usr/bin/start": "#!/usr/bin/good\n"}, ["start"], "entry-point"),
        ({}, ["start"], "entry-point"),
        ({}, ["/bin/sh", "-c", "exec good --port=8000"], None),
        ({}, ["/bin/sh", "-c", "true"], None),
        ({}, ["/bin/sh", "-c", "absent || good"], None),
        ({}, ["/bin/sh", "-c", "absent --port 8000"], "entry-point"),
    ],
)
def test_the_entry_point(agrees, files, command, rule):
    tools = {path: Executable(Path("/", path).read_bytes()) for path in ("usr/bin/env", "bin/sh")}
    # unshare would hand a file without #! to /bin/sh, as no container runtime does.
    tools = tools if "/bin/sh" in command else {"usr/bin/env": tools["usr/bin/env"]}
    agrees(glibc() | tools | app() | {"usr/bin/good": program()} | files, [], rule, command)


def test_an_entry_point_for_another_processor(verify_native):
    result = verify_native(glibc(), {"app": Executable(for_arm(program().content))}, Cmd=["/app"])
    [finding] = findings_of(result, "error")
    assert "/app is built for arm64, but the image is for amd64" in finding["message"]


def test_a_damaged_loader(verify_native):
    result = verify_native(glibc(), {"app": program(), LOADER: Executable(b"text")}, Cmd=["/app"])
    assert [each["rule"] for each in findings_of(result, "error")] == ["binary-damaged"]


def test_an_entry_point_that_the_user_cannot_reach(verify_native):
    private = tarfile.TarInfo("home")
    private.type, private.mode = tarfile.DIRTYPE, 0o700
    layers = glibc() | {"home/app": program()}, private.tobuf() + bytes(1024)
    assert verify_native(*layers, Cmd=["/home/app"]).exit_code == 0
    assert "/home has mode 700" in only(
        verify_native(*layers, Cmd=["/home/app"], User="1000"), "error", "entry-point"
    )
