"""Matching and teletext against vhs-teletext's recorded outputs, and against what was sent."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from plain_pages import as_packets, wrong_bytes

SYNTHETIC = {
    "bt8x8.vbi": "bt8x8",
    "bt8x8_poor.vbi": "bt8x8",
    "cx88.vbi": "cx88",
    "saa7131.vbi": "saa7131",
    "tbc-vbi.tbc": "tbc-vbi",
    "tbc.tbc": "tbc",
}


@pytest.mark.parametrize(("name", "queries"), [("ties", "signal"), ("offset", "queries")])
def test_matches_are_exact(kernos, data, name, queries):
    file = data / "teletext/nearest.h5"
    case = h5py.File(file)[name]
    options = [f"--{k}={v}" for k, v in case.attrs.items() if k != "tool"]
    arrays = [Path(f"{file}:/{name}/{dataset}") for dataset in ("patterns", queries)]
    result = kernos.result("match", *arrays, *options)
    np.testing.assert_array_equal(result["index"], case["index"])
    np.testing.assert_allclose(result["distance"], case["distance"], rtol=1e-14)


@pytest.mark.parametrize(
    ("capture", "options", "expected"),
    [
        ("real/ceefax.vbi", "", "upstream"),
        ("real/ceefax.vbi", "-M slice", "slice"),
        ("real/ceefax.vbi", "-8 --limit 32", "eightbit"),
        ("synthetic/bt8x8.vbi", "", "upstream"),
        ("synthetic/bt8x8_poor.vbi", "", "upstream"),
        ("synthetic/cx88.vbi", "-c cx88", "upstream"),
        ("synthetic/cx88.vbi", "-c cx88 -M slice", "slice"),
        ("synthetic/saa7131.vbi", "-c saa7131", "upstream"),
        ("synthetic/tbc-vbi.tbc", "-c tbc-vbi", "upstream"),
        ("synthetic/tbc.tbc", "-c tbc", "upstream"),
    ],
)
def test_packets_are_those_of_vhs_teletext(kernos, data, capture, options, expected):
    capture, tables = data / "teletext" / capture, data / "teletext/tables/vhs"
    packets = kernos(
        "teletext deconvolve -k --compatible --tables", tables, capture, options
    ).stdout
    recorded = capture.with_suffix(f".{expected}.t42").read_bytes()
    assert packets == recorded


@pytest.mark.parametrize(
    ("stream", "options", "expected"),
    [
        ("squash/stream.t42", "", "squash/stream.default.t42"),
        ("squash/stream.t42", "-d 1", "squash/stream.d1.t42"),
        ("squash/stream.t42", "-d 2 -t 120", "squash/stream.d2_t120.t42"),
        ("real/ceefax.upstream.t42", "-d 1", "real/ceefax.squash_d1.t42"),
    ],
)
def test_squashed_pages_are_those_of_vhs_teletext(kernos, data, stream, options, expected):
    pages = kernos("teletext squash --compatible", data / "teletext" / stream, options).stdout
    assert pages == (data / "teletext" / expected).read_bytes()


def test_the_real_tape_is_read_as_well_as_is_known(kernos, data):
    capture = data / "teletext/real/ceefax.vbi"
    report = kernos.report("teletext deconvolve -k -o tape.t42", capture)
    assert (report["packets"], report["blank"], report["dropped_frames"]) == (168, 56, 0)
    assert wrong_bytes("tape.t42", capture.with_suffix(".best.t42")) <= 7
    listed = [row.split() for row in kernos("teletext pages tape.t42").stdout.decode().splitlines()]
    assert {row[0] for row in listed if row[3] == "passed"} >= {"414", "100"}


@pytest.mark.parametrize(("name", "card"), SYNTHETIC.items())
def test_the_default_decoder_finds_what_was_sent(kernos, data, name, card):
    capture = data / "teletext/synthetic" / name
    found = as_packets(kernos("teletext deconvolve -k -c", card, capture).stdout)
    sent = as_packets(capture.with_suffix(".sent.t42"))
    assert not found[~sent.any(axis=1)].any()
    assert wrong_bytes(found, sent) <= (0.01 if "poor" in name else 0.001) * 42 * sent.any(1).sum()


def test_recordings_that_follow_each_other_are_each_read_as_well(kernos, data):
    names = ["synthetic/bt8x8_poor", "real/ceefax", "synthetic/bt8x8", "synthetic/bt8x8_poor"]
    parts = [(data / f"teletext/{name}.vbi").read_bytes() for name in names]
    apart = b"".join(kernos("teletext deconvolve -k", input=part).stdout for part in parts)
    joined = kernos("teletext deconvolve -k", input=b"".join(parts)).stdout
    assert wrong_bytes(joined, apart) <= 0.001 * len(apart)


def test_tables_trained_on_the_real_tape_beat_those_of_vhs_teletext(kernos, data):
    capture = data / "teletext/real/ceefax.vbi"
    kernos("teletext train -o recorder", capture)
    packets = kernos("teletext deconvolve -k --compatible --tables recorder", capture).stdout
    best = capture.with_suffix(".best.t42")
    assert wrong_bytes(packets, best) < wrong_bytes(capture.with_suffix(".upstream.t42"), best)


@pytest.mark.parametrize(("name", "card"), list(SYNTHETIC.items())[3:])
def test_the_wrong_card_is_put_right(kernos, data, name, card):
    message = kernos("teletext deconvolve", data / "teletext/synthetic" / name).stderr.decode()
    assert f"with: --card {card} --line-start-range" in message
