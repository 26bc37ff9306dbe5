#!/usr/bin/env python3
"""Times whole commands, from a CSV file to a GeoTIFF: kernos interpolate beside gdal_grid."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from rows.common import agree, timed
from rows.interpolate import SIDE, cells_of_geotiff, gdal_grid_line, uniform


def write_table(table: Path, count: int) -> None:
    """Hills in UTM coordinates."""
    random = np.random.default_rng(0)
    with table.open("w") as file:
        file.write("x,y,z\n")
        for done in range(0, count, 10**5):
            x, y = uniform(random, min(10**5, count - done)).T
            z = 300 + 80 * np.sin(x / 300) * np.cos(y / 200) + random.random(len(x))
            numbers = np.column_stack([x + 5e5, y + 4e6, z]).ravel().tolist()
            file.write(len(x) * "%.3f,%.3f,%.2f\n" % tuple(numbers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10**7)
    parser.add_argument("--backend", default="openmp")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--no-peers", action="store_true", help="time Kernos alone")
    arguments = parser.parse_args()
    # gdal_grid needs a radius, and is fastest with a small one: this holds 25 points on average.
    radius = round(SIDE * (25 / np.pi / arguments.points) ** 0.5, 2)
    grid = [np.array([5e5, 4e6 + SIDE]), np.array([1, -1]), np.array([SIDE, SIDE])]

    with tempfile.TemporaryDirectory() as folder:
        names = ("points.csv", "kernos.tif", "gdal.tif", "report.json")
        table, ours, theirs, report = (Path(folder, name) for name in names)
        write_table(table, arguments.points)
        line = [arguments.programs / "kernos", "interpolate", table, "-o", ours, "--report", report]
        for name, (x, y) in zip(("origin", "step", "size"), grid, strict=True):
            line.append(f"--{name}={x},{y}")
        line += [f"--radius={radius}", f"--backend={arguments.backend}", "--force", "--quiet"]
        seconds, _ = timed(
            lambda: subprocess.run([*line, f"--threads={arguments.threads}"], check=True)
        )
        last = json.loads(report.read_text())
        phases = ", ".join(f"{name} {time:.2f}" for name, time in last["seconds"].items())
        print(f"Kernos: {seconds:.2f} s ({phases}); {last['peak_bytes'] / 1e6:.0f} MB", flush=True)
        if arguments.no_peers:
            return
        peer = gdal_grid_line(table, theirs, grid, radius)
        environment = {**os.environ, "GDAL_NUM_THREADS": str(arguments.threads)}
        slower, _ = timed(lambda: subprocess.run(peer, check=True, env=environment))
        same = np.isclose(cells_of_geotiff(ours), cells_of_geotiff(theirs), 0, 1e-9, equal_nan=True)
        agree(same.mean() > 0.9999, "values")
        print(f"gdal_grid: {slower:.1f} s, {slower / seconds:.1f}x; {(~same).sum()} cells differ")


if __name__ == "__main__":
    main()
