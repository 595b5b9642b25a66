"""Compares every path of an assembled image with its Dockerfile's image: kind, mode, owner, link and hash.

usage: python bench/same_files.py ASSEMBLED BUILT

Exits 1 on a difference of a kind that docs/assembling.md does not explain.
"""

import sys
from collections import Counter
from fnmatch import fnmatch

from pinwright.inventory.index import Status
from pinwright.scan.load import scan_image

# Files that both images have, with the same mode and owner and other bytes.
OTHER_CONTENT = {
    "*.dist-info/INSTALLER": "INSTALLER",
    "*.dist-info/RECORD": "RECORD",
    "*/venv/bin/*": "scripts for entry points",
    "*/__pycache__/*.pyc": "bytecode",
}


Paths = dict[str, Status]


def paths_of(reference: str) -> Paths:
    files = scan_image(reference, deep=True).files
    return {path: status._replace(layer=None) for path, status in files.walk()}


def kind_of_difference(path: str, ours: Status | None, theirs: Status | None) -> str | None:
    if path.endswith("/venv/.lock") and not ours:
        return "uv's lock"
    if path.endswith(".dist-info/RECORD") and theirs:
        theirs = theirs._replace(mode=0o644)  # uv keeps the mode that the wheel gives it
    if ours and theirs and ours._replace(size=theirs.size, sha256=theirs.sha256) == theirs:
        return next((kind for glob, kind in OTHER_CONTENT.items() if fnmatch(path, glob)), None)
    return None


def described(status: Status | None) -> str:
    if status is None:
        return "absent"
    return f"{status.kind.name.lower()} {status.mode:o} {status.uid}:{status.gid} {status.size} {status.link}"


def compare(ours: Paths, theirs: Paths) -> int:
    """Prints the differences, and returns how many are unexplained."""
    counts: Counter[str] = Counter()
    for path in sorted(ours.keys() | theirs.keys()):
        one, other = ours.get(path), theirs.get(path)
        kind = "the same" if one == other else kind_of_difference(path, one, other) or "unexplained"
        counts[kind] += 1
        if kind == "unexplained":
            print(f"{path}: assembled {described(one)}, built {described(other)}")
    print("Paths: " + "; ".join(f"{kind} {count:,}" for kind, count in counts.most_common()))
    return counts["unexplained"]


if __name__ == "__main__":
    sys.exit(bool(compare(*map(paths_of, sys.argv[1:]))) if len(sys.argv) == 3 else __doc__)
