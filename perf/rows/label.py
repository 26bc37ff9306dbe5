"""L1: three real images tiled to 8192 x 8192, binary, connectivity 8."""

from functools import partial
from pathlib import Path

import numpy as np

from .common import REFERENCE_DATA, Peer, Setting, agree, given, ours, read, save_input, timed

SIDE = 8192


def prepare(work: Path, setting: Setting) -> None:
    for name in ("page", "hubble", "pollen"):
        tile = read(REFERENCE_DATA / "label" / "real2d.h5", f"{name}/image").astype(np.uint8)
        image = np.tile(tile, [SIDE // n + 1 for n in tile.shape])[:SIDE, :SIDE]
        save_input(work / f"L1-{name}", {"image": image})


def opencv(folder: Path, setting: Setting) -> float:
    """The faster of its two algorithms; only SAUF numbers in scan order."""
    import cv2

    cv2.setNumThreads(setting.threads)
    image = given(folder, "image")
    labels = np.empty(image.shape, np.int32)
    run = partial(cv2.connectedComponentsWithAlgorithm, image, 8, cv2.CV_32S, labels=labels)
    seconds = [timed(partial(run, kind))[0] for kind in (cv2.CCL_SPAGHETTI, cv2.CCL_SAUF)]
    agree(np.array_equal(labels, ours(folder)), "labels")
    return min(seconds)


def cc3d(folder: Path, setting: Setting) -> float:
    from cc3d import connected_components

    image = given(folder, "image")
    seconds, labels = timed(lambda: connected_components(image, connectivity=8, binary_image=True))
    agree(labels.max() == ours(folder).max(), "the count")
    return seconds


def cupy(folder: Path, setting: Setting) -> float:
    import cupy as cp
    from cupyx.scipy.ndimage import label

    image = cp.asarray(given(folder, "image"))
    labels = cp.empty(image.shape, cp.int32)
    seconds, _ = timed(lambda: label(image, np.ones((3, 3)), labels), cp.cuda.Device().synchronize)
    agree(np.array_equal(labels.get(), ours(folder)), "labels")
    return seconds


def peers(setting: Setting) -> dict[str, Peer]:
    if setting.gpu:
        return {"CuPy": cupy}
    return {"OpenCV": opencv, "cc3d": cc3d} if setting.one_core else {"OpenCV": opencv}
