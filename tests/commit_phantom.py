"""A scan with known weights: three straight bundles that cross, and three false ones that turn."""

import numpy as np
from scipy.spatial.transform import Rotation

from plain_commit import unit
from samples import write_nifti, write_tck

SIZE, VOXEL, HALF, MEMBERS = np.array([15, 14, 13]), 2, 10, 8
AXES = unit(np.array([[5, 3, 1], [-2, 5, 3], [3, -1, 5]]))
BUNDLES = [(0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (2, 0)]  # the axis of each half
TRUE = np.repeat([0.03, 0.02, 0.015, 0, 0, 0], MEMBERS)
FIT = "commit fit --dwi dwi.nii --bvals bvals --bvecs bvecs --tractogram tracks.tck --d-perp none"


def affine_of(size, steps, turn=(0.5, -0.3, 0.4)):
    """An oblique grid whose centre is the origin."""
    linear = Rotation.from_rotvec(turn).as_matrix() * steps
    return np.vstack([np.c_[linear, -linear @ (np.array(size) - 1) / 2], [0, 0, 0, 1]])


AFFINE = affine_of(SIZE, [-VOXEL, VOXEL, VOXEL])
ROTATION = AFFINE[:3, :3] / VOXEL


def regions_on(size, affine):
    """Bundle i joins 2 i + 1 and 2 i + 2. No streamline reaches region 9."""
    places = np.moveaxis(np.indices(size[::-1])[::-1], 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    ends = HALF * np.stack([-AXES, AXES], axis=1).reshape(6, 3)
    distances = np.linalg.norm(places[..., None, :] - ends, axis=-1)
    regions = np.where(distances.min(axis=-1) < 3.5, distances.argmin(axis=-1) + 1, 0)
    regions[0, 0, 0] = 9
    return regions[None]


class Phantom:
    """Its directions are in world space, and its images [volume, z, y, x]."""

    def __init__(self, noise=0.0, zeppelin=0.0, seed=0, rician=False):
        random = np.random.default_rng(seed)
        self.b = np.repeat([0.0, 1000, 2500], [2, 20, 20])
        self.gradients = unit(random.normal(size=(42, 3)))
        self.streamlines, sticks = [], np.zeros((3, *SIZE[::-1]))
        along, fine = np.linspace(-HALF, HALF, 11)[:, None], np.arange(-999.5, 1000)[:, None] / 100
        for (first, second), weight in zip(np.repeat(BUNDLES, MEMBERS, 0), TRUE, strict=True):
            middle = random.uniform(-1.5, 1.5, 3)
            self.streamlines.append(middle + along * np.where(along < 0, AXES[first], AXES[second]))
            cells = (middle + fine * AXES[first] - AFFINE[:3, 3]) @ ROTATION / VOXEL
            np.add.at(sticks[first], tuple(cells.round().astype(int).T[::-1]), weight / 100)
        self.mask = sticks.sum(axis=0, keepdims=True) > 0
        self.peaks = np.moveaxis(AXES[sticks.argmax(axis=0)], -1, 0)
        cosines = (self.gradients @ AXES.T) ** 2
        b = self.b[:, None]
        signal = np.tensordot(np.exp(-1.7e-3 * b * cosines), sticks, 1)
        signal += zeppelin * np.exp(-b * (0.51e-3 + 1.19e-3 * cosines))[:, sticks.argmax(axis=0)]
        signal += np.multiply.outer(np.exp(-3e-3 * self.b), 1 - zeppelin - sticks.sum(axis=0))
        self.dwi = 1000 * (signal + random.normal(0, noise, signal.shape))
        if rician:
            self.dwi = np.hypot(self.dwi, random.normal(0, 1000 * noise, signal.shape))

    def voxel(self):
        """The index of a voxel of the first bundle, in all volumes."""
        cell = (self.streamlines[0][2] - AFFINE[:3, 3]) @ ROTATION / VOXEL
        return slice(None), *cell.round().astype(int)[::-1]

    def write(self):
        write_nifti("dwi.nii", self.dwi, AFFINE)
        write_nifti("mask.nii", self.mask, AFFINE)
        write_nifti("peaks.nii", np.tensordot(ROTATION.T, self.peaks, 1), AFFINE)
        write_nifti("regions.nii", regions_on(SIZE, AFFINE), AFFINE, "<i2")
        write_tck("tracks.tck", self.streamlines)
        np.savetxt("bvals", [self.b], "%g")
        np.savetxt("bvecs", (self.gradients @ ROTATION).T, "%.8f")
        return self


def true_connectome():
    matrix = np.zeros((9, 9))
    matrix[[0, 2, 4], [1, 3, 5]] = MEMBERS * TRUE[::MEMBERS][:3]
    return matrix + matrix.T


def weights(kernos, *words, line=FIT):
    """The tolerance is tight, so that those of two runs can be compared one by one."""
    kernos(line, *words, "--tol-grad 1e-8 -o fit --force")
    return np.loadtxt("fit/streamline_weights.txt")


def matrix_in(name):
    return np.loadtxt(name, delimiter=",")


def assert_true(found, tolerance=0.02):
    """The bundles' sums, as a share of the greatest."""
    sums, expected = (values.reshape(-1, MEMBERS).sum(axis=1) for values in (found, TRUE))
    np.testing.assert_allclose(sums, expected, rtol=0, atol=tolerance * expected.max())
