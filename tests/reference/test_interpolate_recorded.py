"""The interpolate command against recorded cases. Flagged cells, which have ties, count too."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from geo_samples import read_with_gdal
from samples import attributes, joined

CASES = {
    "augusta": "cases/knn cases/to_20m_count cases/to_60m cases/to_6m",
    "baja": "cases/dense cases/knn cases/overview cases/unbounded",
    "jacksboro": "cases/rebuild cases/upsample",
    "meuse": "cases/all_points cases/k12 cases/knn cases/loo cases/radius cases/soil "
    "cases/soil_loo extras/quadrant",
    "quakes": "cases/knn cases/loo cases/volume extras/sphere",
    "sic97": "cases/loo cases/validation",
}
OPTIONS = "method k radius power smoothing min_count fields nodata origin step size "
OPTIONS += "max_per_quadrant min_per_quadrant sphere_radius"
FIGURES = ("rmse", "mae", "bias")


@pytest.fixture
def folder(data):
    return data / "interpolate"


def options_of(case):
    given = attributes(case)
    words = [
        f"--{key.replace('_', '-')}={joined(np.atleast_1d(given[key]))}"
        for key in OPTIONS.split()
        if key in given
    ]
    words += ["--sphere" if "sphere_radius" in given else "--plane"]
    words += ["--leave-one-out"] * (given["target"] == "loo")
    if given["target"] == "points":
        words += ["--targets", Path(f"{case.file.filename}:{case.name}/targets")]
    return words


def assert_values(ours, expected, tolerance=1e-12):
    for field, wanted in zip(ours, expected, strict=True):
        np.testing.assert_allclose(field, wanted, rtol=0, atol=tolerance * np.nanmax(abs(wanted)))


def test_every_case_is_listed(folder):
    for file in folder.glob("*.h5"):
        groups = [group for name, group in h5py.File(file).items() if name in ("cases", "extras")]
        assert [c.name[1:] for g in groups for c in g.values()] == CASES[file.stem].split()


@pytest.mark.parametrize(("stem", "name"), [(s, n) for s in CASES for n in CASES[s].split()])
def test_a_case_is_within_tolerance(kernos, folder, stem, name):
    file = folder / f"{stem}.h5"
    case = h5py.File(file)[name]
    source = case.attrs["source"].decode()
    source = folder / source if source.endswith(".tif") else Path(f"{file}:{source}")
    result = kernos.result("interpolate", source, *options_of(case))

    if "index" in case:
        np.testing.assert_array_equal(result["index"], case["index"])
        np.testing.assert_allclose(result["dist2"][..., -1], case["last_dist2"], rtol=1e-14)
        return
    if name.startswith("cases"):
        np.testing.assert_array_equal(result["count"], case["count"])
    if "classes" in result:
        np.testing.assert_array_equal(result["classes"], case["expected"])
    elif "sphere" in name:
        np.testing.assert_allclose(result["values"], case["expected"], rtol=1e-9)
    else:
        # Some targets of "upsample" miss a cell's centre only by the rounding of their coordinates.
        assert_values(result["values"], case["expected"], 1e-11 if "upsample" in name else 1e-12)
    for figure in set(FIGURES) & set(case.attrs):
        np.testing.assert_allclose(result["values"].attrs[figure], case.attrs[figure], rtol=1e-9)


def test_the_sweep_of_the_rain_gauges(kernos, folder):
    recorded = h5py.File(folder / "sic97.h5")["sweep"]
    options = [f"--sweep-{name}={joined(recorded[name][...])}" for name in ("k", "power")]
    result = kernos.result("interpolate", folder / "sic97.h5", "--leave-one-out", *options)
    np.testing.assert_allclose(result["sweep/rmse"][0], recorded["rmse"], rtol=1e-9)


def test_the_errors_of_the_soundings(kernos, folder):
    recorded = h5py.File(folder / "baja.h5")["loo_summary"].attrs
    report = kernos.report("interpolate", folder / "baja.h5", "--leave-one-out -o o.h5")
    assert [report[f][0] for f in FIGURES] == pytest.approx([recorded[f] for f in FIGURES], 1e-9)


def test_the_table_gives_what_its_copy_in_hdf5_does(kernos, folder):
    cases = h5py.File(folder / "meuse.h5")["cases"]
    line = ("interpolate", folder / "meuse.csv")
    assert_values(kernos.result(*line, *options_of(cases["k12"]))["values"], cases["k12/expected"])
    single = kernos.result(*line, *options_of(cases["k12"]), "--type float32")["values"]
    assert single.dtype == "f4"
    assert_values(single, cases["k12/expected"], 1e-6)
    soil = kernos.result(*line, *options_of(cases["soil"]), "--fields soil")
    np.testing.assert_array_equal(soil["classes"], cases["soil/expected"])


def test_our_geotiff_is_that_of_gdal_grid(kernos, folder):
    theirs = folder / "meuse_zinc_gdal.tif"
    options = "--fields zinc --k 8 --radius 300 --power 1.5 --smoothing 25 --min-count 3"
    kernos(
        "interpolate", folder / "meuse.csv", "--like", theirs, options, "--nodata -99999 -o o.tif"
    )
    (info, ours), (expected_info, expected) = read_with_gdal("o.tif"), read_with_gdal(theirs)
    for key in ("geoTransform", "coordinateSystem"):
        assert info.get(key) == expected_info.get(key)
    assert info["bands"][0]["noDataValue"] == -99999
    untied = h5py.File(folder / "meuse.h5")["cases/radius/flags"][...] == 0
    np.testing.assert_allclose(ours[untied], expected[untied], rtol=1e-12)


def test_topomcs_job_is_one_command(kernos, folder):
    source = folder / "augusta_nlcd.tif"
    kernos("interpolate", source, "--method majority --k 11 --power 1 --resolution 6 -o 6m.tif")
    (info, cells), (source_info, _) = read_with_gdal("6m.tif"), read_with_gdal(source)
    assert info["size"] == [3390, 2200]
    # GDAL gives a name to the datum's own system, which the source leaves unknown.
    assert (
        len({i["coordinateSystem"]["wkt"].split("CONVERSION")[1] for i in (info, source_info)}) == 1
    )
    assert "World Geodetic System 1984" in info["coordinateSystem"]["wkt"]
    assert (info["bands"][0]["type"], info["bands"][0]["noDataValue"]) == ("Byte", 0)
    case = h5py.File(folder / "augusta.h5")["cases/to_6m"]
    x, y = ((case.attrs["origin"] - info["geoTransform"][0::3]) / [6, -6]).astype(int)
    np.testing.assert_array_equal(cells[0, y : y + 400, x : x + 500], case["expected"])
