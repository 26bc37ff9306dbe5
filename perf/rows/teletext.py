"""T1 and T2: a real capture, repeated, in compatible and in default mode."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

from .common import (
    REFERENCE_DATA,
    Array,
    Peer,
    Setting,
    agree,
    attribute,
    ours,
    read,
    save_input,
    timed,
)

DATA = REFERENCE_DATA / "teletext"
TABLES = ("hamming", "parity", "full")
LINE_LENGTH, PEER_REPEATS = 2048, 20


def prepare(work: Path, setting: Setting) -> None:
    capture = np.fromfile(DATA / "real/ceefax.vbi", np.uint8).reshape(-1, LINE_LENGTH)
    folder = work / f"{setting.row}-ceefax"
    save_input(folder, {"capture": capture}, lines=10**5 if setting.one_core else 10**6)
    copy_tables(folder)


def copy_tables(folder: Path) -> None:
    for name in TABLES:
        shutil.copyfile(DATA / f"tables/vhs/{name}.dat", folder / f"{name}.dat")


def check(packets: Array, compatible: bool) -> None:
    name = "upstream" if compatible else "best"
    expected = np.fromfile(DATA / f"real/ceefax.{name}.t42", np.uint8)
    wrong = np.count_nonzero(packets.ravel() != np.resize(expected, packets.size))
    agree(wrong <= (0 if compatible else 7 * packets.size / expected.size), "packets")


def faiss_seconds_a_line() -> float:
    """Only the matching, of each byte against the table that it needs, from levels given."""
    from faiss import IndexFlatL2

    levels, used = (read(DATA / "real/ceefax.h5", name) for name in ("levels", "table"))
    seconds = 0.0
    for number, name in enumerate(TABLES, 1):
        content = np.fromfile(DATA / f"tables/vhs/{name}.dat", np.uint8)
        start, end = map(int, content[12:14])
        patterns = content[14:][: (len(content) - 14) // 25 * 24].reshape(-1, 24)
        table = IndexFlatL2(end - start)
        table.add(np.ascontiguousarray(patterns[:, start:end], np.float32))
        windows = [levels[i, 16 + 8 * j :][start:end] for i, j in np.argwhere(used == number)]
        queries = np.tile(windows, (PEER_REPEATS, 1))
        seconds += timed(partial(table.search, queries, 1))[0]
    return seconds / (PEER_REPEATS * len(levels))


def faiss(folder: Path, setting: Setting) -> float | None:
    check(ours(folder), setting.row == "T1")
    return None if setting.gpu else faiss_seconds_a_line() * float(attribute(folder, "lines"))


def peers(setting: Setting) -> dict[str, Peer]:
    return {"faiss, matching only": faiss}
