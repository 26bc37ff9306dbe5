#!/usr/bin/env python3
"""Times random cases from C++ and Python beside the peers, and lists the worst ratios first.

The package kernos must be importable, as with PYTHONPATH=build/python. A seed gives the same cases
on any machine.
"""

import argparse
import importlib
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import compare
import report

if TYPE_CHECKING:
    from rows.common import Setting


class Outcome(NamedTuple):
    """Ratios are the fastest peer's time over Kernos's."""

    worst: float
    cpp: float
    python: float
    peer: str
    seconds: float
    case: str

    def __str__(self) -> str:
        peer = f"{self.peer} {report.duration(self.seconds)}"
        return f"| {self.cpp:.3g} | {self.python:.3g} | {peer} | {self.case} |"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="of L2 I3 I1 M2 F6 F9 C3; by default all")
    compare.add_place_arguments(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=10, help="for each row")
    parser.add_argument("--work", type=float, default=2e9, help="the steps in the largest cases")
    return parser.parse_args()


def run_case(folder: Path, setting: "Setting", case: str) -> Outcome | None:
    (figures,) = compare.run_benchmarks(folder.parent, setting).values()
    if not (peers := compare.run_peers(folder, setting)):
        return None
    module = importlib.import_module(f"rows.{compare.ROWS[setting.row]}")
    seconds, peer = min((seconds, name) for name, seconds in peers.items())
    ratios = seconds / figures["median"], seconds / module.from_python(folder, setting)
    return Outcome(min(ratios), *ratios, peer, seconds, case)


def main() -> None:
    arguments = parse_arguments()
    compare.keep_to_cores(arguments.threads)
    import numpy as np

    from rows import common
    from rows.draws import DRAWS

    common.CALLS = 3
    warnings.filterwarnings("ignore", "The number of unique classes")
    outcomes = []
    with tempfile.TemporaryDirectory() as work:
        for draw in range(arguments.draws):
            for row in arguments.rows or DRAWS:
                setting = common.Setting(
                    row, arguments.backend, arguments.threads, arguments.programs.resolve()
                )
                random = np.random.default_rng([arguments.seed, draw, *row.encode()])
                folder = Path(work, f"{row}-{draw}")
                if outcome := run_case(folder, setting, DRAWS[row](folder, random, arguments.work)):
                    outcomes.append(outcome)
                    print(outcome, file=sys.stderr, flush=True)
                shutil.rmtree(folder)
    print(
        "| C++ | Python | Fastest peer | Case |", "|---|---|---|---|", *sorted(outcomes), sep="\n"
    )


if __name__ == "__main__":
    main()
