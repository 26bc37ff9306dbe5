#!/usr/bin/env python3
"""Times each job's call from C++, C and Python in turn, on the same arrays in host memory."""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kernos
from kernos.commit import Operator
from kernos.ensemble import RandomForestClassifier
from rows import forest, interpolate, label, teletext
from rows.common import Array, agree, read

TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")


class Descriptor(ctypes.Structure):
    """A kernos_array."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("type", "device", "rank")),
        *((name, 4 * ctypes.c_int64) for name in ("extent", "stride")),
    )


class Job(NamedTuple):
    """Python makes a new result for each call, so `arrays` does the same for the others."""

    name: str
    python: Callable[[], Any]
    arrays: Callable[[], list[Array]]
    result: int | None


def jobs() -> Iterator[Job]:
    random = np.random.default_rng(0)
    image = label.tiled("real2d.h5", "pollen", label.PLANE).copy()
    yield Job("label", lambda: kernos.label(image), lambda: [image, np.empty(image.shape, "i4")], 1)

    points, values = interpolate.uniform(random), random.random(10**6)
    grid = kernos.Grid((0, 0), (1, 1), (4096, 4096))
    yield Job(
        "interpolate",
        lambda: kernos.NeighborIndex(points).interpolate(values, grid),
        lambda: [points, values, np.empty(grid.size)],
        2,
    )

    table = np.fromfile(teletext.DATA / "tables/vhs/parity.dat", "u1", 8192 * 24, offset=14)
    patterns = table.reshape(-1, 24)[:, 4:18].copy()
    levels = read(teletext.DATA / "real/ceefax.h5", "levels")
    windows = np.concatenate([levels[:, 20 + 8 * j : 34 + 8 * j] for j in range(42)])
    queries = np.resize(windows, (10**5, 14)).astype("f4")
    yield Job(
        "match",
        lambda: kernos.match(patterns, queries)[0],
        lambda: [patterns, queries, np.empty(10**5, "i8"), np.empty(10**5)],
        2,
    )

    x, y = forest.seven_classes()
    train, test = np.split(np.ascontiguousarray(x, "f4"), [500_000])
    y = y[:500_000].astype("i4")
    model = RandomForestClassifier(8, random_state=0)
    yield Job("fit", lambda: model.fit(train, y), lambda: [train, y], None)
    yield Job("predict", lambda: model.predict(test), lambda: [test, np.empty(10**5, "i8")], 1)

    streamlines, voxels = 10**5, 150_000
    names = ("ic_streamline", "ic_voxel", "ic_direction", "ic_length", "ic_tables")
    parts: list[Array] = [
        random.integers(n, size=10**7, dtype="i4") for n in (streamlines, voxels, 500)
    ]
    parts += [random.random(10**7, np.float32), random.random((1, 500, 100), np.float32)]
    matrix = Operator(streamlines, voxels, **dict(zip(names, parts, strict=True)))
    weights = random.random(streamlines)
    yield Job(
        "product",
        lambda: matrix.apply(weights),
        lambda: [weights, np.empty(100 * voxels), *parts],
        1,
    )


def compiled(function: Callable[[Any], None], job: Job) -> Array | None:
    arrays = job.arrays()
    described = (
        Descriptor(a.ctypes.data, TYPES.index(a.dtype.str[1:]), 0, a.ndim, a.shape) for a in arrays
    )
    function((len(arrays) * Descriptor)(*described))
    return None if job.result is None else arrays[job.result]


def compare(library: ctypes.CDLL, job: Job, rounds: int) -> str:
    """A ratio is the median of those within a round, which a machine's drift does not move."""
    cpp, c = (partial(compiled, library[f"{prefix}_{job.name}"], job) for prefix in ("cpp", "c"))
    calls: list[Callable[[], Any]] = [cpp, c, job.python]
    results = [call() for call in calls]
    agree(job.result is None or all(np.array_equal(results[0], r) for r in results), job.name)
    times: list[list[float]] = [[], [], []]
    for _ in range(rounds):
        for call, spent in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            spent.append(time.perf_counter() - start)
    ratios = (f"{100 * np.median(np.divide(t, times[0]) - 1):+.1f} %" for t in times[1:])
    return f"| {job.name} | {1000 * statistics.median(times[0]):.0f} ms | {' | '.join(ratios)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    library = ctypes.CDLL(str(arguments.programs / "call_cost.so"))
    library.start()
    print("| Call | C++ | C | Python |\n|---|---|---|---|")
    for job in jobs():
        print(compare(library, job, arguments.rounds), flush=True)
    library.finish()


if __name__ == "__main__":
    main()
