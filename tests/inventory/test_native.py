import json

import pytest
from support.contents import program
from support.images import SITE, Executable, Symlink, debian, dist_info, libucp, nixl_wheel, ucx

from pinwright.inventory.embedded.strings import WINDOW


def native(inventory, *fields):
    copies = [package for package in inventory.packages if package.ecosystem == "native"]
    return [tuple(getattr(package, field) for field in ("name", "version", *fields)) for package in copies]


def test_each_copy_of_ucx_with_its_owner(scan):
    distro = {
        **debian({"libucx0": "1.13.1-1"}),
        "var/lib/dpkg/info/libucx0:amd64.list": "/usr/lib/libucp.so.0.0.0\n",
        **ucx("1.13.1", prefix="usr"),
    }
    inventory = scan(distro, ucx("1.22.0", ref="v1.22.0-rc1"), nixl_wheel("nixl-cu13", "1.5.0", "1.23.0"))
    assert native(inventory, "presence", "owner", "environment", "source_ref") == [
        ("ucx", "1.13.1", "installed", "deb:libucx0", None, None),
        ("ucx", "1.22.0", "installed", None, None, "v1.22.0-rc1"),
        ("ucx", "1.23.0", "bundled", "pypi:nixl-cu13", f"/{SITE}", None),
    ]
    [built] = [package for package in inventory.packages if package.source_ref]
    assert list(inventory.license_texts[built].values()) == ["The licence of UCX.\n"]


def test_a_wheel_without_a_record_and_one_in_a_cache(scan):
    cached = nixl_wheel("nixl-cu12", "1", "1.20.0", site="root/.cache/uv/archive-v0/h")
    inventory = scan(cached, nixl_wheel("nixl-cu13", "1", "1.23.0", record=False))
    assert native(inventory, "presence", "owner") == [
        ("ucx", "1.20.0", "cached", "pypi:nixl-cu12"),
        ("ucx", "1.23.0", "bundled", "pypi:nixl-cu13"),
    ]


AMBIGUOUS = libucp("1.20.0") + libucp("1.21.0")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"lib/libucp-nixl-0a1b2c3d.so.0": libucp("1.24.0") + b"GCC: (Debian) 9.4.0\0"}, ("ucx", "1.24.0")),
        ({"lib/libucp.so.0": AMBIGUOUS}, ("ucx", None)),
        ({"lib/libucp.so.0": AMBIGUOUS, "lib/pkgconfig/ucx.pc": "Version: 1.21.0\n"}, ("ucx", "1.21.0")),
        ({"lib/libucp.so.0": AMBIGUOUS, "lib/pkgconfig/ucx.pc": "Version: 1.9.0\n"}, ("ucx", None)),
        (
            {"lib/libucp.so.0": "", "include/uct/api/version.h": '#define UCT_VERNO_STRING "1.9.0"'},
            ("ucx", "1.9.0"),
        ),
        (
            {"lib/libfabric.so.1.25.0": "", "lib/pkgconfig/libfabric.pc": "Version: 2.1.0amzn3.0"},
            ("libfabric", "2.1.0amzn3.0"),
        ),
        ({"lib/libfabric.so.1.25.0": ""}, ("libfabric", None)),
        ({"lib/libgdrapi.so.2.5": "", "lib/libgdrapi.so": Symlink("libgdrapi.so.2.5")}, ("gdrcopy", None)),
        (
            {"lib/libnccl.so.2": b"\0NCCL version 2.29.7+cuda13.2\0", "lib/libnccl_ep.so": ""},
            ("nccl", "2.29.7"),
        ),
        ({"lib/libcudart.so.12.3.101": "", "lib/libcudart.so.12": ""}, ("cuda-runtime", "12.3.101")),
        (
            dist_info("nvidia-cuda-runtime", "13.0.96", files={"nvidia/libcudart.so.13": ""}),
            ("cuda-runtime", "13.0.96"),
        ),
        (
            dist_info("torchvision", "0.28", files={"t.libs/libcudart.faf08d9a.so.13": ""}),
            ("cuda-runtime", None),
        ),
        (dist_info("nixl-cu13", "1.5.0", files={".nixl.mesonpy.libs/libnixl.so": ""}), ("nixl", "1.5.0")),
    ],
)
def test_a_version_is_certain_or_unknown(scan, files, expected):
    assert native(scan(files)) == [expected]


