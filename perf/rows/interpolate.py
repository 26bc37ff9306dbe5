"""I1: a million uniform points to a 4096 x 4096 grid, IDW, k 12. The peers only search."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .common import Array, Peer, Setting, agree, given, ours, save_input, timed

SIDE, K = 4096, 12
SAMPLE = slice(None, None, 997)


def prepare(work: Path, setting: Setting) -> None:
    random = np.random.default_rng(0)
    arrays = {"points": SIDE * random.random((10**6, 2)), "values": random.random(10**6)}
    save_input(work / "I1", arrays, side=SIDE)


def cells() -> Array:
    return np.stack(np.meshgrid(*2 * [np.arange(SIDE) + 0.5]), axis=-1).reshape(-1, 2)


def check(folder: Path, distance: Array, index: Array) -> None:
    weights = distance**-2
    expected = (weights * given(folder, "values")[index]).sum(axis=1) / weights.sum(axis=1)
    agree(np.allclose(ours(folder).ravel()[SAMPLE], expected, rtol=0, atol=1e-10), "values")


def kd_tree(folder: Path, build: Callable[[Array], Any], **options: int) -> float:
    points, targets = given(folder, "points"), cells()
    seconds, (distance, index) = timed(lambda: build(points).query(targets, k=K, **options))
    check(folder, distance[SAMPLE], index[SAMPLE])
    return seconds


def pykdtree(folder: Path, setting: Setting) -> float:
    from pykdtree.kdtree import KDTree

    return kd_tree(folder, KDTree)


def scipy(folder: Path, setting: Setting) -> float:
    from scipy.spatial import cKDTree

    return kd_tree(folder, cKDTree, workers=setting.threads)


def nanoflann(folder: Path, setting: Setting) -> float:
    from scipy.spatial import cKDTree

    library = setting.programs / "nanoflann_peer.so"
    if not library.exists():
        raise ImportError("it needs -DKernos_ENABLE_PEERS=ON")
    search = ctypes.CDLL(str(library)).search_2d
    array, size = np.ctypeslib.ndpointer(np.float64), ctypes.c_size_t
    search.argtypes = [array, size, array, size, size, array]
    points, targets, last = given(folder, "points"), cells(), np.empty(SIDE * SIDE)
    seconds, _ = timed(lambda: search(points, len(points), targets, len(targets), K, last))
    distance, index = cKDTree(points).query(targets[SAMPLE], k=K)
    agree(np.allclose(last[SAMPLE], distance[:, -1] ** 2), "the k-th distance")
    check(folder, distance, index)
    return seconds


def cupy(folder: Path, setting: Setting) -> float:
    import cupy as cp
    from cupyx.scipy.spatial import KDTree

    points, targets = cp.asarray(given(folder, "points")), cp.asarray(cells())
    KDTree(points).query(targets[:100], k=K)  # compiles its kernels
    seconds, (distance, index) = timed(
        lambda: KDTree(points).query(targets, k=K), cp.cuda.Device().synchronize
    )
    check(folder, distance[SAMPLE].get(), index[SAMPLE].get())
    return seconds


def peers(setting: Setting) -> dict[str, Peer]:
    if setting.gpu:
        return {"CuPy": cupy}
    return {"nanoflann": nanoflann, "pykdtree": pykdtree} if setting.one_core else {"SciPy": scipy}
