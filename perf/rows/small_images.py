"""S6 labels small images of noise from Python, one call for each.

The images differ, as a user's do. If one is repeated, the processor learns a peer's branches.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from .common import Array, Peer, Setting, agree, given, save_input, timed

IMAGES = 64
CASES = {"S6-16": 16, "S6-64": 64, "S6-256": 256, "S6-64-repeated": 64}


def prepare(work: Path, _: Setting) -> None:
    random = np.random.default_rng(0)
    for name, side in CASES.items():
        images = [
            np.kron(random.integers(2, size=(side // grain,) * 2), np.ones((grain, grain)))
            for grain in (1, 4) * (IMAGES // 2)
        ]
        if name.endswith("repeated"):
            images = images[:1] * IMAGES
        save_input(work / name, {"images": np.array(images, np.uint8)})


def seconds_a_call(folder: Path, label: Callable[[Array], object]) -> float:
    images = list(given(folder, "images"))

    def each() -> None:
        for image in images:
            label(image)

    return timed(each)[0] / IMAGES


def measure(work: Path, _: Setting) -> dict[str, dict[str, float]]:
    import kernos

    return {name: {"median": seconds_a_call(work / name, kernos.label)} for name in CASES}


def check(folder: Path, count: Callable[[Array], int]) -> None:
    import kernos

    images = given(folder, "images")
    agree(all(count(image) == kernos.label(image).max() for image in images), "the count")


def opencv(folder: Path, _: Setting) -> float:
    import cv2

    cv2.setNumThreads(1)
    check(folder, lambda image: cv2.connectedComponents(image)[0] - 1)
    return seconds_a_call(folder, cv2.connectedComponents)


def cc3d(folder: Path, _: Setting) -> float:
    from cc3d import connected_components

    label = partial(connected_components, connectivity=8, binary_image=True)
    check(folder, lambda image: label(image).max())
    return seconds_a_call(folder, label)


def peers(_: Setting) -> dict[str, Peer]:
    return {"OpenCV": opencv, "cc3d": cc3d}
