"""Files of the ecosystems other than Python, whole enough for other scanners to read too."""

import io
import json
import random
import struct
import subprocess
import zipfile
import zlib

from support.images import Executable
from support.needs import need_program

_PROGRAM_BITS, _STRINGS = 1, 3


def program(*, constants=b"", code=b"\xc3", data=b"\0", sections=None):
    """An x86-64 ELF program. `sections` are not mapped, and go by name; `.shstrtab` can be placed."""
    body, segments, table = bytes(256), b"", [bytes(64)]
    mapped = {".rodata": (4, constants), ".text": (5, code), ".data": (6, data)}
    names = b"\0" + b"".join(name.encode() + b"\0" for name in (*mapped, *(sections or {}), ".shstrtab"))
    unmapped = {name: (0, content) for name, content in {**(sections or {}), ".shstrtab": names}.items()}
    for name, (flags, content) in (mapped | unmapped).items():
        body += bytes(-len(body) % 16)
        start, size = len(body), len(content)
        if flags:
            segments += struct.pack("<II6Q", 1, flags, start, start, start, size, size, 16)
        kind, named_at = (
            _STRINGS if name == ".shstrtab" else _PROGRAM_BITS,
            names.index(name.encode() + b"\0"),
        )
        table.append(struct.pack("<II4Q8xQ8x", named_at, kind, 0, start if flags else 0, start, size, 1))
        body += content
    shape = (
        2,
        62,
        1,
        0,
        64,
        len(body),
        0,
        64,
        56,
        3,
        64,
        len(table),
        [*mapped, *unmapped].index(".shstrtab") + 1,
    )
    head = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHI3QI6H", *shape) + segments
    return Executable(head + body[len(head) :] + b"".join(table))


def go_program(modules, toolchain="go1.24.1", *, flags=2, padding=0):
    """`modules` are the lines of `go version -m`."""
    listed = b"s" * 16 + modules.encode() + b"e" * 16
    info = (
        b"\xff Go buildinf:\x08" + bytes([flags]) + bytes(16) + bytes([len(toolchain)]) + toolchain.encode()
    )
    info += bytes([len(listed) & 0x7F | 0x80, len(listed) >> 7]) + listed
    return program(data=bytes(padding) + info)


def rust_program(root, crates, **more_sections):
    """As cargo-auditable builds it. A crate is `name version`, with ` build` for a build dependency."""
    packages = [
        {"name": name, "version": version, "source": "crates.io", **dict(zip(["kind"], kind, strict=False))}
        for name, version, *kind in map(str.split, (root, *crates))
    ]
    packages[0] |= {"root": True, "source": "local", "dependencies": list(range(1, len(packages)))}
    listing = zlib.compress(json.dumps({"packages": packages}).encode())
    return program(sections={".dep-v0": listing, **more_sections})


def jar(*artifacts, files=None):
    """An artifact is `group:name:version`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for group, name, version in (artifact.split(":") for artifact in artifacts):
            properties = f"#By Maven\r\ngroupId={group}\r\nartifactId={name}\r\nversion={version}\r\n"
            archive.writestr(f"META-INF/maven/{group}/{name}/pom.properties", properties)
        for path, content in {"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\n", **(files or {})}.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def mutated(data, seed, reach):
    """With a few of the bytes at the places in `reach` changed, and perhaps cut short."""
    rng, data = random.Random(seed), bytearray(data)
    for _ in range(rng.randint(1, 8)):
        data[rng.choice(reach)] = rng.choice([0, 1, 2, 4, 6, 8, 0x7F, 0xFF, rng.randrange(256)])
    return bytes(data[: rng.choice([len(data), rng.choice(reach)])])


def apk_database(*packages):
    """A package is a mapping of apk's one-letter fields."""
    return "".join("".join(f"{key}:{value}\n" for key, value in each.items()) + "\n" for each in packages)


def rpm_database(folder, spec):
    """The database in which the real rpm records the packages of a spec file."""
    folder.mkdir(exist_ok=True)
    (folder / "sample.spec").write_text(spec)
    build = [need_program("rpmbuild"), "-bb", "--define", f"_topdir {folder}", folder / "sample.spec"]
    subprocess.run(build, check=True, capture_output=True)
    install = [need_program("rpm"), "--dbpath", folder / "db", "--justdb", "--nodeps", "-i"]
    subprocess.run([*install, *folder.glob("RPMS/*/*.rpm")], check=True, capture_output=True)
    return (folder / "db/rpmdb.sqlite").read_bytes()
