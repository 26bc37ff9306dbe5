#!/usr/bin/env python3
"""Draws the README's picture from `kernos demo`. Needs Matplotlib, and kernos on the PATH."""

import contextlib
import os
import pty
import re
import subprocess
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from PIL import Image

TITLES = {
    "label": "label: rings and discs",
    "interpolate": "interpolate: 20,000 heights",
    "teletext": "teletext: a page from tape",
    "forest": "forest: a learnt spiral",
    "commit": "commit: fibres' weights",
}
COLOURS = ["black", "red", "lime", "yellow", "blue", "magenta", "cyan", "white"]
ROWS, COLUMNS = 25, 40
# Unicode's sextants, in the order of their six bits; four of them are older characters.
MOSAICS = [chr(0x1FB00 + bits - 1 - bits // 21) for bits in range(64)]
MOSAICS[::21] = " ▌▐█"


def shown_in_terminal(command: list[str]) -> str:
    """The command colours its output only there."""
    reader, writer = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=writer), contextlib.suppress(OSError):
        os.close(writer)
        while part := os.read(reader, 1 << 16):
            shown += part
    return shown.decode()


def draw_cell(axes: Axes, x: int, y: int, character: str, ink: str, paper: str) -> None:
    axes.add_patch(Rectangle((x, y), 1, 1, color=paper, linewidth=0))
    if character not in MOSAICS:
        axes.text(x, y + 0.8, character, color=ink, family="monospace", size=5.5, weight="bold")
        return
    for bit in range(6):
        if MOSAICS.index(character) >> bit & 1:
            corner = (x + bit % 2 / 2, y + bit // 2 / 3)
            axes.add_patch(Rectangle(corner, 1 / 2, 1 / 3, color=ink, linewidth=0))


def draw_page(axes: Axes, packets: Path) -> None:
    shown = shown_in_terminal(["kernos", "teletext", "pages", str(packets), "--show", "100"])
    axes.set(xlim=(0, COLUMNS), ylim=(ROWS, 0), box_aspect=1)
    for y, row in enumerate(shown.splitlines()[1 : 1 + ROWS]):
        cells = [
            (character, COLOURS[int(ink)], COLOURS[int(paper)])
            for ink, paper, text in re.findall(r"\x1b\[0;9(\d);4(\d)(?:;1)?m([^\x1b]*)", row)
            for character in text
        ]
        for x, cell in enumerate(cells):
            draw_cell(axes, x, y, *cell)


def main() -> None:
    figure, panels = plt.subplots(1, len(TITLES), figsize=(11, 2.5), dpi=140, layout="constrained")
    with tempfile.TemporaryDirectory() as name:
        subprocess.run(["kernos", "demo", name], check=True)
        for axes, (job, title) in zip(panels, TITLES.items(), strict=True):
            axes.set_title(title, size=10)
            axes.set_axis_off()
            if job == "teletext":
                draw_page(axes, Path(name, "tape.t42"))
            else:
                axes.imshow(plt.imread(Path(name, f"{job}.png")), interpolation="nearest")
        figure.savefig(whole := Path(name, "results.png"))
        small = Image.open(whole).convert("RGB").quantize(256)
        small.save(Path(__file__).with_name("results.png"), optimize=True)


if __name__ == "__main__":
    main()
