import re
from html.parser import HTMLParser
from pathlib import Path

from plain_pages import changed, header, page, prose


def save(*transmissions):
    Path("in.t42").write_bytes(b"".join(row for packets in transmissions for row in packets))


class Document(HTMLParser):
    def __init__(self, name):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(name).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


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
        assert all(Path("site", tag["href"]).exists() for _, tag in document.tags if "href" in tag)
    classes = [tag["class"] for _, tag in first.tags if "class" in tag]
    assert {"f3 tall", "f1 m m63 apart"} <= set(classes) and classes.count("b4") == 2
    style = Path("site/teletext.css").read_text()
    assert all(f".{name} " in style for name in " ".join(classes).split())
    kernos.fails(1, "index.html: already exists", "teletext pages in.t42 -o site")


def test_subtitles_take_their_times_from_the_lines(kernos):
    def second(packets):
        return packets + (800 - len(packets)) * [bytes(42)]

    hello = page(0x888, {20: "\x0d\x0b\x0bHello,\x0a", 22: "\x0b\x0b<i>you --> me"}, erase=True)
    more = page(0x888, {2: "And"})
    save(*map(second, [[], hello, hello, more, [header(0x888, erase=True)], hello[:2]]))
    kernos("teletext pages in.t42 -o out.srt")
    assert re.split(r"\n\n", Path("out.srt").read_text()) == [
        "1\n00:00:01,000 --> 00:00:03,000\nHello,\n\u2039i\u203ayou --\u203a me",
        "2\n00:00:03,000 --> 00:00:04,000\nAnd\nHello,\n\u2039i\u203ayou --\u203a me",
        "3\n00:00:05,000 --> 00:00:06,000\nHello,",
        "",
    ]
    kernos.fails(1, "page 777 shows no text", "teletext pages in.t42 -p 777 -o none.srt")
    save(hello)
    assert b"deconvolve -k" in kernos("teletext pages in.t42 -o short.srt").stderr
