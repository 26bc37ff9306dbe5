"""Turns the results that compare.py has gathered into a table and a chart."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict


class Result(TypedDict):
    """One case in one place. Times are in seconds."""

    kernos: dict[str, float]
    peers: dict[str, float]


class Place(TypedDict):
    hardware: str
    versions: dict[str, str]
    cases: dict[str, Result]


NOT_TIMES = ("bytes", "segments", "pairs", "voxels", "peak")


def load(folder: Path) -> dict[str, Place]:
    """CPUs first, by their number of cores."""
    files = sorted(folder.glob("*.json"), key=lambda f: (f.stem.isalpha(), len(f.stem), f.stem))
    return {file.stem.replace("-", " "): json.loads(file.read_text()) for file in files}


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def ratio(result: Result) -> float | None:
    return min(result["peers"].values()) / result["kernos"]["median"] if result["peers"] else None


def cell(result: Result | None) -> str:
    if result is None:
        return ""
    text = duration(result["kernos"]["median"])
    if times := ratio(result):
        peer = min(result["peers"], key=result["peers"].__getitem__)
        text += f", **{float(f'{times:.2g}'):g}x** {peer}"
    return text


def details(result: Result) -> str:
    figures = {k: v for k, v in (result["kernos"] | result["peers"]).items() if k != "median"}
    return "; ".join(
        f"{name.replace('_', ' ')} {f'{v:.3g}' if name.startswith(NOT_TIMES) else duration(v)}"
        for name, v in figures.items()
    )


def case_names(places: dict[str, Place]) -> list[str]:
    names = {name for place in places.values() for name in place["cases"]}
    return sorted(names, key=lambda name: ("LIMTFCWS".index(name[0]), name))


def table(places: dict[str, Place]) -> Iterator[str]:
    yield f"| Row | {' | '.join(places)} |\n" + "|---" * (1 + len(places)) + "|"
    for name in case_names(places):
        cells = (cell(place["cases"].get(name)) for place in places.values())
        yield f"| {name.replace('-', ' ')} | {' | '.join(cells)} |"
    for title, place in places.items():
        versions = ", ".join(" ".join(pair) for pair in place["versions"].items())
        yield f"\n## {title}\n\n{place['hardware']}. {versions}.\n\n| Row | Also |\n|---|---|"
        for name, result in place["cases"].items():
            yield f"| {name.replace('-', ' ')} | {details(result)} |"


def draw(places: dict[str, Place], file: Path) -> None:
    from matplotlib.figure import Figure

    ratios = {
        title: {name: r for name, result in place["cases"].items() if (r := ratio(result))}
        for title, place in places.items()
    }
    names = [name for name in case_names(places) if any(name in own for own in ratios.values())]
    figure = Figure((7.5, 1.5 + 0.19 * len(names)), layout="constrained")
    axes: Any = figure.subplots()
    for i, (title, own) in enumerate(ratios.items()):
        legend = f"{title}: {places[title]['hardware']}"
        axes.plot(own.values(), [names.index(name) for name in own], "osD^v"[i % 5], label=legend)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="The fastest peer's time over Kernos's", ylim=(len(names), -1))
    axes.set_yticks(range(len(names)), [name.replace("-", " ") for name in names], fontsize=8)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", fontsize=8, frameon=False)
    figure.savefig(file, dpi=100)


def write(folder: Path) -> str:
    places = load(folder)
    text = "\n".join(table(places)) + "\n"
    (folder / "table.md").write_text(text)
    draw(places, folder / "chart.png")
    return text
