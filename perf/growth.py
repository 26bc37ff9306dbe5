#!/usr/bin/env python3
"""Each job's whole command at a usual size and at ten times that: how time and memory grow."""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cluster import tiny
from rows import forest, label, match, teletext
from rows.jobs import save, scan


@dataclass(frozen=True)
class Case:
    """A command line, and the inputs and outputs that it holds: whole files, and other bytes."""

    line: str
    files: tuple[str, ...] = ("in.h5", "out.h5")
    other_bytes: int = 0


@dataclass(frozen=True)
class Job:
    """`unit` is a count in the report. Beyond its inputs and outputs, it may take those bytes."""

    make: Callable[[int, Path], Case]
    usual: int
    unit: str
    bytes_each: int = 0
    bytes_besides: int = 0
    most_growth: int = 12


@dataclass(frozen=True)
class Cost:
    processor: float
    wall: float
    peak: int
    held: int
    report: dict[str, int]


def image(pixels: int, folder: Path, grain: int) -> Case:
    side = round(pixels**0.5 / grain) * grain
    save(folder / "in.h5", image=label.noise((side, side), 50, grain))
    return Case("label in.h5 --mode binary -o out.h5")


def points(count: int, folder: Path) -> Case:
    """The grid grows too, with 16 cells for each source, and is written in strips."""
    side, random = round(4 * count**0.5), np.random.default_rng(0)
    save(folder / "in.h5", points=side * random.random((count, 2)), values=random.random(count))
    strip = min(12 * side**2, max(2**27, 16 * count))
    grid = f"--origin 0,0 --step 1,1 --size {side},{side}"
    return Case(f"interpolate in.h5 {grid} -o out.h5", ("in.h5",), strip)


def queries(count: int, folder: Path) -> Case:
    random = np.random.default_rng(0)
    patterns = random.integers(256, size=(match.COUNT, match.WIDTH), dtype=np.uint8)
    near = patterns[random.integers(match.COUNT, size=count)]
    noisy = near + 10 * random.standard_normal(near.shape, np.float32)
    save(folder / "in.h5", patterns=patterns, queries=noisy)
    line = f"match in.h5:/patterns in.h5:/queries --start {match.START} --end {match.END} -o out.h5"
    return Case(line)


def tape(lines: int, folder: Path, kernos: Path) -> Case:
    capture = subprocess.check_output([kernos, "teletext", "simulate", "--frames=32", "--quiet"])
    with (folder / "in.vbi").open("wb") as file:
        file.writelines(-(-lines * teletext.LINE_LENGTH // len(capture)) * [capture])
    return Case("teletext deconvolve in.vbi -o out.t42", ())


def table(rows: int, folder: Path) -> Case:
    """Rows of F1's table, drawn again with a little noise."""
    (x, y), random = forest.seven_classes(), np.random.default_rng(0)
    drawn = random.integers(len(x), size=rows)
    x = x.astype(np.float32)[drawn]
    x += random.standard_normal(x.shape, np.float32)
    save(folder / "in.h5", x=x, y=y[drawn])
    return Case("forest fit in.h5:/x --labels in.h5:/y --n-estimators 32 -o out.h5")


def tracts(streamlines: int, folder: Path) -> Case:
    return Case(scan(folder, streamlines) + " --max-iter 12 --tol-fun 0 --tol-x 0", ("dwi.nii",))


def jobs(kernos: Path) -> dict[str, Job]:
    return {
        "label": Job(partial(image, grain=16), 8192**2, "pixels", 1),
        "label-noise": Job(partial(image, grain=1), 8192**2, "pixels", 8),
        "interpolate": Job(points, 10**6, "sources", 64),
        "match": Job(queries, 10**6, "queries", 0, 512 * 10**6),
        "teletext": Job(partial(tape, kernos=kernos), 10**5, "lines", 0, 512 * 10**6),
        "forest": Job(table, 500_000, "rows", 54 + 40, 2**32, most_growth=15),
        "commit": Job(tracts, 200_000, "segments", 40),
    }


def run(folder: Path, case: Case, arguments: argparse.Namespace) -> Cost:
    line = [arguments.kernos, *case.line.split(), "--report=report.json", "--force", "--quiet"]
    line += [f"--threads={arguments.threads}", f"--backend={arguments.backend}"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Threads that spin would count as work.
    subprocess.run(line, cwd=folder, env=os.environ | {"OMP_WAIT_POLICY": "passive"}, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    report = json.loads((folder / "report.json").read_text())
    held = case.other_bytes + sum((folder / name).stat().st_size for name in case.files)
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(processor, report["seconds"]["total"], report["peak_bytes"], held, report)


def measure(make: Callable[[Path], Case], arguments: argparse.Namespace) -> Cost:
    """The cheapest run, since a virtual machine's first use of its memory is slow."""
    with tempfile.TemporaryDirectory() as folder:
        case = make(Path(folder))
        costs = [run(Path(folder), case, arguments) for _ in range(arguments.repeats)]
    return min(costs, key=lambda cost: cost.processor)


def table_line(name: str, job: Job, empty: Cost, small: Cost, large: Cost) -> str:
    """The ratios, and the bytes of the large run, leave out what an empty run takes."""
    time = (large.processor - empty.processor) / max(small.processor - empty.processor, 1e-3)
    memory = (large.peak - empty.peak) / max(small.peak - empty.peak, 1)
    count, beyond = large.report[job.unit], large.peak - empty.peak - large.held
    missed = {
        "time": time > job.most_growth,
        "memory": memory > job.most_growth,
        "bytes": beyond > job.bytes_each * count + job.bytes_besides,
    }
    cells = [name, f"{small.report[job.unit]:.3g} {job.unit}"]
    cells += [f"{small.wall:.3g}, {large.wall:.3g}"]
    cells += [f"{small.processor:.3g}, {large.processor:.3g}", f"{time:.1f}x"]
    cells += [f"{small.peak / 1e6:.0f}, {large.peak / 1e6:.0f}", f"{memory:.1f}x"]
    cells += [f"{beyond / count:.3g}", ", ".join(key for key in missed if missed[key])]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="TMPDIR holds the inputs.")
    parser.add_argument("--jobs", default=",".join(jobs(Path())))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--backend", default="openmp", help="of a GPU, only host memory is seen")
    parser.add_argument(
        "--kernos", type=Path, default=Path(__file__).parents[1] / "build/bin/kernos"
    )
    arguments = parser.parse_args()
    arguments.kernos = arguments.kernos.resolve()
    empty = measure(lambda folder: Case(tiny(folder)), arguments)
    print("| Job | Usual size | Wall, s | Processor, s | Ratio | Peak, MB | Ratio", end="")
    print(" | Bytes each, beyond inputs and outputs | Misses |\n" + "|---" * 9 + "|")
    for name in arguments.jobs.split(","):
        job = jobs(arguments.kernos)[name]
        size = round(arguments.scale * job.usual)
        small, large = (measure(partial(job.make, n), arguments) for n in (size, 10 * size))
        print(table_line(name, job, empty, small, large), flush=True)


if __name__ == "__main__":
    main()
