"""The interpolate command. The unit tests check its algorithms."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
from skimage.io import imread

from geo_samples import read_with_gdal, write_geotiff, write_las
from samples import save

NAN = np.nan
SOIL = "x,y,Zinc,lead,use\n0.5,0.5,1,10,wood\n3.5,0.5,2,,field\n,0,3,30,\n3.5,2.5,4,40,field\n"


@pytest.fixture
def survey(kernos):
    Path("soil.csv").write_text(SOIL)
    with h5py.File("survey.h5", "w") as file:
        file["site/points"] = [[0.5, 0.5], [3.5, 0.5], [NAN, 0], [3.5, 2.5]]
        file["site/values"] = [[1, 10], [2, -9], [3, 30], [4, 40]]
        file["site/values"].attrs.update(names=["Zinc", "lead"], nodata=-9)
        file["site/classes"] = [7, 8, 9, 8]
        file["targets"] = [[1.5, 0.5], [50, 50]]
    write_geotiff("dem.tif", np.arange(12, dtype="i2").reshape(3, 4), (0, 3), 1, nodata=5)


def scatter(dims, count=300):
    random = np.random.default_rng(1)
    points, values = 50 * random.random((count, dims)), random.random((count, 2))
    values[::7, 1] = NAN
    save("cloud.h5", points=points, values=values, classes=random.integers(4, size=count))


def rows(name):
    return list(csv.reader(Path(name).read_text().splitlines()))


def test_fields_and_nodata_come_from_the_source(kernos, survey):
    line = "interpolate survey.h5 --targets survey.h5:/targets --radius 2"
    result = kernos.result(line, "--fields lead,zinc --extras distance")
    np.testing.assert_allclose(result["values"], [[10, -9], [1.2, -9]])
    assert result["count"][...].tolist() == [[1, 0], [2, 0]]
    np.testing.assert_array_equal(result["distance"], [[1, NAN], [1, NAN]])
    assert result["values"].attrs["names"] == "lead,Zinc"
    assert kernos.result(line, "--method knn --k 3")["index"][0].tolist() == [0, 1, -1]


def test_the_linear_method_keeps_a_plane(kernos):
    points = 10 * np.random.default_rng(0).random((200, 2))
    save("plane.h5", points=points, values=points @ [2, -3])
    line = "interpolate plane.h5 --method linear"
    result = kernos.result(line, "--origin 0,0 --step 1,1 --size 10,10 --strip-bytes 200")
    y, x = np.mgrid[:10, :10] + 0.5
    np.testing.assert_allclose(result["values"][0], 2 * x - 3 * y, atol=1e-12)
    assert kernos.report(line, "--leave-one-out --sweep-k 2,9 -o e.csv")["best_k"] == [9]


def test_a_box_repeats(kernos, survey):
    line = "interpolate survey.h5 --targets survey.h5:/targets --method knn --k 1 --boxsize 49.5"
    result = kernos.result(line)
    assert (result["index"][1, 0], result["dist2"][1, 0]) == (0, 0)


def test_the_report_counts_what_is_dropped(kernos, survey):
    line = "interpolate soil.csv --targets survey.h5:/targets --radius 2 -o o.h5"
    assert b"4 points (1 dropped) to 2 targets (1 empty) by idw;" in kernos(line).stderr
    report = kernos.report(line)
    assert (report["sources"], report["sources_dropped"], report["targets_empty"]) == (4, 1, 1)
    assert (report["fields"], report["values_missing"]) == ("Zinc,lead", [0, 1])


def test_a_resolution_gives_a_north_up_grid(kernos, survey):
    result = kernos.result("interpolate survey.h5 --resolution 1 --method majority --k 1")
    assert result["classes"][...].tolist() == [[7, 8, 8], [7, 7, 8]]
    assert result.attrs["origin"].tolist() == [0.5, 2.5]
    assert result.attrs["step"].tolist() == [1, -1]


def test_a_picture_is_a_coloured_map_with_north_up(kernos, survey):
    line = "interpolate soil.csv --size 5,3 --radius 1.5"
    kernos(line, "--origin -1,3 --step 1,-1 -o down.png")
    kernos(line, "--origin -1,0 --step 1,1 -o up.png")
    picture = imread("down.png")
    np.testing.assert_array_equal(picture, imread("up.png"))
    assert picture.shape == (3, 5, 3) and not picture[0, 0].any()
    low, high = picture[2, 1].astype(int), picture[0, 4].astype(int)
    assert 0 < low.sum() < high.sum() and np.ptp(low) > 40 and np.ptp(high) > 40


def test_tables_in_and_out(kernos, survey):
    Path("wells.csv").write_text("name,X,Y\nnear,1.5,0.5\nfar,50,50\n")
    line = "interpolate soil.csv --targets wells.csv --radius 2 --force -o o.csv"
    kernos(line, "--extras count")
    assert rows("o.csv") == [
        ["X", "Y", "Zinc", "lead", "Zinc_count", "lead_count", "name"],
        ["1.5", "0.5", "1.2", "10", "2", "1", "near"],
        ["50", "50", "", "", "0", "0", "far"],
    ]
    kernos(line, "--method majority --fields use --extras share")
    assert [row[2:4] for row in rows("o.csv")] == [["use", "use_share"], ["wood", "0.8"], ["", ""]]
    kernos(line, "--method majority --fields zinc")
    assert [row[2] for row in rows("o.csv")] == ["Zinc", "1", ""]
    kernos(line, "--method knn --k 2")
    assert rows("o.csv")[:2] == [
        ["X", "Y", "index_1", "index_2", "dist2_1", "dist2_2", "name"],
        ["1.5", "0.5", "0", "1", "1", "4", "near"],
    ]


@pytest.mark.parametrize(
    "text",
    [
        SOIL.replace(",", ";").replace(".", ","),
        "\ufeff" + SOIL.replace("\n", "\r\n"),
        SOIL.replace("\n", "\n,,,,\n\n"),
        "Soil survey 2021,,,,\n\n" + SOIL,
        SOIL.upper(),
        "\ufeffSoil survey;;;;\r\n" + SOIL.upper().replace(",", ";").replace("\n", "\r\n;;;;\r\n"),
    ],
    ids=["semicolons", "mark and CRLF", "blank rows", "title", "capitals", "all at once"],
)
def test_a_spreadsheets_csv_gives_the_clean_result(kernos, survey, text):
    Path("saved.csv").write_bytes(text.encode())
    options = "--resolution 0.5 --coords x,y --fields zinc,lead"
    saved, clean = (kernos.result("interpolate", n, options) for n in ("saved.csv", "soil.csv"))
    np.testing.assert_array_equal(saved["values"], clean["values"])


def test_xyz_text_needs_no_header(kernos):
    Path("p.xyz").write_text("0 0 1 7\n2 0 3 9\n")
    result = kernos.result("interpolate p.xyz --origin 0,-1 --step 2,2 --size 1,1")
    assert result["values"][...].ravel().tolist() == [2, 8]
    volume = "--coords x,y,z --origin 0,-1,0 --step 4,2,6 --size 1,1,1"
    assert kernos.result("interpolate p.xyz", volume)["values"][...].tolist() == [[[[9]]]]


def test_las_points_are_filtered_by_class(kernos):
    write_las("p.las", [(0, 0, 10, 2), (1, 0, 35.5, 5), (2, 0, 12, 2), (9, 0, 11, 9)])
    line = "interpolate p.las --origin 0,-1 --step 2,2 --size 1,1 --k 2"
    assert kernos.result(line)["values"][0, 0, 0] == 35.5
    assert kernos.result(line, "--method majority")["classes"][0, 0] == 5
    line += " --point-classes 2,9"
    assert kernos.result(line)["values"][0, 0, 0] == 11
    assert kernos.result(line, "--method knn")["index"][0, 0].tolist() == [0, 2]
    assert kernos.report(line, "-o o.csv")["sources_filtered"] == 1


def test_gdal_reads_our_geotiff(kernos, survey):
    line = "interpolate soil.csv --size 5,3 --radius 1.5 --nodata -99 --epsg 28992 --extras count"
    ours = kernos.result(line, "--origin -1,3 --step 1,-1")
    kernos(line, "--origin -1,0 --step 1,1 --type float32 --strip-bytes 1 -o o.tif")
    info, cells = read_with_gdal("o.tif")
    assert info["geoTransform"] == [-1, 1, 0, 3, 0, -1]
    assert info["stac"]["proj:epsg"] == ours.attrs["epsg"] == 28992
    assert [(b["description"], b["type"], b["noDataValue"]) for b in info["bands"]] == [
        (name, "Float32", -99) for name in ("Zinc", "lead", "Zinc_count", "lead_count")
    ]
    np.testing.assert_array_equal(cells, np.vstack([ours["values"], ours["count"]]).astype("f4"))


def test_a_rasters_crs_nodata_and_type_carry_through(kernos):
    cover = np.array([[11, 11, 255], [42, 90, 255]], "u1")
    write_geotiff("cover.tif", cover, (5e5, 4e6), 30, 32617, 255)
    kernos("interpolate cover.tif --method majority --k 1 --radius 16 --resolution 10 -o o.tif")
    info, cells = read_with_gdal("o.tif")
    assert info["geoTransform"] == [5e5, 10, 0, 4e6, 0, -10]
    assert info["stac"]["proj:epsg"] == 32617
    assert (info["bands"][0]["type"], info["bands"][0]["noDataValue"]) == ("Byte", 255)
    np.testing.assert_array_equal(cells[0], cover.repeat(3, 0).repeat(3, 1))


@pytest.mark.parametrize("options", ["", "--smoothing 2", "--method majority --smoothing 9"])
def test_filling_leaves_valid_cells_unchanged(kernos, options):
    dem = np.random.default_rng(2).integers(100, 200, (60, 70)).astype("f4")
    dem[10:45, 20:60] = dem[3, 3] = -9999
    write_geotiff("dem.tif", dem, (0, 60), 1, nodata=-9999)
    result = kernos.result("interpolate dem.tif --fill --strip-bytes 9000", options)
    filled = result["classes"][...] if "majority" in options else result["values"][0]
    np.testing.assert_array_equal(filled[dem > 0], dem[dem > 0])
    assert filled.min() >= 100 and filled.max() < 200


@pytest.mark.parametrize("shape", [(3, 1), (1, 3)])
def test_a_raster_may_be_one_cell_wide(kernos, shape):
    write_geotiff("line.tif", np.reshape([1, NAN, 3], shape), (0, 3), 1)
    result = kernos.result("interpolate line.tif --fill --extras count")
    np.testing.assert_array_equal(result["values"], np.reshape([1, 2, 3], (1, *shape)))
    assert kernos.result("interpolate line.tif --leave-one-out")["values"][...].size == 3


def test_a_raster_survives_as_points(kernos):
    """gdal#1317, PDAL#2412"""
    dem = np.random.default_rng(3).random((20, 30))
    write_geotiff("dem.tif", dem, (-84.33041666666666, 36.64958333333333), 1 / 1200, 4326)
    kernos("interpolate dem.tif --like dem.tif -o points.csv")
    kernos("interpolate points.csv --like dem.tif -o back.tif")
    result = kernos.result("interpolate back.tif --fill")
    np.testing.assert_array_equal(result["values"][0], dem)
    assert result.attrs["origin"].tolist() == [-84.33041666666666, 36.64958333333333]
    assert (result.attrs["step"].tolist(), result.attrs["epsg"]) == ([1 / 1200, -1 / 1200], 4326)


