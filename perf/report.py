"""Turns the results that compare.py has gathered into a table and a chart."""

import json
import tomllib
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
WORKLOADS: dict[str, dict[str, str]] = tomllib.loads(
    Path(__file__).with_name("workloads.toml").read_text(encoding="utf-8")
)
# Peers that no package registry offers: their seconds on an H100, and on the 16 cores beside it.
TIMED_APART = {
    ("H100", "BKE"): {
        "L1-page": 0.61e-3,
        "L1-hubble": 0.57e-3,
        "L1-pollen": 0.82e-3,
        "L2-noise": 1.26e-3,
        "L5-2048": 53e-6,
        "L5-512": 33e-6,
        "L5-stack": 500 * 33e-6,
    },
    ("H100", "ArborX"): {"I3": 0.189, "I6-k1": 6.2e-3, "I6-k100": 66e-3, "I6-index": 5.3e-3},
    ("H100", "cuML"): {"F6-100-trees": 8.3, "F6-8-trees": 0.67, "F7": 2.5},
    ("16 cores of Intel(R) Xeon", "ArborX"): {"I6-k1": 0.406, "I6-k100": 0.927, "I6-index": 0.288},
}


def load(folder: Path) -> dict[str, Place]:
    """CPUs first, by their number of cores."""
    files = sorted(folder.glob("*.json"), key=lambda f: (f.stem.isalpha(), len(f.stem), f.stem))
    places: dict[str, Place] = {f.stem.replace("-", " "): json.loads(f.read_text()) for f in files}
    for title, place in places.items():
        for (machine, peer), times in TIMED_APART.items():
            if machine in f"{title} of {place['hardware']}":
                for name in times.keys() & place["cases"].keys():
                    place["cases"][name]["peers"][peer] = times[name]
    return places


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
        peer = min(result["peers"], key=result["peers"].__getitem__).split(",")[0]
        text += f", **{float(f'{times:.2g}'):g}x** {peer}"
    return text


def details(result: Result) -> str:
    figures = {k: v for k, v in (result["kernos"] | result["peers"]).items() if k != "median"}
    return "; ".join(
        f"{name.replace('_', ' ')} {f'{v:.3g}' if name.startswith(NOT_TIMES) else duration(v)}"
        for name, v in figures.items()
    )


def table(places: dict[str, Place]) -> Iterator[str]:
    """The workloads, and then every case that ran with its other figures."""
    yield f"| Workload | {' | '.join(places)} | Row |\n" + "|---" * (2 + len(places)) + "|"
    for job, titles in WORKLOADS.items():
        yield f"| **{job}** |" + " |" * (1 + len(places))
        for name, title in titles.items():
            if any(cells := [cell(place["cases"].get(name)) for place in places.values()]):
                yield f"| {title} | {' | '.join(cells)} | {name.split('-')[0]} |"
    for title, place in places.items():
        versions = ", ".join(" ".join(pair) for pair in place["versions"].items())
        yield f"\n## {title}\n\n{place['hardware']}. {versions}.\n"
        yield "| Case | Time | Also |\n|---|---|---|"
        for name, result in place["cases"].items():
            yield f"| {name} | {cell(result)} | {details(result)} |"


def draw(places: dict[str, Place], file: Path) -> None:
    """A dot for each workload in each place, by job."""
    from matplotlib.figure import Figure

    figure = Figure((7.5, 3.6), layout="constrained")
    axes: Any = figure.subplots()
    for i, (title, place) in enumerate(places.items()):
        dots = [
            (times, row + 0.6 * ((i + 0.5) / len(places) - 0.5))
            for row, titles in enumerate(WORKLOADS.values())
            for name in titles.keys() & place["cases"].keys()
            if (times := ratio(place["cases"][name]))
        ]
        if dots:
            axes.plot(*zip(*dots, strict=True), "osD^v"[i % 5], label=title, alpha=0.7)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="The fastest peer's time over Kernos's")
    axes.set_ylim(len(WORKLOADS) - 0.5, -0.5)
    axes.set_yticks(range(len(WORKLOADS)), list(WORKLOADS))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(axis="x", alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=len(places), frameon=False)
    figure.savefig(file, dpi=100)


def write(folder: Path) -> str:
    places = load(folder)
    text = "\n".join(table(places)) + "\n"
    (folder / "table.md").write_text(text, encoding="utf-8")
    draw(places, folder / "chart.png")
    return text
