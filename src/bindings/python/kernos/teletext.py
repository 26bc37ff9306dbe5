"""Teletext from sampled lines of video; see docs/teletext.md."""

from typing import NamedTuple

import numpy as np

from . import _core
from ._arrays import Array, as_array, empty, export, on_host

__all__ = ["Decoded", "Page", "deconvolve", "squash"]

PACKET_SIZE = 42
BATCH_LINES = 64 * 4096  # whole segments; Ctrl-C is seen between batches


class Decoded(NamedTuple):
    """For each line. Verdicts are 0 for a packet, 1 blank, 2 no preamble and 3 no fit."""

    packets: Array
    verdicts: Array
    confidence: Array


class Page(NamedTuple):
    """One version of a page. `crc` is None if none was sent; `packets` has the header first."""

    number: int
    subcode: int
    copies: int
    crc: bool | None
    packets: Array


def deconvolve(
    lines: Array,
    *,
    sample_rate: float = 35468950,
    line_start_range: tuple[int, int] = (60, 130),
    eight_bit: bool = False,
) -> Decoded:
    """Recover a packet of 42 bytes from each row of samples. The defaults are a bt8x8 card's."""
    lines = as_array(lines, "lines")
    if lines.ndim != 2:
        raise _core.DataError(f"lines is {tuple(lines.shape)}; expected a line in each row")
    n = len(lines)
    found = Decoded(*(empty(lines, s, "uint8") for s in ([n, PACKET_SIZE], [n], [n, PACKET_SIZE])))
    for first in range(0, n, BATCH_LINES):
        arrays = {"lines": lines, **found._asdict()}
        _core.deconvolve(
            **{name: export(array[first : first + BATCH_LINES]) for name, array in arrays.items()},
            sample_rate=sample_rate,
            line_start_begin=line_start_range[0],
            line_start_end=line_start_range[1],
            eight_bit=bool(eight_bit),
        )
    return found


def squash(packets: Array, confidence: Array = None, *, min_copies: int = 3) -> list[Page]:
    """Vote among the repeats of each page. It runs on the host, and gives NumPy arrays."""

    def as_bytes(given: Array, name: str) -> bytes:
        array = on_host(as_array(given, name))
        if array.dtype != np.uint8 or array.shape[1:] != (PACKET_SIZE,):
            raise _core.DataError(f"{name} is {array.shape} {array.dtype}; expected (n, 42) uint8")
        return bytes(array.tobytes())

    trust = b"" if confidence is None else as_bytes(confidence, "confidence")
    return [
        Page(
            number,
            subcode,
            copies,
            (None, True, False)[crc],
            np.frombuffer(rows, np.uint8).reshape(-1, PACKET_SIZE),
        )
        for number, subcode, copies, crc, rows in _core.squash(
            as_bytes(packets, "packets"), trust, min_copies
        )
    ]