def test_degrees_taken_as_a_plane_get_a_warning(kernos, survey):
    """reverse-geocoder#8"""
    Path("named.csv").write_text("lon,lat,t\n0,0,1\n1,1,2\n")
    Path("bare.xyz").write_text("4.9 52.3 1\n5.1 52.1 2\n")
    write_geotiff("world.tif", np.ones((2, 2)), (0, 2), 1, 4326)
    for source in ("named.csv", "bare.xyz", "world.tif", "soil.csv", "dem.tif"):
        line = f"interpolate {source} --resolution 1 -o o.h5 --force --quiet"
        assert (b"look like degrees" in kernos(line).stderr) == (source == "bare.xyz")
        assert kernos(line, "--plane").stderr == b""


def test_bare_degrees_across_the_date_line_are_refused(kernos):
    Path("s.csv").write_text("x,y,v\n179.5,60,1\n-179.5,60,5\n")
    Path("t.csv").write_text("x,y\n180,60\n")
    line = "interpolate s.csv --targets t.csv"
    kernos.fails(1, "give --sphere if they are, or else --plane", line, "-o o.h5")
    assert kernos.result(line, "--sphere")["values"][0, 0] == pytest.approx(3)
    assert kernos.result(line, "--plane --k 1")["values"][0, 0] == 1
    Path("s.csv").write_text("x,y,v\n179.5,60,1\n0,0,3\n-179.5,60,5\n")
    assert kernos.result(line, "--k 1")["values"][0, 0] == 1


