from pathlib import Path

import numpy as np
import pytest

import plain_teletext as plain
from samples import write_dat

DECONVOLVE = "teletext deconvolve --compatible --tables ."
TABLES = {code: plain.make_table(code) for code in plain.CODES}


@pytest.fixture
def lines(kernos):
    for code, table in TABLES.items():
        write_dat(f"{code}.dat", *table, *plain.WINDOW)
    capture = plain.make_capture(np.random.default_rng(0), 70)
    capture.tofile("tape.vbi")
    return capture


def test_packets_equal_the_plain_rendering(kernos, lines):
    expected = [plain.decode(line, TABLES) for line in lines]
    found = [packet for packet in expected if any(packet)]
    assert 40 <= len(found) <= 60
    assert kernos.report(DECONVOLVE, "tape.vbi -k -o all.t42")["packets"] == len(found)
    assert Path("all.t42").read_bytes() == b"".join(expected)
    assert kernos(DECONVOLVE, input=lines.tobytes()).stdout == b"".join(found)


def test_a_partial_line_and_a_blank_tape_get_a_warning(kernos, lines):
    done = kernos(DECONVOLVE, "-k --quiet", input=bytes(2048 + 100))
    assert done.stdout == bytes(42)
    assert b"the last 100 bytes" in done.stderr and b"no line holds teletext" in done.stderr
    assert b"as bt8x8: 70 lines" in kernos("info tape.vbi").stdout


def test_bad_input_is_refused(kernos, lines):
    kernos.fails(2, "needs --compatible and --tables", "teletext deconvolve tape.vbi -o o.t42")
    kernos.fails(2, "expected bt8x8|cx88", DECONVOLVE, "tape.vbi -c webcam")
    kernos.fails(1, "has no whole line", DECONVOLVE, "-o o.t42", input=b"short")
    write_dat("full.dat", np.zeros((4, 8)), np.zeros(4), 0, 8)
    kernos.fails(1, "the full table has 4 patterns of width 8", DECONVOLVE, "tape.vbi -o o.t42")
    Path("parity.dat").unlink()
    kernos.fails(1, "parity.dat: cannot be read", DECONVOLVE, "tape.vbi -o o.t42")
