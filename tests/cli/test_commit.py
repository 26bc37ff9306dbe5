from pathlib import Path

import numpy as np
import pytest

from plain_commit import AFFINE, COMMAND, Scan
from samples import cut_off, write_nifti, write_tck


@pytest.fixture
def scan(kernos):
    scan = Scan()
    scan.write()
    return scan


def weights(kernos):
    kernos(COMMAND, "-o fit --force")
    return np.loadtxt("fit/streamline_weights.txt")


def test_weights_equal_the_dense_rendering(kernos, scan):
    expected, iterations, objective = scan.fit()
    report = kernos.report(COMMAND, "-o new/fit")
    assert report["iterations"] == iterations
    assert report["objective"] == pytest.approx(objective, rel=1e-5)
    assert 15 < report["streamlines_kept"] < report["streamlines"] == len(expected)
    ours = np.loadtxt("new/fit/streamline_weights.txt")
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-5 * expected.max())


@pytest.mark.parametrize(("tck", "nifti"), [(">f4", ">f8"), ("<f8", "<i2"), (">f8", ">i2")])
def test_other_types_and_byte_orders_change_nothing(kernos, scan, tck, nifti):
    expected = weights(kernos)
    write_tck("tracks.tck", scan.streamlines, tck, count=5)
    write_nifti("dwi.nii", scan.dwi, AFFINE, nifti, slope=0.5)
    np.testing.assert_array_equal(weights(kernos), expected)
    assert b"header counts 5 streamlines" in kernos(COMMAND, "-o again").stderr


@pytest.mark.parametrize(
    ("before", "separator", "point", "end"),
    [
        ("\ufeff", ",", ".", "\r\n"),
        ("2026 scan of subject 4\n\nVERSION: BVECTOR\n", "\t", ".", " # note\n\n"),
        ('"gx";"gy";"gz";"b"\r', ";", ",", ";;\r"),
        ("# gx gy gz b\n", " , ", ".", "\n,,,\n"),
    ],
)
def test_schemes_as_people_save_them_read_alike(kernos, scan, before, separator, point, end):
    expected = kernos("info dwi.scheme").stdout
    rows = (separator.join(x.replace(".", point) for x in row) for row in scan.scheme_rows())
    Path("other.scheme").write_bytes((before + end.join(rows)).encode())
    assert kernos("info other.scheme").stdout == expected


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("line 15 has 3 numbers", "1 0 0"),
        ("line 15 has 'x'", "1 0 x 1000"),
        ("may mark thousands", "1 0 0 1,000"),
        ("has 15 rows; expected one for each of the 14 volumes", "1 0 0 1000"),
    ],
)
def test_a_bad_scheme_is_refused(kernos, scan, text, line):
    Path("dwi.scheme").write_text(Path("dwi.scheme").read_text() + line)
    kernos.fails(1, text, COMMAND, "-o new/fit")


@pytest.mark.parametrize("keep", [0.01, 0.9])
@pytest.mark.parametrize("name", ["dwi.nii", "mask.nii.gz", "tracks.tck", "table.bin"])
def test_a_cut_off_file_is_refused(kernos, scan, name, keep):
    cut_off(name, keep - 0.001)
    kernos.fails(1, f"{name}: ", COMMAND, "-o fit")


def test_inputs_that_do_not_belong_together_are_refused(kernos, scan):
    kernos.fails(2, "--d-perp none", COMMAND.replace("--peaks peaks.nii", ""), "-o fit")
    kernos.fails(1, "none of the 33 streamlines", COMMAND, "--fiber-shift 99 -o fit")
    write_nifti("mask.nii.gz", scan.mask, AFFINE * [-1, 1, 1, 1])
    kernos.fails(1, "expected the grid of dwi.nii", COMMAND, "-o fit")
