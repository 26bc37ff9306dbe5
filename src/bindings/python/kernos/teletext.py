"""Teletext from sampled lines of video; see docs/teletext.md."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Array, as_array, export, on_host, output
from ._options import Path, files, is_path, take_options, takes_options

__all__ = [
    "Decoded",
    "Deconvolver",
    "LeftOut",
    "Page",
    "Recording",
    "Screen",
    "SquashSummary",
    "Squasher",
    "Subtitle",
    "Summary",
    "deconvolve",
    "load_t42",
    "load_tti",
    "recordings",
    "squash",
    "subtitles",
    "tti_of",
]

PACKET_SIZE = 42
BATCH_LINES = 64 * _core.segment_lines  # Ctrl-C is seen between batches


class Decoded(NamedTuple):
    """The `packets` (lines, 42), `verdicts` (lines,) and `confidence` (lines, 42) of a capture.

    A verdict is 0 for a packet, 1 for a blank line, 2 for no preamble and 3 for no fit. Only the
    default decoder gives confidence; with `tables` or in slicing it is None.
    """

    packets: Array
    verdicts: Array
    confidence: Array


class Summary(NamedTuple):
    """What became of the lines so far.

    `lines` counts those of each verdict. `mean_start` is the mean sample at which the packets
    start, and `sample_rate` is the rate in Hz that their bits imply.
    """

    lines: list[int]
    mean_start: float
    sample_rate: float


class Screen(NamedTuple):
    """A page as a receiver shows it. The arrays have 25 rows of 40 cells.

    `blocks` has a bit for each of a mosaic's six. In a colour, 1 is red, 2 green and 4 blue.
    `links` are the Fastext pages, or 0: red, green, yellow, cyan, next and index. Unless it
    `has_black`, its codes for black were taken as blanks. In `text`, each row ends in a line feed.
    """

    characters: Array
    blocks: Array
    colour: Array
    background: Array
    separated: Array
    tall: Array
    flashing: Array
    concealed: Array
    boxed: Array
    links: list[int]
    character_set: int
    boxes_only: bool
    has_black: bool
    text: str


class _PageFields(NamedTuple):
    number: int
    subcode: int
    copies: int
    crc: bool | None
    packets: Array


class Page(_PageFields):
    """One version of a page. `crc` is None if none was sent; `packets` has the header first.

    `magazine_packet` is the packet M/29 that names its magazine's character sets, or empty.
    """

    magazine_packet: bytes = b""

    @property
    def text(self) -> str:
        """Its 25 rows, as a receiver shows them."""
        return self.screen().text

    @takes_options("display")
    def screen(self, **options: Any) -> Screen:
        """Return its cells and links as a `Screen`, at presentation level 1.5."""
        texts, numbers, *rest = _core.screen_of(_to_core(self), _core.Display(options))
        planes = np.moveaxis(numbers.reshape(25, 40, 8), 2, 0)
        return Screen._make([np.reshape(texts, (25, 40)), *planes[:3], *(planes[3:] > 0), *rest])

    @takes_options("display")
    def editor_link(self, **options: Any) -> str:
        """Return the address at which the edit.tf editor opens it."""
        return str(files().editor_link(_to_core(self), _core.Display(options)))


class LeftOut(NamedTuple):
    """Copies of a page that are not in the result.

    The `reason` is "rare page", "rare version", "misaddressed" or "filler".
    """

    number: int
    subcode: int
    copies: int
    reason: str


class SquashSummary(NamedTuple):
    """What a `Squasher` found in a stream.

    `error_rate` is the share of the packets seen to be wrong, and `min_copies` the copies that a
    page needed. `left_out` lists the pages that are not in the result. `stray_packets` counts those
    with an unreadable address, or without a header of their own.
    """

    error_rate: float
    min_copies: int
    left_out: list[LeftOut]
    stray_packets: int


class Subtitle(NamedTuple):
    """One subtitle of a `page`, which is shown from packet `begin` to packet `end` of the stream.

    Each of its `lines` is a list of (text, colour).
    """

    page: int
    begin: int
    end: int
    lines: list[list[tuple[str, int]]]


class Recording(NamedTuple):
    """The packets of one service on one day. `date` and `network` are from packet 8/30."""

    begin: int
    end: int
    title: str
    date: str
    network: int


def _to_core(page: Page) -> Any:
    packets = _bytes_of(page.packets, "packets").tobytes()
    return _core.Page(page.number, page.subcode, packets, page.magazine_packet)


def _from_core(held: Any) -> Page:
    number, subcode, copies, crc, rows, magazine_packet = held.parts()
    page = Page(number, subcode, copies, (None, True, False)[crc], rows.reshape(-1, PACKET_SIZE))
    page.magazine_packet = magazine_packet.tobytes()
    return page


def _trained(tables: Path | None, model: Path | None) -> dict[str, Any]:
    return {
        "tables": None if tables is None else files().read_tables(tables),
        "model": None if model is None else files().read_channel_model(model),
    }


class Deconvolver:
    """A decoder that is kept for the pieces of one capture, which it runs where they are.

    Cutting a capture at multiples of 4096 lines changes no result. `tables` is a folder of
    vhs-teletext's tables, whose bytes it then gives, and `model` is from `kernos teletext train`.
    """

    @takes_options("deconvolve")
    def __init__(
        self,
        *,
        line_start_range: tuple[int, int] | None = None,
        tables: Path | None = None,
        model: Path | None = None,
        **options: Any,
    ) -> None:
        if unknown := options.keys() - take_options(dict(options), "deconvolve").keys():
            raise _core.OptionTypeError(f"lines in an array have no option {min(unknown)!r}")
        if line_start_range is not None:
            options["line_start_begin"], options["line_start_end"] = line_start_range
        self._options, self._trained = options, _trained(tables, model)
        self._adapts = tables is None and str(options.get("mode")).lower() != "slice"
        self._deconvolver: Any = None
        self.summary = Summary([0] * 4, 0, 0)

    def decode(self, lines: Array, *, out: Decoded | None = None) -> Decoded:
        """Recover a packet of 42 bytes from each row of samples, and add them to `summary`."""
        lines = as_array(lines, "lines")
        if self._deconvolver is None:
            self._deconvolver = _core.make_deconvolver(
                self._options, lines=export(lines), **self._trained
            )
        n = len(lines)
        packets, verdicts, confidence = (None,) * 3 if out is None else out
        found = Decoded(
            output(packets, lines, [n, PACKET_SIZE], "uint8")[0],
            output(verdicts, lines, [n], "uint8")[0],
            output(confidence, lines, [n, PACKET_SIZE], "uint8")[0] if self._adapts else None,
        )
        arrays = {name: a for name, a in found._asdict().items() if a is not None}
        for first in range(0, n, BATCH_LINES):
            batch = {name: a[first : first + BATCH_LINES] for name, a in arrays.items()}
            batch["lines"] = lines[first : first + BATCH_LINES]
            exported = {name: export(array) for name, array in batch.items()}
            self.summary = Summary(*self._deconvolver.decode(**exported))
        return found


@takes_options("capture", "deconvolve")
def deconvolve(
    lines: Array | Path,
    *,
    tables: Path | None = None,
    model: Path | None = None,
    backend: str | None = None,
    out: Decoded | None = None,
    **options: Any,
) -> Decoded:
    """Recover a packet of 42 bytes from each row of samples, or from each used line of a capture.

    The defaults are a bt8x8 card's. A file is streamed, on the best `backend` unless one is named.
    Only a file has a `card` and a layout of fields, which are found if no option describes them.
    `tables` and `model` are a Deconvolver's.
    """
    if not is_path(lines):
        if backend is not None:
            raise _core.OptionError("backend is for a file; an array is decoded where it is")
        return Deconvolver(tables=tables, model=model, **options).decode(lines, out=out)
    if out is not None:
        raise _core.OptionError("out is for an array of lines, not for a file")
    packets, verdicts, confidence = files().decode_capture(
        lines, options, backend=backend, **_trained(tables, model)
    )
    trust = None if confidence is None else confidence.reshape(-1, PACKET_SIZE)
    return Decoded(packets.reshape(-1, PACKET_SIZE), verdicts, trust)


def _bytes_of(given: Array, name: str) -> Array:
    array = on_host(as_array(given, name))
    if array.dtype != np.uint8 or array.shape[1:] != (PACKET_SIZE,):
        raise _core.DataError(f"{name} is {array.shape} {array.dtype}; expected (n, 42) uint8")
    return np.ascontiguousarray(array)


def _stream_of(given: Array | Decoded) -> Array:
    return _bytes_of(given.packets if isinstance(given, Decoded) else given, "packets")


def _hexadecimal(given: Any, name: str) -> list[Any]:
    """Page numbers or subcodes, of which a text is read as the command reads it."""
    if given is None or (isinstance(given, str) and given == "none"):
        return []
    items = given.split(",") if isinstance(given, str) else given
    numbers = []
    for item in items if np.iterable(items) else [items]:
        try:
            number = int(item, 16) if isinstance(item, str) else item
        except ValueError:
            raise _core.OptionError(f"{name} has {item!r}; expected hexadecimal digits") from None
        if name == "pages" and isinstance(number, int | np.integer) and 0 <= number < 0x100:
            if not isinstance(item, str):
                raise _core.OptionError(f"pages has {item}; {_how_to_write(item)}")
            number += 0x800
        numbers.append(number)
    return numbers


def _how_to_write(page: int) -> str:
    return f"page numbers are hexadecimal, so page {page} is 0x{page} or '{page}'"


def _explain_absence(pages: Any) -> None:
    """888 is also the number of page 378, so it cannot be refused."""
    for page in np.ravel(pages).tolist():
        if isinstance(page, int) and page < 900:
            text = f"page {page:X} was not found; {_how_to_write(page)}"
            return warnings.warn(text, stacklevel=3)
    return None


class Squasher:
    """Votes among the repeats of each page in a stream of any length, which waits on the disk.

    Pages and subcodes are hexadecimal, so page 100 is given as 0x100 or "100".
    """

    @takes_options("squash", "selection")
    def __init__(self, **options: Any) -> None:
        self._pages = options.get("pages", [])
        for name in options.keys() & {"pages", "subcodes"}:
            options[name] = _hexadecimal(options[name], name)
        self._squasher = _core.Squasher(options)
        self.other_packets: Array = None
        self.summary: SquashSummary | None = None

    def add(self, packets: Array | Decoded, confidence: Array = None) -> None:
        """Take the next packets, and perhaps the confidence of their bytes. A Decoded has both."""
        if isinstance(packets, Decoded) and confidence is None:
            confidence = packets.confidence
        trust = None if confidence is None else _bytes_of(confidence, "confidence")
        self._squasher.add(packets=_stream_of(packets), confidence=trust)

    def finish(self) -> list[Page]:
        """End the stream, and set `summary`. `other_packets` then has rows 29 to 31."""
        pages, others, error_rate, min_copies, omitted, strays = self._squasher.finish()
        self.other_packets = others.reshape(-1, PACKET_SIZE)
        reasons = "rare page", "rare version", "misaddressed", "filler"
        left_out = [LeftOut._make([*which, reasons[reason]]) for *which, reason in omitted]
        self.summary = SquashSummary(error_rate, min_copies, left_out, strays)
        if not pages and not left_out:
            _explain_absence(self._pages)
        return [_from_core(page) for page in pages]


@takes_options("squash", "selection")
def squash(packets: Array | Decoded, confidence: Array = None, **options: Any) -> list[Page]:
    """Vote among the repeats of each page. It runs on the host, and gives NumPy arrays."""
    squasher = Squasher(**options)
    squasher.add(packets, confidence)
    return squasher.finish()


@takes_options("display")
def subtitles(
    packets: Array | Decoded, pages: Iterable[int | str] = (), **options: Any
) -> list[Subtitle]:
    """Follow these subtitle pages, such as 0x888 or "888"; or without any, all in the stream."""
    pages = pages if isinstance(pages, str) else list(pages)
    numbers = _hexadecimal(pages, "pages")
    found = _core.subtitles(numbers, _core.Display(options), packets=_stream_of(packets))
    if not found:
        _explain_absence(pages)
    return [Subtitle(*subtitle) for subtitle in found]


@takes_options("display")
def recordings(packets: Array | Decoded, **options: Any) -> list[Recording]:
    """Cut a stream where the service or the date changes."""
    found = _core.recordings(_core.Display(options), packets=_stream_of(packets))
    return [Recording(*recording) for recording in found]


def load_t42(file: Path) -> Decoded:
    """Read a .t42 file, or a .t42c file with its confidence. An empty packet has the verdict 1."""
    stream, confidence = files().read_packets(file)
    packets = stream.reshape(-1, PACKET_SIZE)
    trust = None if confidence is None else confidence.reshape(-1, PACKET_SIZE)
    return Decoded(packets, (~packets.any(axis=1)).astype(np.uint8), trust)


def load_tti(file: Path) -> list[Page]:
    """Read the pages of an editor's .tti file, or of all those in a folder."""
    return [_from_core(page) for page in files().read_tti(file)]


@takes_options("display")
def tti_of(pages: Iterable[Page], **options: Any) -> str:
    """Return the text of a .tti file that holds these pages."""
    return str(files().tti_of([_to_core(page) for page in pages], _core.Display(options)))
