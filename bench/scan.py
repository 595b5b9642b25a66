"""Times the scanner beside the floor, trivy and syft, and compares the figures with its goals.

usage: python bench/scan.py [IMAGE] [--skip syft] [--skip trivy] [--runs N] [--standalone LAYOUT]

IMAGE is an OCI layout with gzip layers. Without one, scan_image.py makes the benchmark image, once.
--standalone names a build of vllm-standalone-cuda13.0-amd64, on which a cold `verify` is timed too.
Exits 1 if a goal is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import scan_image

from pinwright.reports.text import table
from pinwright.sbom import read_sbom

HERE = Path(__file__).resolve().parent
SHARED_FLOOR = HERE.parent.parent / "shared/tools/floor.py"
TRIVY_OFFLINE = (
    "--offline-scan --skip-db-update --skip-java-db-update --skip-version-check --disable-telemetry"
)
MAX_MEGABYTES = 250
MAX_VERIFY_MEGABYTES = 350
SAME_MEMORY = 1.1
VARIANT = "vllm-standalone-cuda13.0-amd64"


class Run(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    log: str


class Bench:
    def __init__(self, work: Path) -> None:
        self.work = work
        self.runs: dict[str, list[Run]] = defaultdict(list)
        self.env = os.environ | {
            "PINWRIGHT_CACHE_DIR": str(work / "cache/pinwright"),
            "PYTHONPYCACHEPREFIX": str(work / "bytecode"),  # an installed package has its bytecode
            "PYTHONDONTWRITEBYTECODE": "",
            "SYFT_CHECK_FOR_APP_UPDATE": "false",
            "TMPDIR": str(work),
        }

    def run(self, name: str, *command: object, may_find_errors: bool = False) -> Run:
        """Each tool here is one process, so its peak resident size is that of all its processes."""
        print(f"{name} ...", file=sys.stderr)
        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), env=self.env, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.perf_counter() - start, status
            log.seek(0)
            run = Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, log.read())
        if status and not (may_find_errors and "Failed: " in run.log):
            sys.exit(f"{name} failed:\n{run.log}")
        self.runs[name].append(run)
        return run

    def pinwright(self, name: str, image: Path, output: str = "other.json") -> Run:
        return self.run(name, sys.executable, "-m", "pinwright", "sbom", image, "-o", self.work / output)

    def judging(self, name: str, *arguments: object) -> Run:
        return self.run(
            name, sys.executable, "-m", "pinwright", "--root", HERE.parent, *arguments, may_find_errors=True
        )

    def empty_caches(self) -> None:
        shutil.rmtree(self.work / "cache", ignore_errors=True)

    def wall(self, name: str) -> float:
        return statistics.median(run.wall for run in self.runs[name])

    def peak(self, name: str) -> float:
        return max(run.megabytes for run in self.runs[name])


def apart(make: Callable[..., Path], *arguments: object) -> Path:
    """In another process, because a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(make, *arguments).result()


def measure(bench: Bench, image: Path, peers: list[str], rounds: int) -> None:
    work = bench.work
    bumped = apart(scan_image.with_bumped_top_layer, image, work / "bumped")
    small, large = (apart(scan_image.synthetic, work / f"times{scale}", scale) for scale in (1, 10))
    bench.pinwright("warm-up", small)
    bench.run("warm-up", sys.executable, HERE / "scan_floor.py", image)  # fills the page cache
    del bench.runs["warm-up"]
    for round_number in range(rounds):
        bench.empty_caches()
        bench.run("floor", sys.executable, HERE / "scan_floor.py", image)
        if SHARED_FLOOR.exists():
            bench.run("shared floor.py", sys.executable, SHARED_FLOOR, image)
        bench.pinwright("pinwright, cold", image, "pinwright.json")
        bench.pinwright("pinwright, second scan", image)
        bench.pinwright("pinwright, after a bump", bumped)
        for turn in ("first", "second"):
            bench.judging(f"verify, {turn}", "verify", VARIANT, image)
            bench.judging(f"audit, {turn}", "audit", image)
        if "trivy" in peers:
            trivy = ["trivy", "image", "--input", image, "--format", "cyclonedx", *TRIVY_OFFLINE.split()]
            trivy += ["--cache-dir", work / "trivy", "--output", work / "trivy.json"]
            if round_number == 0:
                bench.run("trivy, cold", *trivy)
            bench.run("trivy, second scan", *trivy)
    if "syft" in peers:
        bench.run("syft", "syft", "scan", "--from=oci-dir", image, "-o", f"cyclonedx-json={work}/syft.json")
    bench.pinwright("pinwright, 0.5 GB layer", small)
    bench.pinwright("pinwright, 5 GB layer", large)
    for count in (100_000, 1_000_000):
        bench.pinwright(
            f"pinwright, {count:,} files", apart(scan_image.many_files, work / f"files{count}", count)
        )
    for count in (100, 1000):
        bench.pinwright(
            f"pinwright, {count:,} clashes",
            apart(scan_image.clashing, work / f"clash{count}", count),
            f"clash{count}.json",
        )


