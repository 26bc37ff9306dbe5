"""A generated scan: curved bundles that cross, fan out and wander, stored in random order."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .common import Array

SIZE = np.array([72, 88, 60])  # x, y, z
SEMI_AXES = np.array([34, 42, 28])  # of the brain, in voxels
VOXEL, VOLUMES, BUNDLES, BATCH = 2, 100, 320, 20000
STEP, MOST_POINTS = 0.5, 120  # voxels, as iFOD2's default
CENTRE = (SIZE - 1) / 2


def unit(vectors: Array) -> Array:
    result: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return result


def hemisphere(count: int) -> Array:
    z, angle = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - z * z) * f(angle) for f in (np.cos, np.sin)] + [z])


def write_nifti(file: Path, volumes: Array) -> None:
    """Float32 [volume, z, y, x], with the first voxel's centre at the origin."""
    header = np.zeros(352, np.uint8)
    header[:4].view("<i4")[:] = 348
    header[40:56].view("<i2")[:] = (3 + (len(volumes) > 1), *volumes.shape[::-1], 1, 1, 1)
    header[70:74].view("<i2")[:] = (16, 32)
    header[76:112].view("<f4")[:] = (1, *3 * [VOXEL], 1, 1, 1, 1, 352)
    header[254] = 1
    header[280:328].view("<f4")[:] = VOXEL * np.eye(3, 4).ravel()
    header[344:347] = list(b"n+1")
    file.write_bytes(header.tobytes() + volumes.astype("<f4").tobytes())


def batches(count: int) -> Iterator[tuple[Array, Array, Array]]:
    """Points [streamline, point, 3] in voxels, which of them exist, and each one's bundle."""
    random = np.random.default_rng(0)
    middle = unit(random.normal(size=(BUNDLES, 3))) * random.random((BUNDLES, 1)) ** (1 / 3)
    middle = CENTRE + 0.93 * SEMI_AXES * middle
    along = unit(random.normal(size=(BUNDLES, 3)))
    inward = unit(CENTRE - middle + 15 * random.normal(size=(BUNDLES, 3)))
    inward = unit(inward - along * np.sum(inward * along, axis=1, keepdims=True))
    curvature, width = 1 / random.uniform(8, 40, BUNDLES), random.uniform(2, 3.5, BUNDLES)
    points, share = random.uniform(34, 102, BUNDLES), random.lognormal(0, 0.8, BUNDLES)
    half = MOST_POINTS // 2
    arc = STEP * (np.arange(MOST_POINTS) - half)[:, None]
    for done in range(0, count, BATCH):
        n = min(BATCH, count - done)
        bundle = random.choice(BUNDLES, n, p=share / share.sum())
        wander = 0.13 * random.standard_normal((MOST_POINTS, n, 3), np.float32)
        for i in range(1, MOST_POINTS):
            wander[i] = 0.85 * wander[i - 1] + 0.53 * wander[i]
        turn = (arc * curvature[bundle]).astype("f4")[..., None]
        forward = along[bundle] * random.choice([-1, 1], (n, 1))
        wander += np.cos(turn) * forward.astype("f4") + np.sin(turn) * inward[bundle].astype("f4")
        path = (STEP * unit(wander)).cumsum(axis=0)
        path += middle[bundle] + width[bundle, None] * random.normal(size=(n, 3)) - path[half]
        reach = STEP * points[bundle] / 2 * random.uniform(0.7, 1.3, (2, n))
        yield path.swapaxes(0, 1), ((arc >= -reach[0]) & (arc <= reach[1])).T, bundle


def write_tracks(folder: Path, count: int) -> None:
    """Also writes assignments.txt, which gives each bundle a pair of 84 regions."""
    regions = np.random.default_rng(1).integers(1, 85, (BUNDLES, 2))
    with (folder / "tracks.tck").open("wb") as out, (folder / "assignments.txt").open("w") as ends:
        header = f"mrtrix tracks\ndatatype: Float32LE\ncount: {count}\nfile: . 96\nEND\n"
        out.write(header.encode().ljust(96, b"\0"))
        for path, exists, bundle in batches(count):
            marked = np.pad(VOXEL * path, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
            out.write(marked[np.pad(exists, ((0, 0), (0, 1)), constant_values=1)].tobytes())
            np.savetxt(ends, regions[bundle], "%d")
        out.write(np.full(3, np.inf, "<f4").tobytes())


def write_images(folder: Path) -> None:
    """Two bundles in three are real, and make the signal and the peaks."""
    bins, voxels = hemisphere(40), SIZE.prod()
    density = np.zeros(voxels * len(bins))
    for path, exists, bundle in batches(5 * BATCH):
        taken = exists[:, 1:] & (bundle % 3 > 0)[:, None]
        cell = path[:, 1:][taken].round().astype(int).clip(0, SIZE - 1)
        nearest = abs(np.diff(path, axis=1)[taken] @ bins.T).argmax(axis=1)
        np.add.at(density, np.ravel_multi_index(cell.T[::-1], SIZE[::-1]) * len(bins) + nearest, 1)
    shares = density.reshape(voxels, -1)
    shares *= 0.7 / (10 + shares.sum(axis=1, keepdims=True))

    b = np.where(np.arange(VOLUMES) == 0, 0, 2000)
    gradients = hemisphere(VOLUMES)
    scheme = np.column_stack([gradients, b])
    np.savetxt(folder / "dwi.scheme", scheme, "%.6f", header="VERSION: BVECTOR", comments="")
    signal = np.exp(-1.7e-3 * b[:, None] * (gradients @ bins.T) ** 2) @ shares.T
    signal += np.exp(-1.7e-3 * b)[:, None] * (1 - shares.sum(axis=1))
    signal += 0.02 * np.random.default_rng(2).standard_normal(signal.shape, np.float32)
    write_nifti(folder / "dwi.nii", abs(signal).reshape(VOLUMES, *SIZE[::-1]))

    largest = shares.argsort(axis=1)[:, -2:]
    peaks = bins[largest] * np.take_along_axis(shares, largest, axis=1)[..., None]
    write_nifti(folder / "peaks.nii", peaks.reshape(voxels, 6).T.reshape(6, *SIZE[::-1]))
    place = (np.indices(SIZE[::-1]).T - CENTRE) / SEMI_AXES
    write_nifti(folder / "mask.nii", (np.sum(place**2, axis=-1) <= 1).T[None])
