import base64
import re
from pathlib import Path

import numpy as np
import pytest

from plain_pages import (
    Document,
    changed,
    fastext,
    joined,
    object_page,
    page,
    pages_in,
    placed,
    prose,
    text,
    triplets,
)


def save(*transmissions):
    Path("in.t42").write_bytes(joined(*transmissions))


def shown(kernos, options="", file="in.t42"):
    """The rows of page 100, from row 1."""
    lines = kernos("teletext pages --show 100", file, options).stdout.decode().splitlines()
    return [row.rstrip() for row in lines[2:]]


def test_the_list_gives_copies_and_crcs(kernos):
    sound = page(0x100, ["\x03News  today", *prose(0)], crc=True)
    broken = changed(page(0x2A5, ["Sport"], crc=True, subcode=0x12), 1, 5, 0x23)
    save(sound, broken, sound, page(0x800, ["Eight"]))
    assert [
        row.split()[:5] for row in kernos("teletext pages in.t42").stdout.decode().splitlines()
    ] == [
        ["page", "subcode", "copies", "CRC", "title"],
        ["100", "0000", "2", "passed", "News"],
        ["2A5", "0012", "1", "failed", "Spo£t"],
        ["800", "0000", "1", "none", "Eight"],
    ]
    assert kernos("teletext pages in.t42 --no-squash").stdout.count(b"\n100 ") == 2
    assert b"teletext packets" in kernos("info in.t42").stdout


def test_a_page_is_shown_with_its_mosaics_and_language(kernos):
    rows = {1: "\x12!5\x7f\x1e\x11\x1f\x12A", 2: "\x0dTall", 3: "hidden", 4: "#[|\x1b\x7f"}
    save(page(0x100, rows), page(0x101, rows, control=8))
    shown = kernos("teletext pages in.t42 --show 100").stdout.decode().splitlines()
    assert [row.rstrip() for row in shown[2:6]] == [" \U0001fb00▌████ A", " Tall", "", "£←‖ ■"]
    assert "#Äö" in kernos("teletext pages in.t42 --show 101").stdout.decode()
    kernos.fails(1, "page 102 was not found", "teletext pages in.t42 --show 102")


def test_html_has_colours_mosaics_height_and_an_index_and_text_stays_text(kernos):
    words = "<script>x&amp;</script>"
    save(page(0x100, {1: words, 2: "\x04\x1d\x03\x0dBig", 4: "\x11\x1a\x7f"}), page(0x200, ["Two"]))
    kernos("teletext pages in.t42 -o site")
    index, first = Document("site/index.html"), Document("site/100.html")
    assert [tag["href"] for name, tag in index.tags if name == "a"] == ["100.html", "200.html"]
    for document in (index, first):
        assert words in document.text and "script" not in [name for name, _ in document.tags]
        assert all(Path("site", to).exists() or "edit.tf" in to for to, _ in document.links)
    search = Document("site/search.html")
    assert words in search.text
    assert [tag for name, tag in search.tags if name == "script"] == [{"src": "search.js"}]
    classes = [tag["class"] for _, tag in first.tags if "class" in tag]
    assert {"f3 tall", "f1 m m63 apart"} <= set(classes) and classes.count("b4") == 2
    style = Path("site/teletext.css").read_text()
    assert all(f".{name} " in style for name in " ".join(classes).split())
    kernos.fails(1, "index.html: already exists", "teletext pages in.t42 -o site")


def test_x26_places_characters(kernos):
    x26 = placed(1, (1, 0, 0x12, "E"), (1, 5, 0x10, "*"), (2, 0, 0x0F, "j"), (2, 1, 0x1F, "q"))
    save([*page(0x100, ["ETE a*b", "Oq"]), x26])
    assert shown(kernos)[:2] == ["ÉTE a@b", "Œq\u030c"]