def test_a_version_string_across_two_windows(scan):
    data = libucp("1.23.0")
    padding = WINDOW - data.index(b"1.23.0") - 3
    assert native(scan({"lib/libucp.so.0": bytes(padding) + data}, compression=None)) == [("ucx", "1.23.0")]


AVUTIL = b"Update your FFmpeg version to the\0libavutil license: %s\0abcdefFFmpeg version %s\0"
OPENSSL = b"\0OpenSSL %s 25 Aug 2026\0"


def test_what_a_wheel_bundles_has_its_own_licence(scan):
    libraries = {
        "av.libs/libavutil-3591eddc.so.60.8.100": AVUTIL % (b"LGPL version 3 or later", b"8.0.1"),
        "av.libs/libcrypto-0a1b2c3d.so.1.1.1k": OPENSSL % b"1.1.1k  FIPS",
        "av.libs/libx264-bcc841a2.so.165": b"",
        "av.libs/libx265-3fd9b07c.so.215": b"\x004.1+1-1d117be\0",
    }
    files = {
        path: program(constants=text, code=b"FFmpeg version 1.0\0").content
        for path, text in libraries.items()
    }
    assert native(scan(dist_info("av", "17", files=files)), "license", "owner") == [
        ("ffmpeg", "8.0.1", "LGPL-3.0-or-later", "pypi:av"),
        ("openssl", "1.1.1k", "OpenSSL", "pypi:av"),
        ("x264", None, "GPL-2.0-or-later", "pypi:av"),
        ("x265", "4.1", "GPL-2.0-or-later", "pypi:av"),
    ]


def test_a_static_ffmpeg_and_what_is_linked_into_it(scan):
    strings = (
        AVUTIL % (b"GPL version 3 or later", b"n9.0.2-17-g2a571b") + b"x264 - core %d" + OPENSSL % b"3.6.4"
    )
    files = {"i/binaries/ffmpeg-linux-x86_64-v9.0.2": program(constants=strings).content}
    inventory = scan(dist_info("i", "1", files=files), {"usr/local/bin/ffmpeg": Executable(b"#!/bin/sh")})
    assert native(inventory, "license", "presence", "owner") == [
        ("ffmpeg", "9.0.2", "GPL-3.0-or-later", "bundled", "pypi:i"),
        ("openssl", "3.6.4", "Apache-2.0", "bundled", "pypi:i"),
        ("x264", None, "GPL-2.0-or-later", "bundled", "pypi:i"),
    ]


def test_a_system_package_speaks_for_its_own_openssl(scan):
    files = {
        "var/lib/dpkg/info/libssl3.list": "/lib/libcrypto.so.3\n",
        "lib/libcrypto.so.3": OPENSSL % b"3.0.1",
    }
    assert native(scan(debian({"libssl3": "3.0.1-1"}) | files)) == []


def test_a_record_without_a_library_and_a_broken_record(scan):
    record = {"name": "etcd-cpp", "ref": "v0.15", "commit": "abc", "license": "BSD-3-Clause"}
    inventory = scan(
        {"opt/x/share/pinwright/etcd-cpp.json": json.dumps(record), "share/pinwright/y.json": "["}
    )
    assert native(inventory, "source_ref", "source_commit", "license") == [
        ("etcd-cpp", None, "v0.15", "abc", "BSD-3-Clause")
    ]
    assert [gap.path for gap in inventory.gaps] == ["/share/pinwright/y.json"]