@pytest.mark.parametrize(
    ("dims", "options"),
    [
        (2, "--resolution 0.7 --extras distance"),
        (2, "--resolution 0.7 --sphere --method majority --extras share"),
        (2, "--targets cloud.h5:/points --method knn --k 5"),
        (3, "--resolution 3"),
        (3, "--resolution 10 --method knn"),
    ],
)
def test_strips_and_threads_change_no_bit(kernos, dims, options):
    scatter(dims)
    whole = kernos.result("interpolate cloud.h5 --threads 1", options)
    for strip in (3000, 40000):
        parts = kernos.result(f"interpolate cloud.h5 --threads 2 --strip-bytes {strip}", options)
        assert len(parts) >= 2
        for name, dataset in whole.items():
            np.testing.assert_array_equal(parts[name], dataset)


def test_strips_change_no_bit_of_fields_with_gaps_of_their_own(kernos):
    random = np.random.default_rng(2)
    points, values = 50 * random.random((2000, 2)), random.random((2000, 10))
    values[random.random(values.shape) < 0.1] = NAN
    values[np.abs(points[:, :1] - 5 * np.arange(10)) < 8] = NAN
    line = "interpolate gaps.h5 --origin 0,0 --step 1,1 --size 50,50"
    save("gaps.h5", points=points, values=values)
    parts = kernos.result(line, "--strip-bytes 40000")
    for field in (0, 4, 9):
        save("gaps.h5", points=points, values=values[:, field])
        alone = kernos.result(line)
        for name in ("values", "count"):
            np.testing.assert_array_equal(parts[name][field], alone[name][0])


