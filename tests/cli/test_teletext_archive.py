"""`teletext archive`, and what it and `deconvolve` find out about a capture by themselves."""

import gzip
import json
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from plain_pages import (
    Document,
    as_packets,
    joined,
    nibbles,
    object_page,
    packet,
    page,
    pages_in,
    prose,
    text,
    wrong_bytes,
)


def stamp(day, network=0x1234):
    """Packet 8/30 at noon on a modified Julian date."""
    digits = bytes.fromhex("".join(f"{int(d) + 1:x}" for d in f"0{day}120000"))
    code = int(f"{network:016b}"[::-1], 2).to_bytes(2, "little")
    return packet(8, 30, nibbles(0, 0, 0, 15, 7, 15, 3) + code + b"\x81" + digits + text("", 24))


def service(name, seed, day=None, cycles=4):
    pages = [page(0x100 + i, prose(seed + i, 6), name=name) for i in range(5)]
    return joined(*cycles * [[stamp(day)] * 2 + p if day else p for p in pages])


def folders():
    return [to.removesuffix("/index.html") for to, _ in Document("out/index.html").links]


def lines_of(packets, start, samples_in_bit, framing=0x27):
    """Clean lines of 2,048 samples."""
    sent = [np.frombuffer(bytes([0x55, 0x55, framing]) + p, np.uint8) for p in packets]
    bits = np.pad(np.unpackbits(sent, axis=1, bitorder="little"), ((0, 0), (1, 1)))
    places = np.floor((np.arange(2048) - start) / samples_in_bit).astype(int) + 1
    lines = ndimage.gaussian_filter1d(60 + 110.0 * bits.take(places, 1, mode="clip"), 2, axis=1)
    return (lines + np.random.default_rng(0).normal(0, 1.5, lines.shape)).astype(np.uint8)


def test_a_tape_is_split_by_service_and_date(kernos):
    parts = [service("Mon 01 Jan", 0), service("Tue 02 Jan", 10)]
    parts += [service("<b>", 20, 50349), service("<b>", 30, 50350), service("Mon 01 Jan", 0)]
    Path("sent.t42").write_bytes(b"".join(parts))
    kernos("teletext simulate --packets sent.t42 --tape worn -o tape.vbi")
    assert kernos.report("teletext archive tape.vbi -o out")["recordings"] == 4
    assert folders() == [
        "01-test-mon-01-jan",
        "02-test-tue-02-jan",
        "03-1996-09-23-test-b",
        "04-1996-09-24-test-b",
    ]
    for folder, part in zip(folders(), parts, strict=False):
        assert pages_in(Path("out", folder, "pages.t42")) == pages_in(part)[:5]
        kernos("teletext pages -o back.t42 --force", Path("out", folder, "tti"))
        assert pages_in("back.t42") == pages_in(part)[:5]
    for file in Path("out").rglob("*.html"):
        assert all((file.parent / to).exists() or "edit.tf" in to for to, _ in Document(file).links)
    assert "TEST <b>, 1996-09-23" in Document(f"out/{folders()[2]}/index.html").text
    kernos.fails(1, "index.html: already exists", "teletext archive tape.vbi -o out")


def test_captures_of_one_recording_are_squashed_together_and_keep_their_subtitles(kernos):
    kernos("teletext simulate --frames 60 --pages 6 -o a.vbi --sent a.t42")
    kernos("teletext simulate --frames 60 --pages 6 -o b.vbi -c saa7131")
    kernos("teletext archive a.vbi b.vbi -o out")
    (folder,) = (Path("out", name) for name in folders())
    kernos("teletext pages a.t42 -o sent.srt")
    for name in ("subtitles-888.srt", "subtitles-888-2.srt"):
        assert (folder / name).read_text() == Path("sent.srt").read_text()
    assert wrong_bytes(folder / "stream.t42", 2 * Path("a.t42").read_bytes()) < 20


def test_a_later_run_adds_to_an_archive(kernos):
    for name, day, seed in (("a", "Mon", 0), ("b", "Tue", 10), ("c", "Mon", 20)):
        Path(f"{name}.t42").write_bytes(service(day, seed))
    kernos("teletext archive a.t42 b.t42 -o out")
    kernos.fails(1, "give --force to add", "teletext archive c.t42 -o out")
    said = kernos("teletext archive c.t42 -o out --force").stderr
    assert b"1 recording with 5 pages and 0 subtitles, beside 2 earlier recordings" in said
    kernos("teletext archive b.t42 -o out --force")
    assert folders() == ["01-test-mon", "02-test-tue", "03-test-mon"]
    for folder, name in zip(folders(), "abc", strict=True):
        assert Path("out", folder, "stream.t42").read_bytes() == Path(f"{name}.t42").read_bytes()
    shutil.rmtree("out/01-test-mon")
    kernos("teletext archive b.t42 -o out --force")
    assert folders() == ["02-test-tue", "03-test-mon"]


