"""M1: windows of real teletext levels, and uniform ones, against 8192 patterns of window 14."""

from pathlib import Path

import numpy as np

from .common import (
    REFERENCE_DATA,
    Array,
    Peer,
    Setting,
    agree,
    given,
    ours,
    read,
    save_input,
    timed,
)

COUNT, WIDTH, START, END = 8192, 24, 4, 18


def table_and_levels(queries: int) -> tuple[Array, Array]:
    data = REFERENCE_DATA / "teletext"
    table = np.fromfile(data / "tables/vhs/parity.dat", np.uint8, COUNT * WIDTH, offset=14)
    capture = data / "real/ceefax.h5"
    levels = read(capture, "levels")[read(capture, "is_teletext") > 0]
    real = np.concatenate([levels[:, 16 + 8 * j : 40 + 8 * j] for j in range(42)])
    return table.reshape(COUNT, WIDTH), np.resize(real, (queries, WIDTH)).astype(np.float32)


def save_case(folder: Path, table: Array, queries: Array) -> None:
    save_input(folder, {"patterns": table, "queries": queries}, start=START, end=END)


def prepare(work: Path, setting: Setting) -> None:
    table, levels = table_and_levels(10**5 if setting.one_core else 10**6)
    uniform = 255 * np.random.default_rng(0).random(levels.shape)
    save_case(work / "M1-ceefax", table, levels)
    save_case(work / "M1-uniform", table, uniform.astype(np.float32))


def windows(folder: Path) -> list[Array]:
    return [
        np.ascontiguousarray(given(folder, name)[:, START:END], np.float32)
        for name in ("patterns", "queries")
    ]


def check(folder: Path, index: Array) -> None:
    """The peers round in float32, so they may miss a near tie, but may never be nearer."""
    patterns, queries = (window.astype(np.float64) for window in windows(folder))
    own, theirs = (((queries - patterns[i]) ** 2).sum(axis=1) for i in (ours(folder), index))
    agree((own <= theirs + 1e-9).all() and (theirs - own).max() < 2, "distances")


def faiss(folder: Path, setting: Setting) -> float:
    from faiss import IndexFlatL2, omp_set_num_threads

    omp_set_num_threads(setting.threads)
    patterns, queries = windows(folder)
    table = IndexFlatL2(END - START)
    table.add(patterns)
    seconds, (_, index) = timed(lambda: table.search(queries, 1))
    check(folder, index[:, 0])
    return seconds


def pytorch(folder: Path, setting: Setting) -> float:
    import torch

    patterns, queries = (torch.from_numpy(window).cuda() for window in windows(folder))

    def search() -> object:
        norms = (patterns * patterns).sum(dim=1)
        scores = (torch.addmm(norms, part, patterns.T, alpha=-2) for part in queries.split(2**16))
        return torch.cat([part.argmin(dim=1) for part in scores])

    seconds, index = timed(search, torch.cuda.synchronize)
    check(folder, index.cpu().numpy())
    return seconds


def peers(setting: Setting) -> dict[str, Peer]:
    return {"PyTorch": pytorch} if setting.gpu else {"faiss": faiss}
