"""Calls that a host code makes at every step, beside the CPU peers on one core and on all.

S1 labels 512 x 512 pixels. S2 grids 1000 points to 32 x 32 cells, and S3 lists their neighbours,
with k 12. S4 predicts 100 rows with 100 trees grown on 10,000. S5 matches 100 queries.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from . import forest, interpolate, label, match
from .common import Peer, Setting, save_input


def prepare(work: Path, setting: Setting) -> None:
    row, random = setting.row, np.random.default_rng(0)
    if row == "S1":
        images = {name: label.tiled("real2d.h5", name, (512, 512)) for name in ("page", "pollen")}
        for name, image in (images | {"noise": label.noise((512, 512), 50, 1)}).items():
            save_input(work / f"S1-{name}", {"image": image}, connectivity=8, multi=0, statistics=0)
    elif row == "S2":
        interpolate.save_square(work / row, interpolate.uniform(random, 1000), cells=32)
    elif row == "S3":
        interpolate.save(work / row, points=random.random((1000, 3)))
    elif row == "S4":
        x, y = forest.seven_classes(10_100)
        forest.save_table(work / row, x, y, rows=10_000, trees=100)
    else:
        table, levels = match.table_and_levels(100)
        match.save_case(work / row, table, levels)


PEERS: dict[str, dict[str, Peer]] = {
    "S1": {"OpenCV": label.opencv, "cc3d": label.cc3d},
    "S2": interpolate.CPU_TREES,
    "S3": {"pykdtree": interpolate.pykdtree, "SciPy": interpolate.scipy},
    "S4": forest.PREDICTORS,
    "S5": {"faiss": match.faiss},
}


def at_its_best(peer: Peer, folder: Path, setting: Setting) -> float | None:
    """Threads may slow so small a call down."""
    settings = {replace(setting, backend="openmp", threads=n) for n in (1, setting.threads)}
    return min(filter(None, (peer(folder, each) for each in settings)), default=None)


def peers(setting: Setting) -> dict[str, Peer]:
    return {name: partial(at_its_best, peer) for name, peer in PEERS[setting.row].items()}
