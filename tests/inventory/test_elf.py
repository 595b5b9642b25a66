"""The ELF reader, against pyelftools and readelf."""

import io
import re
import struct
import subprocess
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.native import (
    LIBRARIES,
    calls,
    compiled,
    defines,
    fatbin,
    kernels,
    library,
    module,
    patched,
    program,
    rpath,
    runpath,
    streamed,
)
from support.needs import need_program

from pinwright.inventory.elf import reader
from pinwright.inventory.elf.binary import binary_in, exports_in, imports_in
from pinwright.inventory.elf.gpu_code import GpuCode
from pinwright.inventory.elf.loader_cache import parse_loader_cache


def facts_of(data):
    return streamed(reader.read_binary, data)


def described(data):
    return binary_in(facts_of(data))


def sample(*flags):
    versioned = library("libv.so.1", defines("old") + defines("new"), versions="V1 { old; }; V2 { new; } V1;")
    source = (
        calls("new", by="first") + calls("loose", by="second") + "__attribute__((weak)) void maybe(void);"
    )
    source += "void third(void) { maybe(); }"
    return library("libs.so.2", source, *flags, links=(versioned,), versions="S1 { first; };")


def linked_by(linker):
    need_program(f"ld.{linker}")
    return sample(f"-fuse-ld={linker}", runpath("$ORIGIN"))


