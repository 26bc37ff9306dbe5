"""Matching.

M1  windows of real teletext levels, and uniform ones, against 8192 patterns of window 14
M2  normal values in windows of 64 to 3600 (a tenth of the queries on a CPU)
M3  100 queries against two million patterns
M4  smooth, nearly equal curves, as in MR fingerprinting
M5  M2's first shape with one outlier, with duplicates, and in tight clusters
"""

from pathlib import Path
from typing import Any

import numpy as np

from .common import (
    REFERENCE_DATA,
    Array,
    Peer,
    Setting,
    agree,
    attribute,
    given,
    ours,
    placed,
    read,
    save_input,
    timed,
)

COUNT, WIDTH, START, END = 8192, 24, 4, 18
LONG = (20_000, 200_000, 64), (10**5, 40_000, 256), (10**5, 20_000, 1000), (30_000, 10_000, 3600)
MEASURES = "squared_distance", "inner_product", "cosine"
KINDS = "normal", "curves", "outlier", "duplicates", "clusters"


def table_and_levels(queries: int) -> tuple[Array, Array]:
    data = REFERENCE_DATA / "teletext"
    table = np.fromfile(data / "tables/vhs/parity.dat", np.uint8, COUNT * WIDTH, offset=14)
    capture = data / "real/ceefax.h5"
    levels = read(capture, "levels")[read(capture, "is_teletext") > 0]
    real = np.concatenate([levels[:, 16 + 8 * j : 40 + 8 * j] for j in range(42)])
    return table.reshape(COUNT, WIDTH), np.resize(real, (queries, WIDTH)).astype(np.float32)


def save_case(folder: Path, table: Array, queries: Array) -> None:
    save_input(folder, {"patterns": table, "queries": queries}, start=START, end=END)


