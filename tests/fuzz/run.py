"""Builds the harnesses with Clang, and fuzzes each under ASan and UBSan. A find ends the run.

Needs Debian's clang and libclang-rt-dev. From the folder tests, with NumPy, h5py and pytest:
    python3 -m fuzz.run [HARNESS ...]
"""

import argparse
import os
import subprocess
from pathlib import Path

from fuzz.seeds import SEEDS, write_seeds

HERE = Path(__file__).resolve().parent
# Edits to HDF5 files are slow, and a few go far.
LONGEST = {"forest": 128, "dictionary": 128, "checkpoint": 128}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harnesses", nargs="*", default=list(SEEDS), help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=600, help="for each harness")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build/fuzz")
    options = parser.parse_args()

    build = options.build.resolve()
    clang = {"CC": "clang", "CXX": "clang++"}
    subprocess.run(
        ["cmake", "-S", HERE, "-B", build, "-G", "Ninja"], check=True, env=clang | os.environ
    )
    subprocess.run(["cmake", "--build", build], check=True)
    for name in options.harnesses:
        corpus = build / "corpus" / name
        write_seeds(name, corpus)
        line = [build / "kernos_fuzz", f"--harness={name}", f"-max_total_time={options.seconds}"]
        # The inputs are small, so a large allocation has trusted a header.
        line += [f"-max_len={LONGEST.get(name, 4096)}", "-malloc_limit_mb=256", "-timeout=40"]
        subprocess.run([*line, f"-artifact_prefix={build}/{name}-", corpus], check=True)


if __name__ == "__main__":
    main()