def measure_verify(bench: Bench, image: Path, rounds: int) -> list[tuple[str, str, bool]]:
    bench.run("warm-up", sys.executable, HERE / "scan_floor.py", image)
    for _ in range(rounds):
        bench.empty_caches()
        bench.run("standalone: floor", sys.executable, HERE / "scan_floor.py", image)
        bench.judging("standalone: verify, cold", "verify", VARIANT, image)
        bench.judging("standalone: verify, second", "verify", VARIANT, image)
        bench.pinwright("warm-up", image)
        bench.pinwright("standalone: sbom, second", image)
    del bench.runs["warm-up"]
    peak = bench.peak("standalone: verify, cold")
    return [
        within(bench, "standalone: verify, cold", 1.5, "standalone: floor"),
        (
            f"standalone: verify, cold, at most {MAX_VERIFY_MEGABYTES} MB",
            f"{peak:.0f} MB",
            peak <= MAX_VERIFY_MEGABYTES,
        ),
        within(bench, "standalone: verify, second", 3, "standalone: sbom, second"),
    ]


def within(bench: Bench, name: str, times: float, other: str) -> tuple[str, str, bool]:
    ratio = bench.wall(name) / bench.wall(other)
    return f"{name} at most {times} × {other}", f"{ratio:.2f} ×", ratio <= times


def goals(bench: Bench, peers: list[str]) -> list[tuple[str, str, bool]]:
    cold, peak = bench.wall("pinwright, cold"), bench.peak("pinwright, cold")
    floor = "shared floor.py" if SHARED_FLOOR.exists() else "floor"
    growth = bench.peak("pinwright, 5 GB layer") / bench.peak("pinwright, 0.5 GB layer")
    read = bench.runs["pinwright, after a bump"][0].log.partition("\n")[0]
    million = bench.peak("pinwright, 1,000,000 files")
    few, many = ((bench.work / f"clash{count}.json").stat().st_size for count in (100, 1000))
    rows = [
        (f"cold scan at most 1.3 × {floor}", f"{(ratio := cold / bench.wall(floor)):.2f} ×", ratio <= 1.3),
        (f"peak memory at most {MAX_MEGABYTES} MB", f"{peak:.0f} MB", peak <= MAX_MEGABYTES),
        ("the same for a layer ten times the size", f"{growth:.2f} ×", growth <= SAME_MEMORY),
        ("a bump reads the changed layer only", read, read.startswith("Reading 1 of")),
        within(bench, "verify, second", 3, "pinwright, second scan"),
        within(bench, "audit, second", 3, "pinwright, second scan"),
        (f"a million files in {MAX_MEGABYTES} MB", f"{million:.0f} MB", million <= MAX_MEGABYTES),
        within(bench, "pinwright, 1,000,000 files", 10, "pinwright, 100,000 files"),
        within(bench, "pinwright, 1,000 clashes", 10, "pinwright, 100 clashes"),
        ("ten times the clashes, at most 11 × the SBOM", f"{many / few:.1f} ×", many <= 11 * few),
    ]
    if "trivy" in peers:
        lead = bench.wall("trivy, cold") / cold
        again = bench.wall("pinwright, second scan") / bench.wall("trivy, second scan")
        rows.append(("at least 2.5 × faster than trivy", f"{lead:.1f} ×", lead >= 2.5))
        rows.append(("second scan at most 1.5 × trivy's", f"{again:.2f} ×", again <= 1.5))
    if "syft" in peers:
        lead = bench.wall("syft") / cold
        theirs, ours = (python_and_debian(bench.work / f"{tool}.json") for tool in ("syft", "pinwright"))
        missed = sorted(theirs - ours)
        rows.append(("at least 10 × faster than syft", f"{lead:.1f} ×", lead >= 10))
        found = f"{(theirs & ours).total()} of {theirs.total()} {json.dumps(missed) if missed else ''}"
        rows.append(("syft's Python and Debian packages found", found, not missed))
    return rows


def python_and_debian(sbom: Path) -> Counter[str]:
    packages = read_sbom(sbom).packages
    return Counter(f"{each.key} {each.version}" for each in packages if each.ecosystem in ("pypi", "deb"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("image", nargs="?", type=Path)
    parser.add_argument("--skip", action="append", choices=["syft", "trivy"], default=[])
    parser.add_argument("--runs", type=int, default=3, help="of all but the peers' cold scans; default 3")
    parser.add_argument("--standalone", type=Path, metavar="LAYOUT")
    options = parser.parse_args()
    peers = [peer for peer in ("trivy", "syft") if peer not in options.skip and shutil.which(peer)]
    image = (options.image or apart(scan_image.benchmark_image)).resolve()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work))
        measure(bench, image, peers, max(options.runs, 1))
        verdicts = goals(bench, peers)
        if options.standalone:
            verdicts += measure_verify(bench, options.standalone.resolve(), max(options.runs, 1))
    figures = [
        [
            name,
            f"{bench.wall(name):.2f}",
            " ".join(f"{run.wall:.2f}" for run in runs),
            f"{statistics.median(run.cpu for run in runs):.2f}",
            f"{bench.peak(name):.0f}",
        ]
        for name, runs in bench.runs.items()
    ]
    print(table(["Run", "Wall s", "Each", "CPU s", "Peak MB"], figures), end="\n\n")
    print(table(["Goal", "Measured", ""], [[*row, "met" if met else "MISSED"] for *row, met in verdicts]))
    for peer in {"trivy", "syft"} - set(peers):
        print(f"Not compared with {peer}: {'skipped' if peer in options.skip else 'not installed'}.")
    if not options.standalone:
        print("A cold verify was not timed: no --standalone image was given.")
    return 0 if all(met for *_, met in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
