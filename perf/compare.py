#!/usr/bin/env python3
"""Times Kernos beside its peers, and writes a table and a chart.

Results gather in one folder, so runs on one core, on many and on a GPU make one table.
"""

import argparse
import importlib
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import report

if TYPE_CHECKING:
    from rows.common import Setting

BUILD = Path(__file__).parents[1] / "build"
MODULES = {
    "label": "L1 L2 L3 L4 L5 L6 LS",
    "regions": "L7",
    "interpolate": "I1 I2a I2b I3 I4 I5 I6 I7 I8 S7",
    "match": "M1 M2 M3 M4 M5",
    "teletext": "T1 T2",
    "forest": "F1 F2 F3 F4 F5 F6 F7 F8 F9",
    "commit": "C1",
    "products": "C3",
    "commands": "W1 W2 W3 W4 W5 C2 C4",
    "files": "W6 W7 W8 W9 W10",
    "small": "S1 S2 S3 S4 S5",
    "small_images": "S6",
}
ROWS = {row: module for module, rows in MODULES.items() for row in rows.split()}
SWEEPS = ("LS", "I4")
PEER_PACKAGES = re.compile(
    r"opencv|connected-comp|cupy|pykdtree|scipy|faiss|torch$|scikit-|onnxruntime|dmri-commit"
)


def add_place_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", default="openmp", choices=("serial", "openmp", "cuda", "hip"))
    parser.add_argument("--threads", type=int, default=1, help="cores for Kernos and its peers")
    parser.add_argument("--programs", type=Path, default=BUILD / "bin")


def keep_to_cores(threads: int) -> None:
    # The peers read these when they are first imported.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(threads)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [row for row in ROWS if row not in SWEEPS]
    parser.add_argument("rows", nargs="*", default=usual, help=f"of {' '.join(ROWS)}")
    add_place_arguments(parser)
    parser.add_argument("--results", type=Path, default=BUILD / "results", help="gather them here")
    parser.add_argument("--work", type=Path, help="keep the inputs here, and use them again")
    parser.add_argument("--no-peers", action="store_true", help="time Kernos alone")
    parser.add_argument("--prepare-only", action="store_true", help="only make the inputs")
    arguments = parser.parse_args()
    if not set(arguments.rows) <= set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}")
    return arguments


def describe(setting: "Setting") -> report.Place:
    info = subprocess.check_output([setting.programs / "kernos", "info"], text=True)
    versions = dict(re.findall(r"(kernos|Kokkos) ([^,\n]+)", info.splitlines()[0]))
    hardware = re.findall(rf"^  {setting.backend} +(.*)", info, re.MULTILINE)
    if not setting.gpu:
        hardware = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    for package in importlib.metadata.distributions():
        if PEER_PACKAGES.match(package.name.lower().replace("_", "-")):
            versions[package.name] = package.version
    return {"hardware": "".join(hardware[:1]), "versions": versions, "cases": {}}


def run_benchmarks(work: Path, setting: "Setting") -> dict[str, dict[str, float]]:
    """Each case's counters; see harness.hpp."""
    command = [str(setting.programs / "kernos_benchmarks"), str(work), "--benchmark_format=json"]
    command.append(f"--benchmark_filter=^{setting.row}.*/{setting.backend}/")
    cases = json.loads(subprocess.check_output(command, env=setting.pinned))["benchmarks"]
    standard = re.compile(r".*(_index|_time|_per_second)|repetitions|threads|iterations")
    return {
        case["name"].split("/")[0]: {
            key: value
            for key, value in case.items()
            if isinstance(value, float) and not standard.fullmatch(key)
        }
        for case in sorted(cases, key=lambda case: case["name"])
    }


def run_peers(case: Path, setting: "Setting") -> dict[str, float]:
    times = {}
    for peer, run in importlib.import_module(f"rows.{ROWS[setting.row]}").peers(setting).items():
        try:
            if (seconds := run(case, setting)) is not None:
                times[peer] = seconds
        except ImportError as error:
            print(f"{case.name}: {peer} was not run: {error}", file=sys.stderr)
    return times


def record(folder: Path, setting: "Setting", name: str, result: report.Result) -> None:
    file, place = folder / f"{setting.place}.json", describe(setting)
    if file.exists():
        place["cases"] = json.loads(file.read_text())["cases"]
    place["cases"][name] = result
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(place, indent=1))
    print(f"{name}: {report.cell(result)}; {report.details(result)}", file=sys.stderr, flush=True)


def compare(arguments: argparse.Namespace, row: str, folder: Path) -> None:
    from rows import common

    setting = common.Setting(
        row, arguments.backend, arguments.threads, arguments.programs.resolve()
    )
    common.ALWAYS_WARM = setting.gpu
    work = folder / ("one-core" if setting.one_core else "full-size")
    work.mkdir(parents=True, exist_ok=True)
    module = importlib.import_module(f"rows.{ROWS[row]}")
    prepared = work / f"{row.lower()}.prepared"
    if not prepared.exists():
        module.prepare(work, setting)
        prepared.touch()
    if arguments.prepare_only:
        return
    for name, figures in getattr(module, "measure", run_benchmarks)(work, setting).items():
        peers = {} if arguments.no_peers else run_peers(work / name, setting)
        record(arguments.results, setting, name, {"kernos": figures, "peers": peers})


def main() -> None:
    arguments = parse_arguments()
    keep_to_cores(arguments.threads)
    with tempfile.TemporaryDirectory() as temporary:
        for row in arguments.rows:
            compare(arguments, row, (arguments.work or Path(temporary)).resolve())
    if not arguments.prepare_only:
        print(report.write(arguments.results))
        print(f"table.md and chart.png are in {arguments.results}", file=sys.stderr)


if __name__ == "__main__":
    main()
