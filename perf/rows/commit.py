"""C1: one FISTA iteration with a million streamlines (a tenth on one core) in 53^3 voxels."""

import time
from pathlib import Path

import numpy as np

from .common import Array, Peer, Setting, agree, ours

SIDE, VOLUMES, POINTS = 53, 100, 50


def write_nifti(file: Path, volumes: Array) -> None:
    """Float32 [volume, z, y, x], with 1 mm voxels and the identity as its affine."""
    header = np.zeros(352, np.uint8)
    header[:4].view("<i4")[:] = 348
    header[40:56].view("<i2")[:] = (4, *volumes.shape[::-1], 1, 1, 1)
    header[70:74].view("<i2")[:] = (16, 32)
    header[76:112].view("<f4")[:] = (*8 * [1], 352)
    header[254] = 1
    header[280:328].view("<f4")[:] = np.eye(3, 4).ravel()
    header[344:347] = list(b"n+1")
    file.write_bytes(header.tobytes() + volumes.astype("<f4").tobytes())


def write_tracks(file: Path, count: int, random: np.random.Generator) -> None:
    """Three crossing families, along the axes, whose directions wander by about 12 degrees."""
    with file.open("wb") as out:
        header = f"mrtrix tracks\ndatatype: Float32LE\ncount: {count}\nfile: . 96\nEND\n"
        out.write(header.encode().ljust(96, b"\0"))
        for batch in range(60):
            n = count * (batch + 1) // 60 - count * batch // 60
            steps = random.standard_normal((POINTS, n, 3), np.float32) * np.float32(0.22)
            for i in range(1, POINTS):
                steps[i] = 0.8 * steps[i - 1] + 0.6 * steps[i]
            steps[:, :, 0] = 1
            steps[0] = random.random((n, 3)) * (SIDE - POINTS + 1, SIDE, SIDE) - 0.5
            points = np.full((n, POINTS + 1, 3), np.nan, "<f4")
            points[:, :-1] = np.roll(steps.cumsum(axis=0), batch, axis=2).swapaxes(0, 1)
            out.write(points.tobytes())
        out.write(np.full(3, np.inf, "<f4").tobytes())


def prepare(work: Path, setting: Setting) -> None:
    folder = work / "C1"
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    gradients = random.standard_normal((VOLUMES, 3))
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True)
    b = np.where(np.arange(VOLUMES) == 0, 0, 1000)
    scheme = np.column_stack([gradients, b])
    np.savetxt(folder / "dwi.scheme", scheme, "%.6f", header="VERSION: BVECTOR", comments="")
    sticks = np.exp(-1.7e-3 * b[:, None] * gradients**2)
    signal = sticks @ random.random((3, SIDE**3)) + 0.05 * random.random((VOLUMES, SIDE**3))
    write_nifti(folder / "dwi.nii", signal.reshape(VOLUMES, SIDE, SIDE, SIDE))
    write_nifti(folder / "peaks.nii", random.standard_normal((3, SIDE, SIDE, SIDE)))
    write_tracks(folder / "tracks.tck", 10**5 if setting.one_core else 10**6, random)


def commit(folder: Path, setting: Setting) -> float:
    """The difference between a fit of 7 iterations and one of 2 leaves out the set-up."""
    import commit as peer
    from commit import trk2dictionary

    peer.setup()
    trk2dictionary.run(
        filename_tractogram=str(folder / "tracks.tck"),
        filename_peaks=str(folder / "peaks.nii"),
        path_out=str(folder / "COMMIT"),
        fiber_shift=0.5,
        n_threads=setting.threads,
        verbose=1,
    )
    job = peer.Evaluation(str(folder), ".")
    job.set_verbose(1)
    job.load_data("dwi.nii", "dwi.scheme")
    job.set_model("StickZeppelinBall")
    job.model.set(1.7e-3, [0.51e-3], [1.7e-3, 3e-3])
    job.generate_kernels(regenerate=True)
    job.load_kernels()
    job.load_dictionary("COMMIT")
    job.set_threads(setting.threads)
    job.build_operator()
    seconds = []
    for iterations in (2, 7):
        start = time.perf_counter()
        job.fit(tol_fun=0, tol_x=0, max_iter=iterations)
        seconds.append(time.perf_counter() - start)
    objective = np.sum((job.A.dot(job.x) - job.get_y()) ** 2) / 2
    print(f"C1 objective after 7 iterations: Kernos {ours(folder)[6]:.6g}; COMMIT {objective:.6g}")
    agree(abs(ours(folder)[6] / objective - 1) < 1e-2, "the objective")
    return (seconds[1] - seconds[0]) / 5


def peers(setting: Setting) -> dict[str, Peer]:
    return {} if setting.gpu else {"COMMIT": commit}