def test_a_grid_takes_the_memory_of_one_strip(kernos, survey):
    kernos.skip_if_sanitized()
    line = "interpolate survey.h5 --fields zinc --origin 0,3 --step=1e-3,-1e-3 --strip-bytes 2e6"
    peaks = [kernos.report(line, f"--size 4000,{n} -o o.tif")["peak_bytes"] for n in (200, 3200)]
    assert peaks[1] - peaks[0] < 0.25 * 8 * 4000 * 3000


def test_leave_one_out_gives_its_errors(kernos):
    Path("p.csv").write_text("x,y,z\n0,0,1\n1,0,2\n3,0,6\n3,0,NA\n")
    line = "interpolate p.csv --leave-one-out --k 1"
    values = kernos.result(line)["values"]
    assert values[0].tolist() == [2, 1, 2, 6]
    figures = [values.attrs[name][0] for name in ("rmse", "mae", "bias")]
    assert figures == pytest.approx([6**0.5, 2, -4 / 3])
    assert kernos.report(line, "-o o.csv")["mae"] == [2]
    assert rows("o.csv")[0::3] == [["x", "y", "z", "z_measured"], ["3", "0", "2", "6"]]
    assert kernos.report(line, "-o o.csv --method majority")["accuracy"] == 0


def test_a_sweep_names_its_best_setting(kernos):
    scatter(2)
    line = "interpolate cloud.h5 --leave-one-out"
    report = kernos.report(line, "--sweep-k 2,30,8 --sweep-power 3,0 -o sweep.csv")
    table = rows("sweep.csv")
    assert table[0] == ["field", "k", "power", "rmse", "mae", "bias", "count"]
    best = min(table[7:], key=lambda row: float(row[3]))
    assert best[:3] == ["1", str(report["best_k"][1]), f"{report['best_power'][1]:g}"]
    single = kernos.report(line, f"--k {best[1]} --power {best[2]} -o o.h5")
    assert single["rmse"][1] == pytest.approx(float(best[3]), rel=1e-12)