def test_an_empty_capture_among_others_is_skipped(kernos):
    Path("empty.vbi").touch()
    Path("a.t42").write_bytes(service("Mon", 0))
    assert b"empty.vbi: has no whole" in kernos("teletext archive empty.vbi a.t42 -o out").stderr
    assert folders() == ["01-test-mon"]


def test_another_kind_of_file_is_named(kernos):
    kernos("teletext simulate --frames 8 -o tape.vbi --sent sent.t42")
    capture, packets = Path("tape.vbi").read_bytes(), Path("sent.t42").read_bytes()
    for command in ("pages", "squash"):
        kernos.fails(1, "tape.vbi: is a capture", "teletext", command, "tape.vbi -o out.t42")
        kernos.fails(1, "does not hold packets", "teletext", command, "-o out.t42", input=capture)
    kernos.fails(1, "sent.t42: holds packets", "teletext deconvolve sent.t42 -o out.t42")
    for stream in (packets, kernos("teletext deconvolve tape.vbi --confidence").stdout):
        kernos.fails(1, "holds packets", "teletext deconvolve -o out.t42", input=stream)
    Path("tape.gz").write_bytes(gzip.compress(capture))
    Path("film.mkv").write_bytes(b"\x1a\x45\xdf\xa3" + capture)
    for command in ("deconvolve", "archive", "pages"):
        kernos.fails(1, "compressed with gzip", "teletext", command, "tape.gz -o out.t42")
        kernos.fails(1, "is a video", "teletext", command, "film.mkv -o out.t42")


@pytest.mark.parametrize(
    ("made", "cut"),
    [
        *(("-c bt8x8", cut) for cut in (150, 512, 1000, 1900)),
        ("-c cx88", 5 * 2048 + 700),
        ("--active-lines 1", 700),
        ("-c saa7131", 300),
        ("-c tbc-vbi", 1001),
        ("-c tbc", 900),
        ("-c bt8x8-ntsc", 512),
        ("--line-length 1600 --sample-rate 28636363 --line-start-range 50,80", 600),
    ],
)
def test_a_capture_may_begin_within_a_line(kernos, made, cut):
    kernos("teletext simulate --frames 12 -o tape.vbi --sent sent.t42", made)
    Path("cut.vbi").write_bytes(Path("tape.vbi").read_bytes()[cut:])
    sent, done = as_packets("sent.t42"), kernos("teletext deconvolve cut.vbi")
    sent, found = sent[sent.any(axis=1)], as_packets(done.stdout)
    assert b"begins within a line" in done.stderr and len(sent) - len(found) <= 1 + cut // 2048
    assert wrong_bytes(found, sent[-len(found) :]) <= 4
    assert ("--card cx88" in done.stderr.decode()) == (made == "-c cx88")


def test_a_whole_capture_with_an_early_start_keeps_its_lines(kernos):
    kernos("teletext simulate --frames 10 --tape worn --line-start-range 0,10 -o tape.vbi")
    report = kernos.report("teletext deconvolve tape.vbi -o out.t42")
    assert (report["lines"], report["dropped_frames"]) == (320, 0)


def test_an_archive_without_pages_is_refused(kernos):
    Path("blank.vbi").write_bytes(bytes(2048 * 64))
    said = kernos("teletext archive blank.vbi -o out", status=1).stderr
    assert b"no line holds teletext" in said and b"no teletext page was found" in said
    assert not Path("out").exists()
    kernos.fails(1, "missing.vbi: cannot be read", "teletext archive blank.vbi missing.vbi -o out")


@pytest.mark.parametrize(
    "made",
    [
        *(f"-c {card}" for card in ("cx88", "saa7131", "tbc", "tbc-vbi")),
        *(f"-c {card}-ntsc" for card in ("bt8x8", "tbc", "tbc-vbi", "cx23885")),
        "--line-start-range 130,160",
        "--line-length 1600 --sample-rate 28636363 --line-start-range 50,80",
        "--sample-rate 34200000",
    ],
)
def test_the_card_the_start_and_the_standard_are_found(kernos, made):
    kernos("teletext simulate --frames 6 -o tape.vbi --sent sent.t42", made)
    sent = as_packets("sent.t42")
    found = kernos("teletext deconvolve tape.vbi").stdout
    assert wrong_bytes(found, sent[sent.any(axis=1)].tobytes()) <= 4


def test_advice_for_a_late_start_costs_no_lines(kernos):
    sent = service("", 0)
    lines_of(map(bytes, as_packets(sent)), 145, 35468950 / 6937500).tofile("tape.vbi")
    advice = kernos("teletext deconvolve tape.vbi -c bt8x8").stderr.decode().split("with: ")[1]
    assert kernos("teletext deconvolve tape.vbi", advice.splitlines()[0]).stdout == sent