@pytest.mark.parametrize(
    ("region", "designation", "control", "expected"),
    [
        ("polish", 0x08, 0, "ńąAbc"),
        ("turkish", 0x16, 6, "ğİAbc"),
        ("balkan", 0x1D, 10, "ËČAbc"),
        ("cyrillic", 0x24, 2, "$ЮАбц"),
        ("greek", 0x37, 14, "$ΐΑβγ"),
        ("arabic", 0x47, 14, "$\ufe94\ufe80\ufed7\ufedb"),
        ("hebrew", 0x55, 10, "$@A\u05d2\u05d3"),
    ],
)
def test_a_page_or_its_magazine_or_the_region_names_the_character_set(
    kernos, region, designation, control, expected
):
    sent = page(0x100, ["$@Abc"], control=control)
    save(sent)
    assert shown(kernos, f"--region {region}")[0] == expected != shown(kernos)[0]
    kernos("teletext pages in.t42 -o page.tti --region", region)
    assert shown(kernos, file="page.tti")[0] == expected
    for row in (28, 29):
        save(
            [triplets(1, 29, [0], 0)] * (row == 28), sent, [triplets(1, row, [designation << 7], 0)]
        )
        assert shown(kernos)[0] == expected


def test_black_is_a_colour_unless_it_would_hide_the_text(kernos):
    save(page(0x100, ["\x07\x1d\x00Headline"]), page(0x101, ["\x03Old\x00service"]))
    kernos("teletext pages in.t42 -o site")
    for number, words, colour in (("100", "Headline", "0"), ("101", "service", "3")):
        html = Path(f"site/{number}.html").read_text()
        assert re.search(rf'class="f(\d)[^>]*>[^<]*{words}', html)[1] == colour


def test_page_numbers_and_fastext_are_links(kernos):
    rows = {
        1: "News...101 Gone 102 200/300",
        2: "1010 #101 101.5 2,200 300m",
        24: "\x01Red\x06Cyan",
    }
    others = (page(number, ["Other"]) for number in (0x101, 0x200, 0x300))
    save([*page(0x100, rows), fastext(1, 0x300, 0x555, 0x8FF, 0x200)], *others)
    kernos("teletext pages in.t42 -o site")
    links = [(to[:3], words) for to, words in Document("site/100.html").links if to[0].isdigit()]
    assert links[1:] == [
        *((number, number) for number in ("101", "200", "300")),
        *[("300", "Red"), ("200", "Cyan"), ("300", "red 300"), ("200", "cyan 200")],
    ]


def test_an_editor_link_holds_the_page(kernos):
    save(page(0x1A0, {1: "\x03Hello", 24: 40 * "\x7f"}, control=8, subcode=2))
    link = kernos("teletext pages in.t42 --links").stdout.decode().split()[-1]
    start, digits, *rest = link.split(":")[1:]
    assert (start, len(digits), rest) == ("//edit.tf/#9", 1167, ["PN=1A0", "SC=2"])
    bits = np.unpackbits(np.frombuffer(base64.urlsafe_b64decode(digits + "="), np.uint8))
    codes = bytes(np.packbits(bits.reshape(-1, 7), axis=1).ravel() >> 1).decode()
    assert codes[8:16] == "TEST 1A0" and codes[40:] == "\x03Hello".ljust(920) + 40 * "\x7f"


def test_tti_keeps_every_packet(kernos):
    rows = ["\x0dBig, \x1b\x00\x10\x0a", *prose(0, 3)]
    extra = [placed(1, (1, 1, 0x12, "E")), fastext(1, 0x200, 0x801), triplets(1, 28, [8 << 7], 0)]
    sent = joined(
        [*page(0x100, rows, subcode=1, erase=True, control=9), *extra],
        page(0x100, rows[1:], subcode=0x3F7F, subtitle=True),
        object_page(0x1A0),
    )
    Path("in.t42").write_bytes(sent)
    kernos("teletext pages in.t42 -o all.tti")
    kernos("teletext pages in.t42 -o folder --format tti")
    lines = Path("folder/100.tti").read_bytes().split(b"\r\n")
    assert lines[:3] == [b"PN,10001", b"SC,0001", b"PS,C240"]
    assert b"FL,200,801,8FF,8FF,8FF,8FF" in lines and b"PN,10002" in lines
    for source in ("all.tti", "folder"):
        kernos("teletext pages -o back.t42 --force", source)
        assert Path("back.t42").read_bytes() == sent
    assert b"3 teletext subpages" in kernos("info all.tti").stdout