def rows_of(kind: str, random: np.random.Generator, n: int, m: int, width: int) -> dict[str, Array]:
    """Patterns and queries."""
    rows = random.standard_normal((n + m, width), np.float32)
    if kind == "curves":
        time = np.linspace(0, 10, width, dtype="f4")
        t1, t2 = random.uniform((0.3, 0.02), (3, 0.3), (n + m, 2)).astype("f4").T[..., None]
        curves = (1 - 2 * np.exp(-time / t1)) * np.sin(1.26 * time) * np.sqrt(t2 / (t2 + t1 / 10))
        rows[:n] = 0
        rows = curves + 0.02 * rows
    elif kind == "outlier":
        rows[n // 2] *= 1e6
    elif kind == "duplicates":
        rows[: n + m : 2] = rows[0]
    elif kind == "clusters":
        rows = rows[random.integers(min(10, n), size=n + m)] + 1e-3 * rows
    return {"patterns": rows[:n], "queries": rows[n:]}


def prepare(work: Path, setting: Setting) -> None:
    random, fewer = np.random.default_rng(0), 1 if setting.gpu else 10

    def case(name: str, kind: str, n: int, m: int, width: int) -> None:
        save_input(work / f"{setting.row}{name}", rows_of(kind, random, n, m, width))

    if setting.row == "M1":
        table, levels = table_and_levels(10**5 if setting.one_core else 10**6)
        save_case(work / "M1-ceefax", table, levels)
        save_case(work / "M1-uniform", table, (255 * random.random(levels.shape)).astype("f4"))
    elif setting.row == "M2":
        for n, m, width in LONG:
            case(f"-{width}", "normal", n, m // fewer, width)
    elif setting.row == "M3":
        case("", "normal", 2 * 10**6, 100, 128)
    elif setting.row == "M4":
        case("", "curves", 20_000, 20_000 // fewer, 1000)
    else:
        for kind in KINDS[2:]:
            case(f"-{kind}", kind, 20_000, 200_000 // fewer, 64)


def options_of(folder: Path) -> tuple[int, str]:
    return attribute(folder, "k", 1), MEASURES[attribute(folder, "measure", 0)]


def windows(folder: Path) -> list[Array]:
    """As the case has them. A peer that needs float32 converts them in its own time."""
    if attribute(folder, "start") is None:
        return [given(folder, name) for name in ("patterns", "queries")]
    return [
        np.ascontiguousarray(given(folder, name)[:, START:END], np.float32)
        for name in ("patterns", "queries")
    ]


def floats(array: Array) -> Array:
    return np.asarray(array, np.float32)


def check(folder: Path, index: Array) -> None:
    """The peers round in float32, so they may miss a near tie, but may never do better."""
    columns, (k, measure) = (
        slice(attribute(folder, "start"), attribute(folder, "end")),
        options_of(folder),
    )
    some = slice(None, None, 1 + index.size // 2000)
    patterns, queries = given(folder, "patterns"), given(folder, "queries")[some, None, columns]

    def costs(chosen: Array) -> Array:
        p, q = (
            patterns[chosen.reshape(-1, k)[some]][..., columns].astype("f8"),
            queries.astype("f8"),
        )
        sizes = np.sqrt((p * p).sum(2) * (q * q).sum(2)) if measure == "cosine" else 1
        found = (
            ((p - q) ** 2).sum(2) if measure == MEASURES[0] else -(p * q).sum(2) / (sizes + 1e-300)
        )
        return np.sort(found)

    own = costs(ours(folder))
    agree((own <= costs(index) + 1e-9 * (1 + abs(own))).all(), "distances")


def faiss(folder: Path, setting: Setting) -> float:
    from faiss import IndexFlatIP, IndexFlatL2, omp_set_num_threads

    omp_set_num_threads(setting.threads)
    (patterns, queries), (k, measure) = windows(folder), options_of(folder)

    def build() -> Any:  # noqa: ANN401
        table = (IndexFlatL2 if measure == MEASURES[0] else IndexFlatIP)(patterns.shape[1])
        table.add(unit(floats(patterns)) if measure == "cosine" else patterns)
        return table

    kept = build() if setting.row in ("M1", "S5") else None
    seconds, (_, index) = timed(lambda: (kept or build()).search(queries, k))
    check(folder, index)
    return seconds


def unit(rows: Any) -> Any:  # noqa: ANN401
    return rows / ((rows * rows).sum(1)[:, None] ** 0.5 + 1e-30)


def numpy(folder: Path, setting: Setting) -> float:
    (patterns, queries), (k, measure) = windows(folder), options_of(folder)

    def search() -> Array:
        table = unit(floats(patterns)) if measure == "cosine" else floats(patterns)
        half_norms = np.einsum("ij,ij->i", table, table) / 2 if measure == MEASURES[0] else 0
        block, found = max(256, 2**21 // len(table)), []
        for first in range(0, len(queries), block):
            scores = floats(queries[first : first + block]) @ table.T
            scores -= half_norms
            found.append(scores.argmax(1) if k == 1 else scores.argpartition(-k)[:, -k:])
        return np.concatenate(found)

    seconds, index = timed(search)
    check(folder, index)
    return seconds


def pytorch(folder: Path, setting: Setting) -> float:
    import torch

    torch.set_num_threads(setting.threads)
    device, (k, measure) = "cuda" if setting.gpu else "cpu", options_of(folder)
    patterns, queries = (torch.from_numpy(window).to(device) for window in windows(folder))

    def search() -> Any:  # noqa: ANN401
        table = unit(patterns.float()) if measure == "cosine" else patterns.float()
        norms = (table * table).sum(dim=1) * (measure == MEASURES[0])
        parts = queries.float().split(max(256, 2 ** (29 if setting.gpu else 22) // len(table)))
        scores = (torch.addmm(norms, part, table.T, alpha=-2) for part in parts)
        return torch.cat([s.argmin(1) if k == 1 else s.topk(k, largest=False)[1] for s in scores])

    seconds, index = timed(search, setting.wait)
    check(folder, index.cpu().numpy())
    return seconds


def from_python(folder: Path, setting: Setting) -> float:
    import kernos

    patterns, queries = (placed(folder, name, setting) for name in ("patterns", "queries"))
    k, measure = options_of(folder)
    return timed(lambda: kernos.match(patterns, queries, k=k, measure=measure), setting.wait)[0]


def peers(setting: Setting) -> dict[str, Peer]:
    if setting.gpu:
        return {"PyTorch": pytorch}
    return {"faiss": faiss} | ({"NumPy": numpy} if setting.one_core else {"PyTorch": pytorch})
