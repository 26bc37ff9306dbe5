"""The command against the recorded outputs of each field's own tools."""

from pathlib import Path

import h5py
import numpy as np
import pytest


@pytest.mark.parametrize(("name", "queries"), [("ties", "signal"), ("offset", "queries")])
def test_matches_are_exact(kernos, data, name, queries):
    file = data / "teletext/nearest.h5"
    case = h5py.File(file)[name]
    options = [f"--{k}={v}" for k, v in case.attrs.items() if k != "tool"]
    arrays = [Path(f"{file}:/{name}/{dataset}") for dataset in ("patterns", queries)]
    result = kernos.result("match", *arrays, *options)
    np.testing.assert_array_equal(result["index"], case["index"])
    np.testing.assert_allclose(result["distance"], case["distance"], rtol=1e-14)


@pytest.mark.parametrize(
    ("capture", "options", "expected"),
    [
        ("real/ceefax.vbi", "", "upstream"),
        ("real/ceefax.vbi", "-M slice", "slice"),
        ("real/ceefax.vbi", "--eight-bit", "eightbit"),
        ("synthetic/bt8x8.vbi", "", "upstream"),
        ("synthetic/bt8x8_poor.vbi", "", "upstream"),
        ("synthetic/cx88.vbi", "-c cx88", "upstream"),
        ("synthetic/cx88.vbi", "-c cx88 -M slice", "slice"),
        ("synthetic/saa7131.vbi", "-c saa7131", "upstream"),
        ("synthetic/tbc-vbi.tbc", "-c tbc-vbi", "upstream"),
        ("synthetic/tbc.tbc", "-c tbc", "upstream"),
    ],
)
def test_packets_are_those_of_vhs_teletext(kernos, data, capture, options, expected):
    capture, tables = data / "teletext" / capture, data / "teletext/tables/vhs"
    packets = kernos(
        "teletext deconvolve -k --compatible --tables", tables, capture, options
    ).stdout
    recorded = capture.with_suffix(f".{expected}.t42").read_bytes()
    assert (packets[: len(recorded)] if expected == "eightbit" else packets) == recorded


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
