#!/usr/bin/env python3
"""D1: each job's command as one rank of many threads, and as many ranks of one thread."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rows import jobs

Report = dict[str, Any]


def tiny(folder: Path) -> str:
    jobs.save(folder / "in.h5", image=np.eye(16))
    return "label in.h5 -o out.h5"


JOBS: dict[str, Callable[[Path], str]] = {
    "runtime": tiny,
    "L3-head": lambda folder: jobs.volume(folder, "head_mri", 26, "binary"),
    "L3-connectomics": lambda folder: jobs.volume(folder, "connectomics", 6, "multi"),
    "I1": lambda folder: jobs.points(folder, 10**6),
    "I1-large": lambda folder: jobs.points(folder, 3 * 10**7),
    "T2": lambda folder: jobs.tape(folder, 10**6),
    "F1": jobs.table,
    "C1": lambda folder: jobs.scan(folder, 10**6) + " --max-iter 12 --tol-fun 0 --tol-x 0",
}


def run(arguments: argparse.Namespace, folder: Path, ranks: int, threads: int) -> Report:
    line = [*shlex.split(arguments.mpiexec), "-n", str(ranks)] if ranks > 1 else []
    line += [str(arguments.kernos.resolve()), *(folder / "line").read_text().split()]
    line += ["--report=report.json", f"--threads={threads}", "--force", "--quiet"]
    bound = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"} if ranks == 1 else {}
    subprocess.run(line + arguments.more, cwd=folder, env=os.environ | bound, check=True)
    report: Report = json.loads((folder / "report.json").read_text())
    return report


def table_line(name: str, reports: list[Report]) -> str:
    """COMMIT's computing is one iteration."""
    last = reports[-1]
    work = statistics.median(
        r.get("seconds_an_iteration", r["seconds"]["compute"]) for r in reports
    )
    total = statistics.median(report["seconds"]["total"] for report in reports)
    cells = [name, f"{last['ranks']} x {last['threads']}", f"{work:.3g}", f"{total:.3g}"]
    cells += [f"{last['peak_bytes'] / 1e6:.0f}", last.get("collectives", 0)]
    cells += [last.get("messages", 0), f"{last.get('bytes_sent', 0) / 1e6:.3g}"]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to kernos.")
    parser.add_argument("--jobs", default=",".join(JOBS))
    parser.add_argument("--layouts", default="1x16,16x1", help="each as RANKSxTHREADS")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--kernos", type=Path, default=Path(__file__).parents[1] / "build/bin/kernos"
    )
    parser.add_argument("--mpiexec", default="mpirun")
    parser.add_argument("--work", type=Path, help="keep the inputs here, and use them again")
    arguments, more = parser.parse_known_args()
    arguments.more = more
    print("| Job | Ranks x threads | Computing, s | Whole, s | Peak, MB | Collectives", end="")
    print(" | Messages | MB sent |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.jobs.split(","):
            folder = (arguments.work or Path(temporary)) / name
            if not (folder / "line").exists():
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "line").write_text(JOBS[name](folder))
            for layout in filter(None, arguments.layouts.split(",")):
                ranks, threads = map(int, layout.split("x"))
                reports = [run(arguments, folder, ranks, threads) for _ in range(arguments.repeats)]
                print(table_line(name, reports), flush=True)


if __name__ == "__main__":
    main()
