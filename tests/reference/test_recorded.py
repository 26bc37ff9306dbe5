"""The command against the recorded outputs of each field's own tools."""

from pathlib import Path

import h5py
import numpy as np
import pytest




def brain64(data, peaks="peaks.nii.gz", scheme="dwi.scheme"):
    files = {"dwi": "dwi.nii", "mask": "mask.nii.gz", "peaks": peaks, "scheme": scheme}
    words = ["commit fit -o fit --tractogram", data / "commit/brain64/tracks.tck"]
    for key, name in files.items():
        words += [f"--{key}", data / "commit/brain64" / name]
    return [*words, "--peaks-use-affine --min-fiber-len 5 --d-perp 0.51e-3 --d-iso 1.7e-3,3e-3"]


@pytest.mark.parametrize(
    "files", [{}, {"peaks": "peaks_nan.nii.gz"}, {"scheme": "dwi_st.scheme"}], ids=str
)
def test_weights_are_those_of_commit(kernos, data, files):
    recorded = h5py.File(data / "commit/stick_zeppelin_ball.h5")
    fit = recorded["fit/default"]
    directions = data / "commit/directions/directions500.bin"
    report = kernos.report(*brain64(data, **files), "--directions", directions)
    assert report["iterations"] == fit.attrs["iterations"] == 46
    assert report["objective"] == pytest.approx(fit.attrs["objective"], rel=1e-4)
    assert report["streamlines_kept"] == recorded.attrs["n_streamlines_kept"]
    assert report["voxels"] == len(recorded["voxels"])
    error = np.loadtxt("fit/streamline_weights.txt") - fit["weights"]
    assert np.linalg.norm(error) <= 1e-3 * np.linalg.norm(fit["weights"])


def test_generated_directions_fit_as_well(kernos, data):
    fit = h5py.File(data / "commit/stick_zeppelin_ball.h5")["fit/default"]
    objective = kernos.report(*brain64(data))["objective"]
    assert objective == pytest.approx(fit.attrs["objective"], rel=1e-2)
