"""Archives laid out like those that the recipes download, and a server for them on loopback."""

import io
import subprocess
import tarfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# No release has this number, so the lock of sources has no checksum that a stand-in could contradict.
VERSION = "0.0.0"

_PROGRAM = "#!/bin/sh\necho stand-in\n"
_EFA_INSTALLER = """#!/bin/sh
set -eu
[ "$*" = '--build-ngc --skip-mpi --skip-rdma-core' ]
apt-get install --yes --no-install-recommends libfabric-bin
mkdir -p /opt/amazon/efa/bin /opt/amazon/efa/lib
cp /usr/bin/fi_info /opt/amazon/efa/bin/
cp -a /usr/local/libfabric/lib/libfabric.so.1* /opt/amazon/efa/lib/ 2>/dev/null ||
    cp -a /usr/lib/*/libfabric.so.1* /opt/amazon/efa/lib/
echo /opt/amazon/efa/lib >/etc/ld.so.conf.d/000_efa.conf
"""
_RUST_INSTALLER = """#!/bin/sh
set -eu
mkdir -p "${1#--prefix=}"
mv "$(dirname "$0")/bin" "$(dirname "$0")/lib" "${1#--prefix=}"
"""


def write_services(folder: Path) -> None:
    """NATS and etcd are scripts. The EFA installer puts a real libfabric where AWS's goes."""
    _pack(folder / f"{VERSION}/nats-server-{VERSION}-linux-amd64.tar.gz", {"nats-server": _PROGRAM})
    _pack(folder / f"{VERSION}/etcd-{VERSION}-linux-amd64.tar.gz", {"etcd": _PROGRAM, "etcdctl": _PROGRAM})
    _pack(folder / f"aws-efa-installer-{VERSION}.tar.gz", {"efa_installer.sh": _EFA_INSTALLER})


def write_rust(folder: Path) -> None:
    """This machine's toolchain, packed like a release."""
    if not (path := folder / f"rust-{VERSION}-x86_64-unknown-linux-gnu.tar.gz").exists():
        root = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
        parts = ["bin/cargo", "bin/rustc", "lib/rustlib/x86_64-unknown-linux-gnu"]
        parts += [str(library.relative_to(root)) for library in root.glob("lib/lib*.so*")]
        _pack(path, {"install.sh": _RUST_INSTALLER}, {part: root / part for part in parts})


@contextmanager
def served(folder: Path, port: int) -> Iterator[str]:
    with ThreadingHTTPServer(
        ("127.0.0.1", port), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _pack(path: Path, scripts: Mapping[str, str], files: Mapping[str, Path] | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(partial_path := path.with_suffix(".part"), "w:gz", compresslevel=0) as archive:
        for name, text in scripts.items():
            entry = tarfile.TarInfo(f"top/{name}")
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
        for name, source in (files or {}).items():
            archive.add(source, f"top/{name}")
    partial_path.replace(path)
