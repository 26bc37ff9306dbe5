"""The label command. The unit tests check its algorithms against a flood fill."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pytest
import skimage
from scipy import ndimage
from skimage import io, measure, segmentation

from samples import cut_off, save, write_nifti

SKIMAGE = skimage.__version__[:4]


def blobs(shape, seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 1.2)


def in_scan_order(labels):
    return measure.label(labels)


@pytest.mark.parametrize("shape", [(70, 90), (14, 20, 30)])
def test_measures_are_those_of_scikit_image(kernos, shape):
    field = blobs(shape)
    save("in.h5", field=field)
    line = "label in.h5 --threshold 0.12 --min-size 12 --moments --intensity in.h5"
    result = kernos.result(line)
    stats, regions = result["stats"], measure.regionprops(result["labels"][...], field)
    assert len(regions) == len(stats["area"]) > 5
    for i, region in enumerate(regions):
        assert (*stats["bbox_min"][i], *stats["bbox_max"][i]) == region.bbox
        found = [stats["area"][i], *stats["centroid"][i], *stats["axis_length"][i][[0, -1]]]
        found += [stats[f"intensity_{name}"][i] for name in ("sum", "min", "max")]
        expected = [region.area, *region.centroid, region.axis_major_length]
        expected += [region.axis_minor_length, region.intensity_mean * region.area]
        expected += [region.intensity_min, region.intensity_max]
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-6)
        # scikit-image 0.19 mirrors the angle if the two variances are equal.
        if len(shape) == 2 and (abs(region.orientation) != np.pi / 4 or SKIMAGE != "0.19"):
            assert abs(np.sin(stats["orientation"][i] - region.orientation)) < 1e-9


@pytest.mark.parametrize("shape", [(70, 90), (14, 20, 30)])
def test_the_follow_up_steps_are_those_of_scipy_and_scikit_image(kernos, shape):
    mask = abs(blobs(shape)) < 0.15 if len(shape) == 2 else blobs(shape) < 0.12
    filled = ndimage.binary_fill_holes(mask)
    assert (filled != mask).any()
    save("in.h5", mask=mask, rest=~mask)
    for mode in ("multi", "binary"):
        labels = kernos.result("label in.h5:/mask --fill-holes --mode", mode)["labels"]
        np.testing.assert_array_equal(labels, measure.label(filled))

    whole = measure.label(~mask)
    labels = kernos.result("label in.h5:/rest --clear-border")["labels"]
    np.testing.assert_array_equal(labels, in_scan_order(segmentation.clear_border(whole)))
    largest = 1 + np.argsort(-np.bincount(whole.ravel())[1:], kind="stable")[:3]
    labels = kernos.result("label in.h5:/rest --keep-largest 3")["labels"]
    np.testing.assert_array_equal(labels, in_scan_order(whole * np.isin(whole, largest)))


def test_slices_are_labelled_apart(kernos):
    save("in.h5", stack=np.ones((3, 2, 2), np.uint8))
    assert kernos.result("label in.h5 --slice-axis 0")["labels"][:, 0, 0].tolist() == [1, 2, 3]
    assert kernos.result("label in.h5 --slice-axis 2")["labels"][0].tolist() == [[1, 2], [1, 2]]


def test_a_region_may_span_an_axis_without_wrapping_it(kernos):
    save("in.h5", image=[[1, 1, 1, 1], [0, 0, 0, 0], [1, 0, 0, 1], [0, 0, 0, 0]])
    stats = kernos.result("label in.h5 --periodic 0,1 --stats")["stats"]
    assert stats["spans"][...].tolist() == [[0, 1], [0, 1]]
    assert stats["wraps"][...].tolist() == [[0, 1], [0, 0]]


def test_a_threshold_makes_a_mask_unless_values_are_asked_for(kernos):
    save("in.h5", image=[[5, 6, 8, 0, -2, 9]])
    for options, expected in {
        "--threshold -1": [1, 1, 1, 1, 0, 2],
        "--threshold 5 --background 9": [0, 1, 1, 0, 0, 0],
        "--threshold 5 --mode multi": [0, 1, 2, 0, 0, 3],
        "--tolerance 1": [1, 1, 2, 0, 3, 4],
    }.items():
        assert kernos.result("label in.h5", options)["labels"][0].tolist() == expected


def test_a_csv_file_has_the_statistics(kernos):
    save("in.h5", image=np.array([[2**64 - 1, 2**64 - 1, 0], [0, 0, 7]], np.uint64))
    kernos("label in.h5 -o stats.csv --voxel-size 2,0.25")
    first, second = csv.DictReader(Path("stats.csv").read_text().splitlines())
    assert first["value"] == str(2**64 - 1)
    expected = {"label": 1, "area": 2, "bbox_max_1": 2, "centroid_1": 0.5, "position_1": 0.125}
    assert {name: float(first[name]) for name in expected} == expected
    assert (second["volume"], second["first_index"]) == ("0.5", "5")
    kernos("label in.h5 -o labels.npy --table same.csv --voxel-size 2,0.25")
    assert Path("same.csv").read_text() == Path("stats.csv").read_text()

    save("none.h5", image=np.zeros((2, 2)))
    kernos("label none.h5 -o none.csv")
    assert Path("none.csv").read_text().count("\n") == 1
    assert kernos.result("label none.h5 --moments --intensity none.h5")["stats/area"].shape == (0,)


@pytest.mark.parametrize("output", ["o.h5", "o.npy", "o.TIF", "o.nii", "o.nii.gz"])
def test_labels_and_geometry_survive_every_format(kernos, output):
    mask = blobs((9, 12, 40)) > 0.1
    write_nifti("in.nii", mask.T[None], np.diag([0.5, 2, 3, 1]), "<i2")
    kernos("label in.nii --label-type uint16 -o", output)
    kernos("label in.nii --check", output)
    again = kernos.result("label", output, "--stats")
    np.testing.assert_array_equal(again["labels"], measure.label(mask))
    assert again["stats/value"].dtype == np.uint16
    if output != "o.npy":
        assert again.attrs["voxel_size"].tolist() == [0.5, 2, 3]
        np.testing.assert_array_equal(again["stats/volume"], 3 * again["stats/area"][...])
    if ".nii" in output:
        header = (gzip.open if output.endswith(".gz") else open)(output, "rb").read(348)
        assert header[280:328] == Path("in.nii").read_bytes()[280:328]


def test_fortran_order_changes_nothing_unless_asked(kernos):
    mask = blobs((50, 70)) > 0.1
    np.save("in.npy", np.asfortranarray(mask))
    kernos("label in.npy -o out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), measure.label(mask))
    labels = kernos.result("label in.npy --order storage")["labels"]
    np.testing.assert_array_equal(labels, measure.label(mask.T).T)


def test_a_picture_gives_each_region_its_own_colour(kernos):
    save("in.h5", image=np.arange(600).reshape(20, 30))
    kernos("label in.h5 -o labels.png")
    colours = io.imread("labels.png").reshape(600, -1)
    assert len(np.unique(colours, axis=0)) == 600
    assert not colours[0, :3].any()


@pytest.mark.parametrize(
    ("status", "text", "line"),
    [
        (1, "66248 components, but uint16", "checker.npy --connectivity 4 --label-type uint16"),
        (1, "colour", "colour.png"),
        (1, "2 x 3 x 4 x 5", "four.npy"),
        (1, "cut.npy", "cut.npy"),
        (
            1,
            "cube.npy: is 2 x 2 x 2; expected",
            "checker.npy --intensity cube.npy --table t.csv",
        ),
        (2, "expected 6, 18 or 26 for a 3D image, or a slice_axis", "cube.npy --connectivity 8"),
        (2, "4 or 8 for the slices", "cube.npy --slice-axis 0 --connectivity 26"),
        (2, "slice_axis is 3", "cube.npy --slice-axis 3"),
        (2, "cannot be periodic", "cube.npy --slice-axis 1 --periodic 0,1,0"),
        (2, "--periodic has 2 entries", "cube.npy --periodic 0,1"),
        (2, "--otsu needs a value: above|below", "cube.npy --otsu --stats"),
        (2, "--periodic has 2;", "cube.npy --periodic 0,1,2"),
        (2, "--voxel-size is 1,0,1", "cube.npy --voxel-size 1,0,1"),
        (2, "no room for statistics", "cube.npy --stats"),
        (2, "--table is 't.xlsx'", "cube.npy --table t.xlsx"),
        (2, "--check writes nothing", "cube.npy --check cube.npy"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(kernos, status, text, line):
    np.save("checker.npy", np.indices((363, 365)).sum(axis=0) % 2 == 0)
    np.save("four.npy", np.ones((2, 3, 4, 5)))
    np.save("cube.npy", np.ones((2, 2, 2)))
    np.save("cut.npy", np.ones((20, 20)))
    cut_off("cut.npy")
    io.imsave("colour.png", np.arange(0, 240, 5, dtype=np.uint8).reshape(4, 4, 3))
    kernos.fails(status, text, "label -o out.tif", line)


def test_a_check_finds_the_labels_in_a_result(kernos):
    save("in.h5", image=[[1, 0, 1], [1, 0, 1]])
    kernos("label in.h5 --stats -o out.h5")
    assert b"the labels are right" in kernos("label in.h5 --check out.h5").stderr


def test_a_check_says_where_the_first_fault_is(kernos):
    save("in.h5", image=[[1, 0, 1], [1, 0, 1]], labels=[[1, 0, 2], [1, 0, 1]])
    kernos.fails(1, "wrong, first at (1, 2)", "label in.h5:/image --check in.h5:/labels")
