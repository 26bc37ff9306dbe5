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

import h5py
import numpy as np

from rows import commit, forest, interpolate, label, teletext

Report = dict[str, Any]


def save(file: Path, **arrays: Any) -> None:  # noqa: ANN401
    with h5py.File(file, "w") as opened:
        opened.update(arrays)


def volume(folder: Path, name: str, connectivity: int, mode: str) -> str:
    save(folder / "in.h5", image=label.tiled("real3d.h5", name, label.VOLUME))
    return f"label in.h5 --connectivity {connectivity} --mode {mode} -o out.h5"


def points(folder: Path, count: int) -> str:
    random = np.random.default_rng(0)
    save(folder / "in.h5", points=interpolate.uniform(random, count), values=random.random(count))
    return "interpolate in.h5 --origin 0,0 --step 1,1 --size 4096,4096 -o out.h5"


def tape(folder: Path) -> str:
    capture = (teletext.DATA / "real/ceefax.vbi").read_bytes()
    with (folder / "in.vbi").open("wb") as file:
        file.writelines(10**6 * teletext.LINE_LENGTH // len(capture) * [capture])
    return "teletext deconvolve in.vbi -o out.t42"


def table(folder: Path) -> str:
    x, y = forest.seven_classes()
    save(folder / "in.h5", x=x[:500_000].astype(np.float32), y=y[:500_000])
    return "forest fit in.h5:/x --labels in.h5:/y --n-estimators 32 -o out.h5"


def scan(folder: Path) -> str:
    commit.write_scan(folder, 10**6)
    inputs = "--dwi dwi.nii --scheme dwi.scheme --tractogram tracks.tck --mask mask.nii"
    model = "--peaks peaks.nii --d-perp 0.51e-3 --d-iso 1.7e-3,3e-3"
    return f"commit fit {inputs} {model} --max-iter 12 --tol-fun 0 --tol-x 0 -o out"


def tiny(folder: Path) -> str:
    save(folder / "in.h5", image=np.eye(16))
    return "label in.h5 -o out.h5"


JOBS: dict[str, Callable[[Path], str]] = {
    "runtime": tiny,
    "L3-head": lambda folder: volume(folder, "head_mri", 26, "binary"),
    "L3-connectomics": lambda folder: volume(folder, "connectomics", 6, "multi"),
    "I1": lambda folder: points(folder, 10**6),
    "I1-large": lambda folder: points(folder, 3 * 10**7),
    "T2": tape,
    "F1": table,
    "C1": scan,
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