def test_the_rows_of_525_line_teletext_get_their_last_columns(kernos):
    sent = page(0x100, prose(0, 7))
    tails = [b"".join(row[34:] for row in sent[first : first + 4]) for first in (0, 4)]
    short = [row[:34] for row in sent] + [packet(5, 1, tails[0]), packet(5, 4, tails[1])]
    lines_of(20 * short, 86, 5).tofile("tape.vbi")
    assert b"525-line teletext" in kernos("teletext archive tape.vbi -o out").stderr
    assert Path("out", *folders(), "pages.t42").read_bytes() == joined(sent)


@pytest.mark.parametrize("options", ["", "-c bt8x8", "-c bt8x8-ntsc"])
def test_nabts_is_named_and_gives_no_packets(kernos, options):
    random = np.random.default_rng(0)
    sent = [nibbles(0, 1, 2, i % 16, 0) + text(prose(random)[0][:28], 28) for i in range(256)]
    lines_of(sent, 86, 5, framing=0xE7).tofile("tape.vbi")
    done = kernos("teletext deconvolve tape.vbi", options)
    assert done.stdout == b"" and b"holds NABTS" in done.stderr


def test_an_object_page_is_decoded_without_parity(kernos):
    sent = service("", 0) + joined(object_page(0x1A0))
    Path("sent.t42").write_bytes(sent)
    kernos("teletext simulate --packets sent.t42 -o tape.vbi")
    assert kernos("teletext deconvolve tape.vbi").stdout == sent


def test_a_speed_that_varies_from_line_to_line_is_followed(kernos):
    tape = "--tape worn --dropouts 0 --flutter 1000"
    kernos("teletext simulate --frames 60 -o tape.vbi --sent sent.t42", tape)
    found = kernos("teletext deconvolve tape.vbi -k").stdout
    assert wrong_bytes(found, "sent.t42") < 0.002 * 42 * as_packets("sent.t42").any(axis=1).sum()


@pytest.mark.parametrize("sign", ["signed", "unsigned"])
@pytest.mark.parametrize(("card", "bits"), [("bt8x8", 8), ("tbc-vbi", 16)])
def test_flac_gives_the_packets_of_the_plain_capture(kernos, card, bits, sign):
    if not shutil.which("flac"):
        pytest.skip("needs the program flac")
    kernos("teletext simulate --frames 30 -o tape.vbi -c", card)
    raw = f"--force-raw-format --endian=little --channels=1 --sample-rate=48000 --bps={bits}"
    subprocess.run(f"flac -s -0 {raw} --sign={sign} tape.vbi -o tape.flac".split(), check=True)
    plain, packed = kernos("teletext deconvolve tape.vbi").stdout, Path("tape.flac").read_bytes()
    assert kernos("teletext deconvolve tape.flac").stdout == plain
    assert kernos("teletext deconvolve", input=packed).stdout == plain
    Path("tape.flac").write_bytes(packed[: len(packed) // 2])
    done = kernos("teletext deconvolve tape.flac")
    assert b"is cut off" in done.stderr and len(plain) / 3 < len(done.stdout) < len(plain)
    Path("tape.flac").write_bytes(packed[:200000] + bytes(100) + packed[200100:])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = kernos("teletext deconvolve tape.flac -c bt8x8 -o out.t42", status=1)
    # Some builds of libFLAC print a line of their own, and a slow run shows its progress.
    others = r"^(Rewinding, seeking not necessary|kernos: \d+ .*, \d+ s)\n"
    message = re.sub(others, "", done.stderr.decode(), flags=re.MULTILINE)
    assert re.fullmatch(r"kernos: error: .*its FLAC is damaged.*\n", message), message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("kind", ["json", "db"])
def test_a_side_file_describes_a_tbc(kernos, kind):
    kernos("teletext simulate --frames 4 -c tbc-vbi --field-lines 21 -o tape.tbc --sent sent.t42")
    if kind == "json":
        video = {"system": "PAL", "fieldWidth": 1135, "fieldHeight": 21, "sampleRate": 17734475}
        Path("tape.tbc.json").write_text(json.dumps({"fields": [{}], "videoParameters": video}))
    else:
        sqlite3.connect("tape.tbc.db").execute(
            "CREATE TABLE capture AS"
            " SELECT 1135 AS field_width, 21 AS field_height, 17734475 AS video_sample_rate"
        ).connection.close()
    done = kernos("teletext deconvolve tape.tbc -k")
    assert b"--field-lines 21" in done.stderr and wrong_bytes(done.stdout, "sent.t42") <= 4
    Path(f"tape.tbc.{kind}").write_text("{}" * 100)
    kernos.fails(1, "does not describe a .tbc", "teletext deconvolve tape.tbc -o out.t42")
