"""The page model, and its screens against those of libzvbi."""

import ctypes
import ctypes.util
from pathlib import Path

import numpy as np
import pytest

from kernos import DataError, OptionError, teletext
from plain_pages import as_packets, fastext, header, joined, page, pages_in

CELL = np.dtype(
    [(name, "u1") for name in ("flags", "size", "opacity", "colour", "background", "clut")]
    + [("code", "u2")]
)
TALL, BELOW_TALL, FLASHING, CONCEALED = 2, 6, 8, 16
BLACK_TEXT, DOUBLE_WIDTH, DOUBLE_SIZE, BLACK_MOSAICS, HOLD = 0x00, 0x0E, 0x0F, 0x10, 0x1E


class Zvbi:
    def __init__(self):
        if not (name := ctypes.util.find_library("zvbi")):
            pytest.skip("needs libzvbi")
        self.library = ctypes.CDLL(name)
        self.library.vbi_decoder_new.restype = ctypes.c_void_p
        self.handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: None)

    def cells(self, sent, level=1):
        """Of the page alone, with the western region. The level 1 stands for 1.5."""
        library, decoder = self.library, ctypes.c_void_p(self.library.vbi_decoder_new())
        library.vbi_event_handler_register(decoder, 2, self.handler, None)
        library.vbi_teletext_set_default_region(decoder, 0)
        stream = sent.magazine_packet + sent.packets.tobytes() + header(sent.number | 0xFF)
        for i, packet in enumerate(as_packets(stream)):
            line = np.array([3, 7], "u4").tobytes() + packet.tobytes().ljust(56, b"\0")
            library.vbi_decode(decoder, line, 1, ctypes.c_double(1 + i / 25))
        shown = ctypes.create_string_buffer(1 << 14)
        found = library.vbi_fetch_vt_page(decoder, shown, sent.number, 0x3F7F, level, 25, 0)
        library.vbi_decoder_delete(decoder)
        return np.frombuffer(shown, CELL, 25 * 41, 28).reshape(25, 41)[:, :40] if found else None


def differing_rows(cells, screen):
    codes = np.where(cells["size"] == BELOW_TALL, 32, cells["code"])
    is_mosaic = codes >> 7 == 0xEE00 >> 7
    blocks = np.where(is_mosaic, codes & 31 | (codes & 64) >> 1, 0)
    characters = np.vectorize(chr)(np.where(is_mosaic, 32, codes))
    same_style = (
        (cells["colour"] == screen.colour)
        & ((cells["size"] == TALL) == screen.tall)
        & ((cells["flags"] & FLASHING > 0) == screen.flashing)
        & ((cells["flags"] & CONCEALED > 0) == screen.concealed)
    )
    same = np.where(blocks, (codes & 32 == 0) == screen.separated, characters == screen.characters)
    same &= (blocks == screen.blocks) & (cells["background"] == screen.background)
    same &= same_style | ((blocks == 0) & (characters == " "))
    same[0, :8] = True  # the receiver's own
    return set(np.flatnonzero(~same.all(axis=1)).tolist())


def rows_of(sent):
    rows = pages_in(sent.packets.tobytes())[0][2]
    return {0: sent.packets[0, 10:].tobytes()} | {r: rows[r] for r in range(1, 25) if r in rows}


def explained_rows(sent, screen):
    """Those that docs/teletext.md says Kernos shows otherwise, and those that they may cover."""
    rows = set()
    for row, content in rows_of(sent).items():
        codes = {byte & 0x7F for byte in content}
        if (
            codes & {DOUBLE_WIDTH, DOUBLE_SIZE}
            or (HOLD in codes and codes & set(range(8)))
            or (codes & {BLACK_TEXT, BLACK_MOSAICS} and not screen.has_black)
        ):
            rows |= {row, row + 1}
    return rows


