"""One set of arrays, and what every command makes of it, however it is stored."""

from pathlib import Path

import numpy as np

from samples import save

RANDOM = np.random.default_rng(7)

# Small whole numbers, which every type holds.
ARRAYS = {
    name: RANDOM.integers(0, limit, shape).astype(float)
    for name, limit, shape in [
        ("image", 3, (5, 23, 17)),
        ("patterns", 100, (19, 6)),
        ("X", 100, (41, 6)),
        ("y", 3, (41,)),
        ("points", 100, (29, 2)),
        ("values", 100, (29,)),
        ("targets", 100, (13, 2)),
    ]
}

WITH_GAPS = {name: array.copy() for name, array in ARRAYS.items()}
WITH_GAPS["X"][::7, 2] = WITH_GAPS["values"][::5] = np.nan


def run_jobs(kernos, name):
    def at(path):
        return Path(f"{name}:/{path}")

    def result(dataset, *words):
        with kernos.result(*words, "--threads 2") as file:
            return file[dataset][...]

    return {
        "label": result("labels", "label", at("image")),
        "slabs": result("labels", "label", at("image"), "--slab-bytes 6000"),
        "match": result("distance", "match", at("patterns"), at("X")),
        "signal": result("distance", "match", at("patterns"), at("y"), "--stride 5"),
        "forest": result(
            "threshold", "forest fit", at("X"), "--labels", at("y"), "--task classification"
        ),
        "interpolate": result("values", "interpolate", Path(name), "--targets", at("targets")),
    }


CLEAN_RESULTS = {}


def assert_same_results(kernos, name, arrays=ARRAYS):
    """As from a plain file of those arrays."""
    if id(arrays) not in CLEAN_RESULTS:
        save("clean.h5", **arrays)
        CLEAN_RESULTS[id(arrays)] = run_jobs(kernos, "clean.h5")
    np.testing.assert_equal(run_jobs(kernos, name), CLEAN_RESULTS[id(arrays)])
    assert b"/patterns: " in kernos("info", Path(name)).stdout


def assert_same_labels(kernos, name, image):
    """The regions, and the value of each."""
    np.save("clean.npy", image.astype(float))
    clean, ours = (kernos.result("label", Path(n), "--stats") for n in ("clean.npy", name))
    for dataset in "labels", "stats/value":
        np.testing.assert_array_equal(ours[dataset], clean[dataset])
    kernos("info", Path(name))