def test_no_source_gives_no_data(kernos):
    save("none.h5", points=np.empty((0, 2)), values=np.empty(0))
    result = kernos.result("interpolate none.h5 --origin 0,0 --step 1,1 --size 2,2")
    assert np.isnan(result["values"]).all()
    kernos.fails(1, "no points for the grid", "interpolate none.h5 --resolution 1 -o o.h5")


@pytest.mark.parametrize(
    ("status", "text", "options"),
    [
        (2, "expected one kind of target", "soil.csv"),
        (2, "have 2, 0 and 0 entries", "soil.csv --origin 0,0"),
        (2, "min_count is 20", "soil.csv --resolution 1 --min-count 20"),
        (2, "3000000 x 2000000 cells, or 6e+12 in all", "soil.csv --resolution 1e-6"),
        (
            2,
            "1e+12 in all and 8e+03 GB",
            "absent.csv --origin 0,0 --step 1,1 --size 1000000,1000000",
        ),
        (1, "its columns are x, y, Zinc, lead, use", "soil.csv --resolution 1 --fields tin"),
        (1, "its columns are Zinc, lead", "survey.h5 --resolution 1 --fields tin"),
        (1, "line 2, column", "soil.csv --resolution 1 --fields use"),
        (
            2,
            "choose it with --fields from: Zinc, lead",
            "soil.csv --resolution 1 --method majority",
        ),
        (1, "x is 0.5 at point 0", "soil.csv --resolution 1 --method majority --fields x"),
        (1, "survey.h5: has 3 candidates", "soil.csv --targets survey.h5"),
        (2, "use --like", "soil.csv --targets dem.tif"),
        (1, "(EPSG:32612), but the command line says", "dem.tif --fill --epsg 28992"),
        (1, "(EPSG:28992); to get a result in another system", "dem.tif --fill --epsg 28992"),
        (1, "--sphere expects longitudes", "dem.tif --fill --sphere"),
        (2, "'EPSG:99' is not a reference system", "soil.csv --resolution 1 --crs 99"),
        (1, "has the latitude 100", "soil.csv --resolution 1 --sphere --coords x,4 --fields 2"),
        (2, "--fill needs a raster", "soil.csv --fill"),
        (2, "is not a LAS file", "soil.csv --resolution 1 --point-classes 2"),
        (2, "--extras has 'share'", "soil.csv --resolution 1 --extras share"),
        (2, "need --leave-one-out", "soil.csv --resolution 1 --sweep-k 3,4"),
        (2, "not defined on the sphere", "soil.csv --resolution 1 --sphere --max-per-quadrant 2"),
    ],
)
def test_bad_interpolations_are_refused(kernos, survey, status, text, options):
    if "latitude" in text:
        Path("soil.csv").write_text("x,y,a,b,c\n1,2,3,4,100\n")
    kernos.fails(status, text, "interpolate -o o.h5", options)


def test_a_bad_number_names_its_line_and_column(kernos):
    Path("p.csv").write_text("x,y,depth\n0,0,1\n\n1,0,2\n2,0,3\n3,0,4.o\n")
    kernos.fails(1, "p.csv: line 6, column 'depth'", "interpolate p.csv --resolution 1 -o o.tif")
    Path("p.csv").write_text("x,y,depth\n")
    kernos.fails(1, "has a header, but no rows", "interpolate p.csv --fill -o o.tif")
    Path("p.csv").write_text("east,north,depth\n0,0,1\n")
    kernos.fails(1, "--coords from: east, north, depth", "interpolate p.csv --fill -o o.tif")


def test_a_map_needs_a_grid(kernos, survey):
    kernos.fails(2, "the targets are points", "interpolate soil.csv --leave-one-out -o o.tif")
    kernos.fails(2, "a picture may have 2^28", "interpolate soil.csv --resolution 1e-4 -o o.png")