@pytest.mark.parametrize("name", ["ard", "arte", "ceefax_1984", "ceefax_1994", "oracle_1989"])
def test_real_services_look_as_in_libzvbi(data, name):
    zvbi, pages = Zvbi(), teletext.squash(as_packets(data / f"teletext/services/{name}.t42"))
    assert len(pages) > 150
    for sent in pages:
        if (cells := zvbi.cells(sent)) is None:
            assert not f"{sent.number:x}".isdigit()
            continue
        screen = sent.screen()
        assert differing_rows(cells, screen) <= explained_rows(sent, screen), hex(sent.number)


@pytest.mark.parametrize("seed", range(20))
def test_random_codes_look_as_in_libzvbi(seed):
    random = np.random.default_rng(seed)
    controls = list(set(range(32)) - {DOUBLE_WIDTH, DOUBLE_SIZE, BLACK_TEXT, BLACK_MOSAICS})
    codes = np.where(
        random.random((22, 40)) < 0.25,
        random.choice(controls, (22, 40)),
        random.integers(32, 128, (22, 40)),
    )
    rows = ["".join(map(chr, row)) for row in codes]
    (sent,) = teletext.squash(as_packets(joined(page(0x100, rows, control=2 * (seed % 7)))))
    screen = sent.screen()
    assert differing_rows(Zvbi().cells(sent), screen) <= explained_rows(sent, screen)


def test_a_screen_has_its_cells_and_links(tmp_path):
    rows = ["\x04\x1d\x03\x0dA", "", "\x11\x1a\x23\x08\x18\x0b\x0bB"]
    (sent,) = teletext.squash(as_packets(joined(page(0x100, rows, control=2), [fastext(1, 0x234)])))
    screen = sent.screen(region="cyrillic")
    assert (screen.characters[1, 4], screen.colour[1, 4], screen.background[2, 4]) == (
        "\u0410",
        3,
        4,
    )
    assert screen.tall[1, 4] and (screen.blocks[3, 2], screen.separated[3, 2]) == (3, True)
    assert screen.flashing[3, 7] and screen.concealed[3, 7] and screen.boxed[3, 7]
    assert (screen.links, screen.character_set) == ([0x234, 0, 0, 0, 0, 0], 0x24)
    assert sent.editor_link().startswith("https://edit.tf/#")
    Path(tmp_path / "100.tti").write_text(teletext.tti_of([sent]))
    assert [again.text for again in teletext.load_tti(tmp_path)] == [sent.text]
    with pytest.raises(DataError):
        sent._replace(packets=np.zeros((1, 41), "u1")).screen()


def test_a_stream_gives_its_recordings_subtitles_and_losses():
    first, second = (8 * [page(0x100, ["News"], name=name)] for name in ("Monday", "Friday"))
    words = page(0x777, {22: "\x02\x0b\x0bHello"}, subtitle=True)
    stream = as_packets(joined(*first, *second, words))
    assert teletext.recordings(stream) == [
        (0, 16, "TEST Monday", "", 0),
        (16, 34, "TEST Friday", "", 0),
    ]
    assert teletext.subtitles(stream) == [(0x777, 32, 34, [[("Hello", 2)]])]
    squasher = teletext.Squasher(min_copies=2)
    squasher.add(stream)
    assert len(squasher.finish()) == 1
    assert squasher.summary == (0, 2, [(0x777, 0, 1, "rare page")], 0)


def test_page_numbers_are_hexadecimal():
    stream = as_packets(joined(page(0x100, ["News"], subcode=0x12), page(0x888, ["Hello"])))
    for pages in ([0x888], ["888"], "088", np.array([0x888])):
        assert [found.number for found in teletext.squash(stream, pages=pages)] == [0x888]
        assert [found.page for found in teletext.subtitles(stream, pages)] == [0x888]
    assert [found.number for found in teletext.squash(stream, subcodes=["12"])] == [0x100]
    for call in (teletext.squash, teletext.subtitles):
        with pytest.warns(UserWarning, match="page 378 was not found.*0x888"):
            assert call(stream, pages=[888]) == []
        with pytest.raises(OptionError, match="page 100 is 0x100"):
            call(stream, pages=[100])
        with pytest.raises(OptionError, match="expected hexadecimal digits"):
            call(stream, pages=["news"])
