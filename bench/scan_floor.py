"""The floor for a scan of a layout's gzip layers: hash them and inflate them on every core, and no more.

usage: python bench/scan_floor.py LAYOUT
"""

import hashlib
import os
import sys
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from isal.isal_zlib import decompressobj
from scan_image import blob_path, read_manifest


def check(layout: Path, layer: dict) -> None:
    hasher, inflater = hashlib.sha256(), decompressobj(wbits=31)
    with blob_path(layout, layer).open("rb", buffering=0) as blob:
        for piece in iter(partial(blob.read, 256 * 1024), b""):
            hasher.update(piece)
            inflater.decompress(piece)
    if layer["digest"] != f"sha256:{hasher.hexdigest()}":
        raise ValueError(f"{layer['digest']} is corrupt")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    by_size = sorted(read_manifest(folder)["layers"], key=lambda layer: layer["size"], reverse=True)
    with ThreadPool(os.cpu_count()) as threads:
        threads.map(partial(check, folder), by_size, chunksize=1)
