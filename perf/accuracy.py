#!/usr/bin/env python3
"""The error of the connectome on phantoms with known bundles, beside COMMIT2's at its best lambda.

Kernos gets one command and no tuning. The others get the lambda that the truth shows to be best.
"""

import argparse
import importlib.util
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from compare import add_place_arguments
from rows import commit
from rows.common import Array
from rows.phantom import Phantom

LAMBDAS = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001)
COLUMNS = ["SNR", "Seed", "One command", "COMMIT2", "Ratio", "COMMIT2, debiased"]
COLUMNS += ["No penalty: optimum", "No penalty: early stop"]


def ours(arguments: argparse.Namespace, folder: Path, options: str) -> Array:
    model = commit.ZEPPELINS if arguments.zeppelins else commit.STICKS
    line = f"{commit.FIT} {model} --parcellation regions.nii {options} -o out --force --quiet"
    line += f" --backend {arguments.backend} --threads {arguments.threads}"
    subprocess.run([arguments.programs.resolve() / "kernos", *line.split()], cwd=folder, check=True)
    return np.loadtxt(folder / "out/connectome_mm2.csv", delimiter=",")


def commit2(folder: Path, phantom: Phantom, zeppelins: bool, debias: bool) -> Iterator[Array]:
    """The connectome for each lambda, with adaptive weights and COMMIT's default stop."""
    import commit as peer

    peer.setup()
    pairs = np.loadtxt(folder / "assignments.txt", int)
    numbers = np.unique(np.sort(pairs), axis=0, return_inverse=True)[1].ravel()
    groups = np.array([np.flatnonzero(numbers == g) for g in range(numbers.max() + 1)], object)
    for strength in LAMBDAS:
        # Debiasing removes streamlines from a job for good, so each lambda has its own.
        job = commit.set_up_commit(folder, 1, zeppelins)
        job.fit()
        penalty = {"group_weights_cardinality": True, "group_weights_adaptive": True}
        job.set_regularisation(
            regularisers=("group_lasso", None, None),
            lambdas=(strength, None, None),
            params=({"group_idx": groups, **penalty}, None, None),
        )
        job.fit(debias=debias)
        yield phantom.connectome_of(pairs, job.get_coeffs()[0])


def peer_errors(arguments: argparse.Namespace, folder: Path, phantom: Phantom) -> list[float]:
    """COMMIT2's least error without and with debiasing. They are kept beside the phantom."""
    kept = folder / f"commit2-{'zeppelins' if arguments.zeppelins else 'sticks'}.txt"
    if not kept.exists():
        if not importlib.util.find_spec("commit"):
            return [np.nan, np.nan]
        # COMMIT's debiasing gives NaN for some lambdas.
        sweeps = (commit2(folder, phantom, arguments.zeppelins, d) for d in (False, True))
        np.savetxt(kept, [np.nanmin([*map(phantom.error_of, sweep)]) for sweep in sweeps])
    return list(np.loadtxt(kept))


def row(arguments: argparse.Namespace, work: Path, snr: float, seed: int) -> list[str]:
    noise = "gaussian" if arguments.gaussian else "rician"
    phantom, folder = Phantom(seed), work / f"{noise}-{snr:g}-{seed}-{arguments.streamlines}"
    phantom.write(folder, snr, arguments.streamlines, not arguments.gaussian)
    chosen, optimum, early = (
        phantom.error_of(ours(arguments, folder, options))
        for options in ("", "--penalty none", "--penalty none --solver fista")
    )
    plain, debiased = peer_errors(arguments, folder, phantom)
    figures = chosen, plain, chosen / plain, debiased, optimum, early
    return [f"{snr:g}", str(seed), *(f"{figure:.3f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_place_arguments(parser)
    parser.add_argument("--snr", type=float, nargs="+", default=[50, 20, 10])
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5, 6])
    parser.add_argument("--streamlines", type=int, default=3000)
    parser.add_argument("--gaussian", action="store_true", help="noise, in place of Rician")
    parser.add_argument("--zeppelins", action="store_true", help="fit one for each peak too")
    parser.add_argument("--work", type=Path, help="keep COMMIT2's errors here, and use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve()
        rows = [row(arguments, work, s, seed) for s in arguments.snr for seed in arguments.seeds]
    for cells in COLUMNS, len(COLUMNS) * ["---"], *rows:
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
