#!/usr/bin/env python3
"""Runs the benchmarks beside their peers, and prints rows for docs/performance.md."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

MODULES = {
    "label": "L1 L2 L3 L4 LS",
    "interpolate": "I1 I2a I2b I3 I4 I5",
    "match": "M1",
    "teletext": "T1 T2",
    "forest": "F1 F2 F3 F4 F5",
    "commit": "C1",
}
ROWS = {row: module for module, rows in MODULES.items() for row in rows.split()}
EXTRA_TIMES = ("reused", "with_transfers", "layout", "product", "transposed_product")
EXTRA_COUNTS = ("bytes_a_pixel", "segments", "pairs", "voxels")
COMMIT_TIMES = ("mixed", "converged_solver", "product_float32", "transposed_product_float32")
COMMIT_COUNTS = ("bytes_a_segment_building", "bytes_a_segment_solving")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=" ".join(ROWS))
    parser.add_argument("--backend", default="openmp", choices=("serial", "openmp", "cuda", "hip"))
    parser.add_argument("--threads", type=int, default=1, help="cores for Kernos and its peers")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--work", type=Path, help="keep the inputs and JSON results here")
    parser.add_argument("--no-peers", action="store_true", help="time Kernos alone")
    parser.add_argument("--prepare-only", action="store_true", help="only make the inputs")
    arguments = parser.parse_args()
    if not set(arguments.rows) <= set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}")
    return arguments


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def run_benchmarks(arguments: argparse.Namespace, work: Path, row: str) -> list[dict[str, Any]]:
    report = work / f"{row.lower()}-{arguments.backend}.json"
    command = [arguments.programs / "kernos_benchmarks", work, f"--benchmark_out={report}"]
    command.append(f"--benchmark_filter=^{row}.*/{arguments.backend}/")
    environment = {**os.environ, "OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    if finished.returncode != 0:
        sys.exit(finished.stderr)
    cases: list[dict[str, Any]] = json.loads(report.read_text())["benchmarks"]
    return sorted(cases, key=lambda case: case["name"])


def table_line(name: str, case: dict[str, Any], peers: dict[str, float]) -> str:
    times, counts = EXTRA_TIMES + COMMIT_TIMES, EXTRA_COUNTS + COMMIT_COUNTS
    notes = [f"{key.replace('_', ' ')} {duration(case[key])}" for key in times if key in case]
    notes += [f"{case[key]:.3g} {key.replace('_', ' ')}" for key in counts if key in case]
    ratio = f"{min(peers.values()) / case['median']:.3g}x" if peers else ""
    others = "; ".join(f"{peer} {duration(seconds)}" for peer, seconds in peers.items())
    return f"| {name} | {duration(case['median'])} | {others} | {ratio} | {'; '.join(notes)} |"


def compare(arguments: argparse.Namespace, folder: Path) -> list[str]:
    from rows.common import Setting

    gpu, lines = arguments.backend in ("cuda", "hip"), []
    for row in arguments.rows:
        setting = Setting(row, gpu, arguments.threads, arguments.programs)
        work = folder / ("one-core" if setting.one_core else "full-size")
        work.mkdir(parents=True, exist_ok=True)
        module = importlib.import_module(f"rows.{ROWS[row]}")
        prepared = work / f"{row.lower()}.prepared"
        if not prepared.exists():
            module.prepare(work, setting)
            prepared.touch()
        if arguments.prepare_only:
            continue
        for case in run_benchmarks(arguments, work, row):
            name, peers = case["name"].split("/")[0], {}
            for peer, run in {} if arguments.no_peers else module.peers(setting).items():
                try:
                    if (seconds := run(work / name, setting)) is not None:
                        peers[peer] = seconds
                except ImportError as error:
                    print(f"{name}: {peer} was not run: {error}", file=sys.stderr)
            lines.append(table_line(name.replace("-", " "), case, peers))
            print(lines[-1], file=sys.stderr, flush=True)
    return lines


def main() -> None:
    arguments = parse_arguments()
    # The peers read these when they are first imported.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(arguments.threads)
    with tempfile.TemporaryDirectory() as temporary:
        lines = compare(arguments, (arguments.work or Path(temporary)).resolve())
    print("| Row | Kernos | Peers | Ratio | Also |", "|---|---|---|---|---|", *lines, sep="\n")


if __name__ == "__main__":
    main()