def test_the_rows_that_tti_cannot_hold_are_counted(kernos):
    save([*object_page(0x1A0), page(0x1A0, {20: "Text among triplets"})[1]])
    assert b"1 page; .tti cannot hold 1 row of" in kernos("teletext pages in.t42 -o a.tti").stderr


@pytest.mark.parametrize("gap", [0, 7])
@pytest.mark.parametrize("slip", [1, 5, 41])
def test_packets_are_found_again_after_bytes_that_are_lost_or_added(kernos, slip, gap):
    pages = [page(0x100 + i % 100, prose(i % 100, 20)) for i in range(300)]
    first, second = (
        b"".join(row + bytes(42 * gap) for rows in half for row in rows)
        for half in (pages[:250], pages[250:])
    )
    Path("whole.t42").write_bytes(first + second)
    Path("in.t42").write_bytes(first + b"\xff" * slip + second)
    done = kernos("teletext pages in.t42")
    assert b"missing or extra in 1 place" in done.stderr
    assert done.stdout == kernos("teletext pages whole.t42").stdout
    compatible = kernos("teletext squash in.t42 --compatible").stderr
    assert b"missing or extra" not in compatible and b"not a whole packet" in compatible


@pytest.mark.parametrize("ending", [b"\r\n", b"\n", b"\r"])
def test_tti_is_read_as_editors_write_it(kernos, ending):
    lines = [b"\xef\xbb\xbfPS,8000", b"DE,Caf\xe9", b"PN,10000", b"CT,8,T", b""]
    lines += [b"OL,3,\x10Tall", b"OL,1,\x81Red,\x1bBgreen", b"FL,101,0,0,0,0,100"]
    Path("in.tti").write_bytes(ending.join(lines))
    ((*key, rows),) = pages_in(kernos("teletext squash in.tti").stdout)
    assert (key, rows[1], rows[3]) == ([0x100, 0], text("\x01Red,\x02green"), text("\x0dTall"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"OL,1,Hello", "has no line PN"),
        (b"PN,90000", "line 1 has '900'; expected a number up to 8FF"),
        (b"PN,10000\nOL,32,x", "line 2 has '32'"),
        (b"PN,10000\nOL,1," + 41 * b"x", "41 characters in row 1"),
        ("PN,10000\nOL,1,Café".encode(), "line 2 has UTF-8"),
        ("PN,10000".encode("utf-16"), "is UTF-16"),
    ],
)
def test_bad_tti_is_refused(kernos, content, message):
    Path("in.tti").write_bytes(content)
    kernos.fails(1, message, "teletext pages in.tti -o out.txt")


def test_text_and_pictures(kernos):
    imread = pytest.importorskip("skimage.io").imread
    save(page(0x100, {1: "\x04\x1d\x03\x0dI", 3: "\x11\x23"}), page(0x100, ["Two"], subcode=2))
    kernos("teletext pages in.t42 -o all.txt")
    assert Path("all.txt").read_bytes() == kernos("teletext pages in.t42 --show 100").stdout
    kernos("teletext pages in.t42 -o all.png")
    kernos("teletext pages in.t42 -o each --format png")
    first, second, both = map(imread, ("each/100.png", "each/100-2.png", "all.png"))
    assert first.shape == (500, 480, 3)
    assert (both[:, :480] == first).all() and (both[:, 500:] == second).all()
    yellow, red = ((first[20:] == c).all(axis=2).nonzero() for c in ([255, 255, 0], [255, 0, 0]))
    assert [(min(i), max(i)) for i in yellow] == [(4, 31), (50, 55)]
    assert [(min(i), max(i)) for i in red] == [(40, 45), (12, 23)]
    assert (first[20:60, 60:] == [0, 0, 255]).all()


def test_an_unknown_extension_is_refused(kernos):
    save(page(0x100, ["One"]))
    for name in ("100.ep1", "100.html"):
        kernos.fails(2, "expected a name that ends in .tti", "teletext pages in.t42 -o", name)
    kernos.fails(2, "--format is for a folder", "teletext pages in.t42 -o a.txt --format png")
    kernos("teletext pages in.t42 -o tape.1994/")
    assert Path("tape.1994/100.html").exists()
