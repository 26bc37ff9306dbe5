import re
from pathlib import Path

import numpy as np
import pytest

from plain_pages import changed, header, joined, page


def save(*seconds):
    """Each list of packets is filled up to a second."""
    Path("in.t42").write_bytes(b"".join(joined(p).ljust(800 * 42, b"\0") for p in seconds))


def subtitle(words, number=0x888, erase=True, **flags):
    return page(number, {22: f"\x0b\x0b{words}\x0a"}, erase=erase, subtitle=True, **flags)


def cues(kernos, options=""):
    kernos("teletext pages in.t42 -o out.srt --force", options)
    time = r"00:00:(\d\d,\d\d\d)"
    found = re.findall(f"{time} --> {time}\n(.*?)\n\n", Path("out.srt").read_text(), re.DOTALL)
    return [(*(float(t.replace(",", ".")) for t in times), words) for *times, words in found]


def test_subtitles_take_their_times_from_the_lines(kernos):
    hello = page(0x888, {20: "\x0d\x0b\x0bHello,\x0a", 22: "\x0b\x0b<i>you --> me"}, erase=True)
    more = page(0x888, {2: "And"})
    save([], hello, hello, more, [header(0x888, erase=True)], hello[:2])
    kernos("teletext pages in.t42 -o out.srt")
    assert re.split(r"\n\n", Path("out.srt").read_text()) == [
        "1\n00:00:01,000 --> 00:00:03,000\nHello,\n\u2039i\u203ayou --\u203a me",
        "2\n00:00:03,000 --> 00:00:04,000\nAnd\nHello,\n\u2039i\u203ayou --\u203a me",
        "3\n00:00:05,000 --> 00:00:06,000\nHello,",
        "",
    ]
    kernos.fails(1, "page 777 shows no text", "teletext pages in.t42 -p 777 -o none.srt")


def test_a_stream_that_has_lost_its_pauses_gets_no_times(kernos):
    Path("in.t42").write_bytes(joined(subtitle("One"), subtitle("Two")))
    kernos.fails(1, "deconvolve -k", "teletext pages in.t42 -o out.srt")
    assert cues(kernos, "--lines-per-second 2") == [(0, 1, "One"), (1, 2, "Two")]
    assert b"888 gets no .srt file" in kernos("teletext archive in.t42 -o out").stderr
    assert list(Path("out").rglob("888.html")) and not list(Path("out").rglob("*.srt"))


@pytest.mark.parametrize("card", ["bt8x8-ntsc", "cx23885-ntsc"])
def test_a_525_line_stream_has_the_times_of_its_capture(kernos, card):
    kernos("teletext simulate --frames 100 --active-lines 10 -o tape.vbi -c", card)
    kernos("teletext deconvolve tape.vbi -k -o in.t42")
    assert cues(kernos)[-1][1] == pytest.approx(100 * 1.001 / 30, abs=0.001)
    for source in ("tape.vbi", "in.t42"):
        kernos("teletext archive", source, f"-o from-{source}")
        (file,) = Path(f"from-{source}").rglob("*.srt")
        assert file.read_text() == Path("out.srt").read_text()


def test_only_boxed_text_is_shown_in_its_colours_until_its_row_is_blanked(kernos):
    rows = {1: "00123 REEL 2", 22: "\x03\x0b\x0bWho?\x07Me.\x0a\x0aout"}
    save(page(0x888, rows, erase=True, subtitle=True), subtitle("", erase=False), [], [])
    assert cues(kernos) == [(0, 1, '<font color="#ffff00">Who?</font> Me.')]


@pytest.mark.parametrize("flipped", [0x01, 0x03])
def test_one_misread_repeat_splits_no_subtitle(kernos, flipped):
    sent = subtitle("The rain has stopped")
    misread = changed(sent, 1, 9, sent[1][9] ^ flipped)
    save(
        sent, misread, sent, subtitle("Score 1-0 at half time"), subtitle("Score 2-0 at half time")
    )
    assert [(begin, words[:9]) for begin, _, words in cues(kernos)] == [
        (0, "The rain "),
        (3, "Score 1-0"),
        (4, "Score 2-0"),
    ]


def test_the_pages_are_found(kernos):
    save(subtitle("Eins", 0x150), subtitle("Un", 0x777), subtitle("Zwei", 0x150))
    assert [words for *_, words in cues(kernos)] == ["Eins", "Zwei"]
    assert b"-p gives those of: 777" in kernos("teletext pages in.t42 -o all.srt").stderr
    assert cues(kernos, "-p 777") == [(1, 3, "Un")]
    save(page(0x100, ["News"]))
    kernos.fails(1, "no page has subtitles", "teletext pages in.t42 -o none.srt")


@pytest.mark.parametrize("filler", [bytes(42), header(0x2FF, clock="")])
def test_a_stream_at_another_rate_is_timed_by_its_clock(kernos, filler):
    seconds = [[header(0x100, clock=f"12:00/{i:02}")] for i in range(20)]
    seconds[15] += subtitle("Late", clock="12:00/15")
    Path("in.t42").write_bytes(joined(*(p + (300 - len(p)) * [filler] for p in seconds)))
    assert cues(kernos)[0][0] == pytest.approx(15, abs=0.01)
    assert cues(kernos, "--lines-per-second 600")[0][0] == pytest.approx(7.5, abs=0.01)


def test_times_allow_for_dropped_frames(kernos):
    save(subtitle("One"), [], subtitle("Two"))
    kernos("teletext simulate --packets in.t42 --active-lines 16 --tape clean -o all.vbi")
    frames = np.fromfile("all.vbi", np.uint8).reshape(75, -1)
    np.delete(frames, range(10, 35), axis=0).tofile("tape.vbi")
    kernos("teletext deconvolve tape.vbi -k -o in.t42 --force")
    assert cues(kernos) == [(0, 2, "One"), (2, 3, "Two")]
