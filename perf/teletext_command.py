#!/usr/bin/env python3
"""Times `kernos teletext deconvolve` from file to file, on a real capture repeated."""

import argparse
import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from rows.common import timed
from rows.teletext import DATA, LINE_LENGTH, check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernos", default=Path(__file__).parents[1] / "build/bin/kernos")
    parser.add_argument("--lines", type=int, default=10**5)
    arguments, passed_on = parser.parse_known_args()
    capture = (DATA / "real/ceefax.vbi").read_bytes()
    repeats = -(-arguments.lines * LINE_LENGTH // len(capture))
    with tempfile.TemporaryDirectory() as folder:
        tape, packets, report = (Path(folder, name) for name in ("in.vbi", "out.t42", "run.json"))
        with tape.open("wb") as file:
            file.writelines(repeats * [capture])
        command = [arguments.kernos, "teletext", "deconvolve", tape, "-k", "-o", packets]
        command += ["--report", report, "--force", "--quiet", *passed_on]
        for row, mode in {"T1": ["--compatible", "-f", DATA / "tables/vhs"], "T2": []}.items():
            seconds, _ = timed(partial(subprocess.run, command + mode, check=True))
            check(np.fromfile(packets, np.uint8), row == "T1")
            run = json.loads(report.read_text())
            phases = ", ".join(f"{phase} {value:.3g} s" for phase, value in run["seconds"].items())
            print(
                f"{row}: {seconds:.3g} s, {run['lines'] / seconds:.0f} lines/s, "
                f"{run['peak_bytes'] / 1e6:.0f} MB; {phases}"
            )


if __name__ == "__main__":
    main()
