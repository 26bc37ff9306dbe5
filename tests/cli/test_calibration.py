"""Where a table's physical units come from, and what the summary says of them."""

import csv
from pathlib import Path

import numpy as np
import pytest

tifffile = pytest.importorskip("tifffile")

MASK = np.zeros((4, 6, 8), "u1")
MASK[1:3, 2:4, 1:4] = 1


def write(name, values=MASK, axes="ZYX", unit="µm", **sizes):
    about = {f"PhysicalSize{axis.upper()}": size for axis, size in sizes.items()}
    about |= {f"{key}Unit": unit for key in about}
    if "C" in axes:
        about["Channel"] = {"Name": ["DAPI", "GFP"]}
    tifffile.imwrite(name, values, metadata={"axes": axes, **about}, photometric="minisblack")


def first_row(kernos, *words):
    """And the summary."""
    summary = kernos(*words, "-o t.csv --force").stderr.decode()
    return next(csv.DictReader(Path("t.csv").read_text().splitlines())), summary


@pytest.mark.parametrize("name", ["o.ome.tif", "o.tif", "o.h5", "o.zarr", "o.nc"])
def test_no_step_between_planes_is_invented(kernos, name):
    write("a.ome.tif", x=0.5, y=0.5)
    kernos("label a.ome.tif -o", name)
    for line in "label a.ome.tif", f"measure {name}":
        row, summary = first_row(kernos, line)
        assert "volume" not in row and "no step along z" in summary
    assert b"voxel size: ? x 0.5 x 0.5 um" in kernos("info a.ome.tif").stdout
    assert first_row(kernos, "label a.ome.tif --voxel-size 2,0.5,0.5")[0]["volume"] == "6"
    assert first_row(kernos, "label a.ome.tif --slice-axis z")[0]["volume"] == "1.5"


def test_a_mask_takes_the_voxel_size_of_its_intensity_image(kernos):
    np.save("mask.npy", MASK)
    write("a.ome.tif", np.stack([MASK, MASK]), "CZYX", "nm", x=500, y=500, z=2000)
    assert b"voxel size: 2000 x 500 x 500 nm" in kernos("info a.ome.tif").stdout
    for command in "measure", "label":
        row, summary = first_row(kernos, command, "mask.npy --intensity a.ome.tif")
        assert float(row["volume"]) == 6e9
        assert "intensities 0 to 1 are DAPI, GFP; lengths are in nm" in summary


def test_images_with_different_pixels_are_refused(kernos):
    write("a.ome.tif", x=0.5, y=0.5, z=2)
    write("same.ome.tif", unit="nm", x=500, y=500, z=2000)
    write("binned.ome.tif", x=1.1, y=1.1, z=2)
    assert first_row(kernos, "label a.ome.tif --intensity same.ome.tif")[0]["volume"] == "6"
    line = "measure a.ome.tif --intensity binned.ome.tif"
    kernos.fails(1, "has pixels of 2 x 1.1 x 1.1 um, but", line, "-o o.csv")
    assert first_row(kernos, line, "--voxel-size 2,1,1")[0]["volume"] == "24"


@pytest.mark.parametrize("depth", [{"z": 2}, {}])
def test_a_voxel_size_in_the_order_x_y_z_is_refused(kernos, depth):
    write("a.ome.tif", x=0.5, y=0.5, **depth)
    kernos.fails(2, "so give 2,0.5,0.5", "label a.ome.tif --voxel-size 0.5,0.5,2 -o o.csv")


def test_the_summary_tells_of_a_greyscale_image_without_a_threshold(kernos):
    np.save("a.npy", np.random.default_rng(0).integers(1, 999, (40, 40)))
    assert "most regions are single pixels" in first_row(kernos, "label a.npy")[1]
    for options in "--mode multi", "--threshold 900", "--tolerance 1":
        assert "most regions" not in first_row(kernos, "label a.npy", options)[1]
