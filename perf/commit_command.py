#!/usr/bin/env python3
"""C2: times the whole job, from files to weights and maps: kernos commit fit beside COMMIT."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from rows.commit import objective_of, set_up_commit, write_scan
from rows.common import agree, timed

INPUTS = {"dwi": "dwi.nii", "scheme": "dwi.scheme", "tractogram": "tracks.tck"}
INPUTS |= {"mask": "mask.nii", "peaks": "peaks.nii"}


def run_kernos(folder: Path, arguments: argparse.Namespace, more: list[str]) -> dict[str, Any]:
    line = [arguments.programs / "kernos", "commit", "fit", "-o", folder / "kernos", "--force"]
    line += [f"--{option}={folder / name}" for option, name in INPUTS.items()]
    line += ["--d-perp=0.51e-3", "--d-iso=1.7e-3,3e-3", f"--report={folder / 'report.json'}"]
    line += [f"--backend={arguments.backend}", f"--threads={arguments.threads}", "--quiet", *more]
    seconds, _ = timed(lambda: subprocess.run(line, check=True))
    report: dict[str, Any] = json.loads((folder / "report.json").read_text())
    phases = ", ".join(f"{name} {spent:.2f}" for name, spent in report["seconds"].items())
    print(f"Kernos: {seconds:.2f} s ({phases}); {report['iterations']} iterations;", end=" ")
    print(f"{report['peak_bytes'] / 1e6:.0f} MB on the host", flush=True)
    return report | {"wall": seconds}


def run_commit(folder: Path, threads: int, ours: dict[str, Any]) -> None:
    import commit

    commit.setup()
    start = time.perf_counter()
    job = set_up_commit(folder, threads)
    job.fit()
    job.save_results()
    seconds = time.perf_counter() - start
    agree(abs(ours["objective"] / objective_of(job) - 1) < 1e-2, "the objective")
    theirs = np.loadtxt(next(folder.glob("**/Results_*/streamline_weights.txt")))
    difference = np.loadtxt(folder / "kernos/streamline_weights.txt") - theirs
    print(f"COMMIT: {seconds:.1f} s, {seconds / ours['wall']:.1f}x;", end=" ")
    print(f"the weights differ by {np.linalg.norm(difference) / np.linalg.norm(theirs):.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to kernos.")
    parser.add_argument("--streamlines", type=int, default=10**6)
    parser.add_argument("--backend", default="openmp")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--work", type=Path, help="keep the inputs here, and use them again")
    parser.add_argument("--no-peers", action="store_true", help="time Kernos alone")
    arguments, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.work or Path(temporary)).resolve()
        if not (folder / "assignments.txt").exists():
            write_scan(folder, arguments.streamlines)
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
        ours = run_kernos(folder, arguments, more)
        if not arguments.no_peers:
            run_commit(folder, arguments.threads, ours)


if __name__ == "__main__":
    main()
