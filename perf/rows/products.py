"""C3: A and A' for straight streamlines, beside one sparse and one dense product.

There are 600,000 streamlines of 70 segments in 54^3 voxels (a tenth of both on one core), 500
directions, and 100 or 288 samples.
"""

import importlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .common import Array, Peer, Setting, agree, attribute, given, ours, placed, save_input, timed
from .tractogram import hemisphere, unit

LISTS = "ic_streamline", "ic_voxel", "ic_direction", "ic_length", "ic_tables", "position"


def segments_of(
    random: np.random.Generator, streamlines: int, steps: int, side: int, directions: int
) -> dict[str, Array]:
    """Streamlines that leave the cube come back on its other side."""
    direction = random.integers(directions, size=streamlines, dtype="u2")
    heading = unit(hemisphere(directions))[direction].astype("f4")
    path = 0.67 * np.arange(steps, dtype="f4")
    voxel = np.zeros((streamlines, steps), "u4")
    for axis in range(3):
        start = side * (steps + random.random((streamlines, 1), np.float32))
        voxel = side * voxel + (start + heading[:, axis, None] * path).astype("u4") % side
    return {
        "ic_streamline": np.arange(streamlines, dtype="u4").repeat(steps),
        "ic_voxel": voxel.ravel(),
        "ic_direction": direction.repeat(steps),
        "ic_length": random.random(voxel.size, np.float32),
        "position": np.ascontiguousarray(np.argwhere(np.ones(3 * [side])), "u4"),
    }


def save_case(
    folder: Path,
    lists: dict[str, Array],
    directions: int,
    samples: int,
    transposed: bool,
    dtype: str = "f8",
) -> None:
    random = np.random.default_rng(1)
    streamlines, voxels = int(lists["ic_streamline"][-1]) + 1, len(lists["position"])
    arrays = {
        "ic_tables": random.random((1, directions, samples), np.float32),
        "vector": random.random(voxels * samples if transposed else streamlines).astype(dtype),
    }
    save_input(
        folder, lists | arrays, streamlines=streamlines, voxels=voxels, transposed=int(transposed)
    )


def prepare(work: Path, setting: Setting) -> None:
    streamlines, side = (60_000, 25) if setting.one_core else (600_000, 54)
    lists = segments_of(np.random.default_rng(0), streamlines, 70, side, 500)
    for samples in 100, 288:
        save_case(work / f"C3-{samples}", lists, 500, samples, False)
        save_case(work / f"C3-{samples}-transposed", lists, 500, samples, True)


def two_products(folder: Path, setting: Setting, library: str) -> float:
    """The sparse one sums the streamlines into [voxel, direction]."""
    vector, transposed = placed(folder, "vector", setting), attribute(folder, "transposed")
    streamline, voxel, direction, length, tables = (
        placed(folder, name, setting) for name in LISTS[:5]
    )
    table, voxels = tables[0].astype(vector.dtype), attribute(folder, "voxels")
    places = (voxel * len(table) + direction).astype("i4"), streamline.astype("i4")
    shape = voxels * len(table), attribute(folder, "streamlines")
    order = slice(None, None, -1 if transposed else 1)
    sparse = importlib.import_module(library)
    matrix = sparse.csr_matrix((length.astype(vector.dtype), places[order]), shape=shape[order])

    def product() -> Any:  # noqa: ANN401
        if transposed:
            return matrix @ (vector.reshape(voxels, -1) @ table.T).ravel()
        return ((matrix @ vector).reshape(voxels, -1) @ table).ravel()

    seconds, result = timed(product, setting.wait)
    tolerance = 1e4 * np.finfo(given(folder, "vector").dtype).eps
    agree(
        np.allclose(result.get() if setting.gpu else result, ours(folder), tolerance, 0), "products"
    )
    return seconds


def from_python(folder: Path, setting: Setting) -> float:
    from kernos.commit import Operator

    lists = {name: placed(folder, name, setting) for name in LISTS}
    matrix = Operator(attribute(folder, "streamlines"), attribute(folder, "voxels"), **lists)
    product = matrix.apply_transpose if attribute(folder, "transposed") else matrix.apply
    return timed(partial(product, placed(folder, "vector", setting)), setting.wait)[0]


def peers(setting: Setting) -> dict[str, Peer]:
    if setting.gpu:
        return {"CuPy": partial(two_products, library="cupyx.scipy.sparse")}
    return {"SciPy": partial(two_products, library="scipy.sparse")}
