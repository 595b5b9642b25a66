"""Real ELF files from gcc, and a tiny system that the real loader can run them in."""

import functools
import os
import platform
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from support.images import DIRECTORY, Executable, Symlink
from support.needs import need_program, unavailable

LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "lib64/ld-linux-x86-64.so.2"
SITE = "opt/venv/lib/python3.11/site-packages"
PYTHON = "/opt/venv/bin/python3"
TAG = "cpython-311-x86_64-linux-gnu"

# Stands in for Python: it exports one function of the C API, and opens its arguments as `import` does.
_INTERPRETER = """
#include <dlfcn.h>
#include <stdio.h>
void PyModule_Create2(void) {}
int main(int count, char **paths) {
    for (int i = 1; i < count; i++)
        if (!dlopen(paths[i], RTLD_NOW)) return fputs(dlerror(), stderr), 1;
}
"""


@functools.cache
def compiled(source, *flags, links=(), versions="", compiler="gcc"):
    """`links` are the bytes of libraries, and `versions` is a version script."""
    if platform.machine() != "x86_64":
        unavailable("the native fixtures are built for x86-64")
    with tempfile.TemporaryDirectory() as folder:
        files = {"a.c": source.encode(), "map": versions.encode()}
        files |= {f"{number}.so": library for number, library in enumerate(links)}
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        command = [need_program(compiler), "-s", "a.c", "-Wl,--no-as-needed,--allow-shlib-undefined", *flags]
        command += [f"./{number}.so" for number in range(len(links))]
        command += ["-Wl,--version-script=map"] if versions else []
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "a.out").read_bytes()


def library(soname, source="", *flags, **options):
    return compiled(source, "-shared", "-fPIC", f"-Wl,-soname,{soname}", *flags, **options)


def program(source="", *flags, **options):
    return Executable(compiled(f"{source}\nint main(void) {{ return 0; }}", "-Wl,-z,now", *flags, **options))


def module(name, source="", *flags, **options):
    source += calls("PyModule_Create2", by=f"PyInit_{name}")
    return compiled(source, "-shared", "-fPIC", *flags, **options)


def defines(symbol):
    return f"void {symbol}(void) {{}}\n"


def calls(symbol, by="caller"):
    return f"void {symbol}(void); void {by}(void) {{ {symbol}(); }}\n"


def rpath(folders):
    return f"-Wl,--disable-new-dtags,-rpath,{folders}"


def runpath(folders):
    return f"-Wl,--enable-new-dtags,-rpath,{folders}"


def for_arm(binary):
    return binary[:18] + struct.pack("<H", 183) + binary[20:]


def patched(binary, *runs):
    """After patchelf has run once with each list of arguments."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(binary)
        for arguments in runs:
            subprocess.run([Path(sys.executable).with_name("patchelf"), *arguments, file.name], check=True)
        return Path(file.name).read_bytes()


def fatbin(*names, payload=bytes(8)):
    """CUDA's container, with an entry for each name such as sm_90a or compute_80."""
    entries = b""
    for name in names:
        prefix, number = name.rstrip("af").split("_")
        flags = {"a": 0x100011, "f": 0x200011}.get(name[-1], 0x11)
        head = struct.pack(
            "<HHIQ12xI8xQ", 2 if prefix == "sm" else 1, 0x101, 64, len(payload), int(number), flags
        )
        entries += head.ljust(64, b"\0") + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def kernels(*names):
    """C source that holds a fat binary."""
    attributes = '__attribute__((section(".nv_fatbin"), used, aligned(8)))'
    return f"{attributes} static const unsigned char code[] = {{{','.join(map(str, fatbin(*names)))}}};\n"


def glibc():
    """This machine's loader and C library."""
    return {
        "lib": Symlink("usr/lib"),
        LOADER: Executable(Path("/", LOADER).read_bytes()),
        f"{LIBRARIES}/libc.so.6": Path("/", LIBRARIES, "libc.so.6").read_bytes(),
    }


def python():
    return {
        "usr/bin/python3.11": Executable(compiled(_INTERPRETER, "-rdynamic")),
        "usr/lib/python3.11/os.py": "",
        "opt/venv/bin/python3": Symlink("/usr/bin/python3.11"),
        "opt/venv/pyvenv.cfg": "home = /usr/bin\nversion = 3.11.2\n",
        SITE: DIRECTORY,
    }


def unpack(layer, root):
    for name, content in layer.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is DIRECTORY:
            path.mkdir(exist_ok=True)
        elif isinstance(content, Symlink):
            path.symlink_to(content.target)
        else:
            data = content.content if isinstance(content, Executable) else content
            path.write_bytes(data.encode() if isinstance(data, str) else data)
            path.chmod(0o755 if isinstance(content, Executable) else 0o644)
    return root


def really_runs(root, *command, env=()):
    """Whether the command succeeds with `root` as its file system."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    unshare = [need_program("unshare"), *as_root]
    if subprocess.run([*unshare, "--root=/", "true"], capture_output=True).returncode:
        unavailable("this user may not change the root folder")
    variables = dict(each.split("=", 1) for each in env)
    return not subprocess.run(
        [*unshare, f"--root={root}", *command], env=variables, capture_output=True
    ).returncode


def streamed(read, data):
    """Runs a reader's generator over bytes, and fails if it asks to go back."""
    reading, answer, position = read(len(data)), None, 0
    try:
        while True:
            offset, length = reading.send(answer)
            assert offset >= position
            answer, position = data[offset : offset + length], offset
    except StopIteration as done:
        return done.value
