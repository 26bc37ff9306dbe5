"""Slips that `interpolate` refuses or points out, and what it takes a file to mean."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

from geo_samples import gdal, read_with_gdal, write_geotiff, write_las

LIDAR = [(0, 0, 10, 2), (1, 0, 35.5, 6), (2, 0, 12, 2), (4, 2, 30, 6)]


def summary(kernos, *words):
    return kernos("interpolate", *words, "-o o.h5 --force").stderr.decode()


def rows(name):
    with open(name) as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("resolution", "north", "shape"), [(5, 90, (36, 72)), (7, 91, (26, 52))])
def test_a_global_grid_stops_at_the_poles(kernos, resolution, north, shape):
    """The source has a row on each pole, and its first column twice."""
    write_geotiff("world.tif", np.ones((19, 37)), (-5, 95), 10, 4326)
    kernos(f"interpolate world.tif --resolution {resolution} -o o.tif")
    info, cells = read_with_gdal("o.tif")
    assert (info["geoTransform"][3], cells[0].shape) == (north, shape)
    assert kernos.result("interpolate o.tif --like world.tif")["values"][0] == pytest.approx(1)


def test_a_grid_over_points_ends_at_the_south_pole(kernos):
    Path("s.csv").write_text("lon,lat,v\n0,-89.9,1\n30,-88.5,2\n")
    assert kernos.result("interpolate s.csv --resolution 1").attrs["origin"][1] == -88


def test_a_resolution_in_metres_is_refused_for_degrees(kernos):
    Path("s.csv").write_text("lon,lat,v\n8,47,1\n8.3,47.2,2\n")
    kernos.fails(2, "of 30 m give about 0.00027", "interpolate s.csv --resolution 30 -o o.h5")
    assert kernos.result("interpolate s.csv --resolution 1")["values"].shape == (1, 1, 1)
    assert "(6 empty at a radius of 3 m)" in summary(kernos, "s.csv --resolution 0.1 --radius 3")


def test_a_distant_grid_needs_a_radius(kernos):
    write_geotiff("a.tif", np.ones((10, 10)), (5e5, 4e6), 10)
    write_geotiff("far.tif", np.ones((2, 2)), (680_095, 4e6), 10)
    kernos.fails(1, "far.tif: lies 180 km from", "interpolate a.tif --like far.tif -o o.h5")
    assert "(4 empty)" in summary(kernos, "a.tif --like far.tif --radius 50")
    far = kernos.result("interpolate a.tif --like far.tif --radius inf")
    assert far["values"][0] == pytest.approx(1)
    Path("s.csv").write_text("lon,lat,v\n-111,37,1\n-111.001,37.001,2\n")
    kernos.fails(1, "give a --radius", "interpolate s.csv --like a.tif -o p.h5")


@pytest.mark.parametrize(
    ("target", "arc"),
    [("180,5", 0), ("-175,30", 20), ("-140,0", 30), ("80,0", 90), ("0,89", 81), ("0,-80", 90)],
)
def test_the_summary_says_how_far_targets_lie_outside(kernos, target, arc):
    Path("s.csv").write_text("lon,lat,v\n170,-10,1\n-170,10,2\n")
    Path("t.csv").write_text(f"lon,lat\n{target}\n")
    said = re.search(r"up to (\d+) km outside", summary(kernos, "s.csv --targets t.csv"))
    assert (int(said[1]) if said else 0) == pytest.approx(111.2 * arc, rel=0.003)


def test_the_summary_says_what_became_of_a_rasters_cells(kernos):
    cells = np.random.default_rng(0).random((50, 50))
    cells[0, :4] = np.nan
    write_geotiff("a.tif", cells, (0, 500), 10)
    said = summary(kernos, "a.tif --resolution 100")
    assert (
        "2500 cells (4 missing) to 5 x 5 targets by idw, using at most 13 % of the cells;" in said
    )
    said = summary(kernos, "a.tif --origin 0,500 --step=10,-10 --size 80,50 --method linear")
    assert "targets by linear, up to 295 m outside the sources;" in said


def test_a_disc_of_all_cells_gives_their_mean(kernos):
    cells = np.random.default_rng(0).random((33, 33))
    write_geotiff("a.tif", cells, (0, 330), 10)
    line = "interpolate a.tif --resolution 110 --k 0 --power 0 --radius 62 --smoothing 1"
    y, x = np.mgrid[-16:17, -16:17]
    mean = cells[np.hypot(x, y) <= 6.2].mean()
    assert kernos.result(line)["values"][0, 1, 1] == pytest.approx(mean)


@pytest.mark.parametrize("code", [-9999, -999.9])
def test_an_undeclared_code_is_refused(kernos, code):
    Path("s.csv").write_text(f"x,y,u,v\n0,0,1,-4\n0,0,,-4\n2,0,3,{code}\n")
    line = "interpolate s.csv --origin 1,-1 --step 2,2 --size 1,1"
    kernos.fails(1, f"v has the value {code}, and no other below -4", line, "-o o.h5")
    assert kernos.result(line, f"--nodata={code}")["values"][1, 0, 0] == -4
    assert kernos.result(line, "--nodata nan")["values"][1, 0, 0] == code
    assert "3 points at 2 places" in summary(kernos, "s.csv --resolution 1 --fields u")
    Path("s.csv").write_text(f"x,y,depth\n0,0,{code + 90}\n1,0,-2\n2,0,{code}\n")
    assert kernos.result(line)["values"][0, 0, 0] == code


def test_point_numbers_are_neither_coordinates_nor_fields(kernos):
    survey = "1,40.5,7,100\n2,43,2,101\n3,41,9,102\n4,48,4,103\n9,42,5,104\n"
    Path("s.csv").write_text(survey)
    line = "interpolate s.csv --resolution 1 -o o.csv"
    kernos.fails(1, "first column holds point numbers", line)
    assert kernos.report(line, "--coords 2,1")["fields"] == "3"
    Path("s.csv").write_text("pt,y,x,height\n" + survey)
    assert kernos.report(line)["fields"] == "height"
    assert kernos.report(line, "--fields pt")["fields"] == "pt"
    options = "-oo X_POSSIBLE_NAMES=x -oo Y_POSSIBLE_NAMES=y -oo KEEP_GEOM_COLUMNS=NO"
    gdal("ogr2ogr", "s.shp", "s.csv", *options.split(), "-oo", "AUTODETECT_TYPE=YES")
    assert kernos.report(line.replace("s.csv", "s.shp"))["fields"] == "height"
    Path("s.csv").write_text("".join(f"{x},0,{x * x},5\n" for x in range(1, 9)))
    assert kernos.report(line)["fields"] == "z,3"


def test_points_that_may_separate_thousands_get_a_warning(kernos):
    Path("s.csv").write_text("x;y;v\n500.000;400.000;1\n500.010;400.010;2\n")
    assert "read as decimal fractions" in summary(kernos, "s.csv --resolution 1")
    Path("s.csv").write_text("x;y;v\n500.000;400.000;1\n500.010;400.010;0.125\n")
    assert "warning" not in summary(kernos, "s.csv --resolution 1")


def test_lidars_classes_are_voted_on(kernos):
    write_las("p.las", LIDAR)
    line = "interpolate p.las --resolution 1 --fields classification"
    assert set(np.unique(kernos.result(line)["classes"])) == {2, 6}
    kernos.fails(2, "takes a vote", line + ",z -o o.h5")
    assert set(np.unique(kernos.result(line + ",z --k 1")["values"][0])) == {2, 6}
    assert 2 < kernos.result(line + ",z --method idw")["values"][0, 0, 0] < 6


def test_lidar_targets_keep_their_columns(kernos):
    write_las("p.las", LIDAR)
    kernos("interpolate p.las --point-classes 2 --targets p.las -o o.csv")
    row = rows("o.csv")[1]
    assert [row[name] for name in ("z", "z_target", "classification")] == ["11", "35.5", "6"]


def test_tiles_come_from_a_folder_or_one_by_one(kernos):
    Path("tiles").mkdir()
    write_las("tiles/a.las", LIDAR)
    write_las("tiles/b.las", [(8, 0, 50, 1), (9, 2, 50, 1)])
    Path("tiles/notes.txt").write_text("no tile")
    said = summary(kernos, "tiles --resolution 1 --point-classes 2")
    assert "6 points (4 dropped)" in said and "chosen classes in tiles/b.las\n" in said
    kernos("interpolate tiles/a.las tiles/b.las --resolution 1 -o {}.csv")
    assert [len(rows(name)) for name in ("a.csv", "b.csv")] == [8, 2]
    kernos.fails(2, "put {} in the output", "interpolate a.csv b.csv --resolution 1 -o c.csv")
    kernos("interpolate a.csv b.csv --resolution 1 --k 1 -o {}2.csv")
    assert [row["z"] for row in rows("b2.csv")] == ["50"]


def test_only_heights_have_the_unit_of_the_vertical_datum(kernos):
    def units(line):
        kernos(line, "-o o.tif --force")
        info, _ = read_with_gdal("o.tif")
        assert "26910" in info["coordinateSystem"]["wkt"]
        return [band.get("unit") for band in info["bands"]]

    write_las("p.las", LIDAR)
    line = "interpolate p.las --crs EPSG:26910+5703 --resolution 1"
    assert units(f"{line} --fields intensity") == units(f"{line} --method majority") == [None]
    assert units(f"{line} --fields intensity,z") == ["unknown", "metre"]
    assert units(f"{line} --extras count") == ["metre", "unknown"]
    assert units(line) == ["metre"]
    Path("o.tif").replace("dem.tif")
    assert units("label dem.tif --below 20") == [None]
    Path("s.csv").write_text("x,y,rain\n1,1,5\n")
    assert units("interpolate s.csv --epsg 26910 --like dem.tif") == [None]