LONG = "/long" * 200
SAMPLES = {
    "ld": lambda: sample(rpath("/a:$ORIGIN/b")),
    "one segment": lambda: sample("-Wl,-z,noseparate-code"),
    "old hash table": lambda: sample("-Wl,--hash-style=sysv"),
    "gold": lambda: linked_by("gold"),
    "lld": lambda: linked_by("lld"),
    "no exports": lambda: library("libe.so", calls("loose"), "-fvisibility=hidden"),
    "no exports, patched": lambda: patched(SAMPLES["no exports"](), ["--set-rpath", LONG]),
    "32 bits": lambda: library("lib32.so", calls("loose"), "-m32", "-nostdlib"),
    "program": lambda: program("", "-no-pie").content,
    "patched": lambda: patched(
        sample(), ["--set-rpath", LONG], ["--replace-needed", "libv.so.1", "libv-0a.so.1"]
    ),
    "patched often": lambda: patched(
        sample(), *(["--add-needed", f"lib{n}{'x' * 99}.so"] for n in range(12))
    ),
    "patched program": lambda: patched(program("", "-no-pie").content, ["--set-rpath", LONG]),
    "libc": lambda: Path("/", LIBRARIES, "libc.so.6").read_bytes(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_tables_are_those_that_other_readers_see(name, tmp_path):
    data = SAMPLES[name]()
    facts = facts_of(data)
    binary, elf = binary_in(facts), ELFFile(io.BytesIO(data))
    tags = list(elf.get_section_by_name(".dynamic").iter_tags())
    assert (binary.damage, binary.unread) == (None, False)
    assert list(binary.needed) == [tag.needed for tag in tags if tag.entry.d_tag == "DT_NEEDED"]
    for field in ("soname", "rpath", "runpath"):
        assert getattr(binary, field) == next(
            (getattr(tag, field) for tag in tags if hasattr(tag, field)), None
        )
    loaders = [segment.get_interp_name() for segment in elf.iter_segments("PT_INTERP")]
    assert binary.interpreter == next(iter(loaders), None)
    needs = elf.get_section_by_name(".gnu.version_r")
    versions = (
        {need.name: [each.name for each in names] for need, names in needs.iter_versions()} if needs else {}
    )
    assert binary.versions_needed == versions

    (tmp_path / "file").write_bytes(data)
    command = [need_program("readelf"), "--dyn-syms", "--wide", tmp_path / "file"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    imports, exports = defaultdict(set), defaultdict(set)
    for binding, section, symbol, version in re.findall(
        r"(GLOBAL|WEAK) +\w+ +(\w+) ([^@\s]+)@*(\S*)", listing
    ):
        if section != "UND":
            is_a_version = symbol in binary.versions_defined
            exports[symbol if is_a_version else version].add(zlib.crc32(symbol.encode()))
        elif binding == "GLOBAL":
            imports[version].add(symbol)
    assert imports
    assert {version: set(names) for version, names in imports_in(facts).items()} == imports
    assert {version: set(sums) for version, sums in exports_in(facts).items()} == exports


def test_program_headers_at_the_end_are_found():
    data = sample()
    offset, count = struct.unpack_from("<32xQ16xH", data)
    moved = data[:32] + struct.pack("<Q", len(data)) + data[40:] + data[offset : offset + 56 * count]
    assert facts_of(moved) == facts_of(data)


def test_files_that_no_loader_takes_have_no_facts():
    data = sample()
    assert facts_of(compiled("int x;", "-r", "-nostdlib")) == b""
    assert facts_of(data[:18] + struct.pack("<H", 190) + data[20:]) == b""  # a cubin


def test_damage_is_named():
    assert described(sample()[:5000]).damage.startswith("is cut short: it has 5,000 of at least")
    assert described(b"version https://git-lfs").damage == "has no valid ELF header"


def test_tables_beyond_what_is_kept_are_reported_as_unread(monkeypatch):
    monkeypatch.setattr(reader, "KEPT_OF_SEGMENT", 4096)
    monkeypatch.setattr(reader, "_KEPT_OF_END", 0)
    binary = described(SAMPLES["libc"]())
    assert (binary.unread, binary.damage, binary.machine) == (True, None, "amd64")


def test_a_module_says_its_name_and_its_numpy():
    old, new = (
        f'const char *m{n} = "numpy.{each}._multiarray_umath";' for n, each in enumerate(("core", "_core"))
    )
    by_cython = 'const char *m = "numpy.core.multiarray failed to import";'
    found = [described(module("fast", source)) for source in ("", old, old + new, by_cython)]
    assert [binary.numpy_abi for binary in found] == [None, 1, 2, 1]
    assert found[0].modules == ["fast"]


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,noseparate-code",)])
def test_gpu_architectures_come_from_fat_binaries(flags):
    names = ["compute_80", "sm_100f", "sm_75", "sm_90a"]
    assert described(library("libk.so", kernels(*names), *flags)).gpu_code == names


def test_the_size_of_a_window_changes_nothing(monkeypatch, tmp_path):
    by_chance = fatbin("sm_50")[:8] + struct.pack("<Q", 200) + bytes(range(200))
    inner = fatbin("sm_35").ljust(4000, b"\0")  # a payload is not searched
    constants = by_chance + fatbin("sm_80", "sm_90", payload=inner) + fatbin("compute_120")
    (tmp_path / "blob").write_bytes(constants + b"...numpy.core._multiarray_umath\0")
    data = library("libk.so", f'asm(".section .rodata\\n.balign 8\\n.incbin \\"{tmp_path}/blob\\"");')
    for window in range(64, 400, 8):
        monkeypatch.setattr(reader, "_WINDOW", window)
        monkeypatch.setattr(reader, "_SHORT_WINDOW", window)
        binary = described(data)
        assert (binary.gpu_code, binary.numpy_abi) == (["compute_120", "sm_80", "sm_90"], 1), window


@pytest.mark.parametrize(
    ("code", "gpus"),
    [
        ("sm_80", [80, 86, 89]),
        ("sm_86", [86, 89]),
        ("sm_100a", [100]),
        ("sm_100f", [100, 103]),
        ("compute_89", [89, 90, 100, 103, 120]),
        ("compute_90a", [90]),
        ("compute_100f", [100, 103]),
    ],
)
def test_which_gpus_run_a_kernel(code, gpus):
    assert [gpu for gpu in (75, 80, 86, 89, 90, 100, 103, 120) if GpuCode.parse(code).runs_on(gpu)] == gpus


def test_the_cache_is_read_as_ldconfig_prints_it():
    listing = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=True).stdout
    expected = defaultdict(list)
    for name, kind, path in re.findall(r"\t(\S+) \((.*)\) => (.+)", listing):
        if "hwcap" not in kind:
            expected[name].append(path)
    data = Path("/etc/ld.so.cache").read_bytes()
    assert "libc.so.6" in expected
    assert parse_loader_cache(data) == expected
    assert [parse_loader_cache(data[:size]) for size in (0, 30, 100)] == [{}, {}, {}]


FUZZ = """
import random, resource, sys
from collections import Counter
from pathlib import Path
from support.native import streamed
from pinwright.inventory.elf.binary import binary_in, exports_in, imports_in
from pinwright.inventory.elf.reader import read_binary

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (64 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
dice, outcomes = random.Random(14), Counter()
for path in sys.argv[1:]:
    whole = Path(path).read_bytes()
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(1200):
        data = bytearray(whole)
        for _ in range(dice.randint(1, 6)):
            extremes = [bytes(4), b"\\xff" * 8, b"\\xff\\xff\\x0f"]
            scrap = dice.choice([dice.randbytes(1), dice.randbytes(4), *extremes])
            at = dice.choice(used)
            data[at : at + len(scrap)] = scrap
        if dice.random() < 0.15:
            del data[dice.randrange(len(data)) :]
        if facts := streamed(read_binary, bytes(data)):
            imports_in(facts), exports_in(facts)
            outcomes["damaged" if binary_in(facts).damage else "read"] += 1
print(outcomes["damaged"], outcomes["read"])
"""


def test_cut_and_altered_files_are_read_within_a_memory_cap(tmp_path):
    seeds = [SAMPLES[name]() for name in ("ld", "old hash table", "32 bits", "patched", "no exports")]
    seeds.append(module("gpu", kernels("sm_80", "compute_90")))
    paths = [tmp_path / str(number) for number in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(seed)
    tests = Path(__file__).parents[1]
    ran = subprocess.run([sys.executable, "-c", FUZZ, *paths], cwd=tests, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert min(map(int, ran.stdout.split())) > 1000
