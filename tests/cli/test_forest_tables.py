"""Tables and rasters that a forest reads as they are meant, or refuses with the cause."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from forest_files import READERS, read_csv, write_csv
from geo_samples import gdal, write_geotiff
from samples import save

FIT = "forest fit t.csv --n-estimators 10 -o m.h5 --force"
X = np.arange(100)


def write_table(name="t.csv", **columns):
    write_csv(name, [list(columns), *zip(*columns.values(), strict=True)])


def predicted(kernos, table, options=""):
    result = kernos.result("forest predict m.h5", table, options)
    return result["prediction"][...].ravel().tolist()


def test_a_level_means_the_same_in_every_file(kernos):
    write_table(soil=[2, 5, 10, 300] * 25, y=[7.5, 1.5, 9.5, 3.5] * 25)
    kernos(FIT, "--target y --categorical soil")
    Path("new.csv").write_text("id,soil\na,10.0\nb, 2\nc,300\n")
    save("new.h5", x=[[10], [2], [300]])
    write_geotiff("new.tif", np.array([[10, 2, 300]], "i2"), (0, 0), 1)
    for name in "new.csv", "new.h5", "new.tif":
        assert predicted(kernos, name) == [9.5, 7.5, 3.5]


def test_levels_are_split_as_sets_and_found_in_any_letter_case(kernos):
    write_table(site=[f"s{i % 20}" for i in X], y=X % 2 + 0.5)
    kernos(FIT, "--target y --max-depth 1 --no-bootstrap")
    write_table("new.csv", site=["S4", "s13", "s16"])
    assert predicted(kernos, "new.csv") == [0.5, 1.5, 0.5]


@pytest.mark.parametrize(
    ("cause", "flag", "column"),
    [
        ("has '?'", "--missing ?", {"a": [i / 4 if i % 5 > 2 else "?" for i in X]}),
        ("with a unit", "--categorical a", {"a": [f"{i // 2} kg" for i in X]}),
        ("with a unit", "--categorical a", {"a": [f"USD {i // 2}" for i in X]}),
        ("has dates", "--drop a", {"a": [f"2024-03-{1 + i // 4:02}" for i in X]}),
        ("has dates", "--categorical a", {"a": [f"{1 + i // 4}.3.2024 12:00" for i in X]}),
        ("'Red' and 'red'", "--categorical a", {"a": ["Red", "red", "blue", "blue"] * 25}),
        ("as identifiers do", "--drop a", {"a": [f"P{i}" for i in X]}),
        ("as identifiers do", "--features b,plot_id", {"plot_id": X[::-1]}),
    ],
)
def test_a_doubtful_column_is_refused_until_its_flag_settles_it(kernos, cause, flag, column):
    write_table(b=X % 7, y=X / 3, **column)
    kernos.fails(1, cause, FIT, "--target y")
    kernos.fails(1, flag.split()[0], FIT, "--target y")
    assert kernos.report(FIT, "--target y", flag)["rows"] == 100


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_row_of_totals_is_refused(kernos, label):
    write_table(shop=[*"ab" * 50, label], a=[*X, X.sum()], y=[*X / 3, X.sum() / 3])
    kernos.fails(1, "line 102 holds the totals", FIT, "--target y")


def test_amounts_with_a_currency_sign_are_numbers(kernos):
    write_table(cost=[f"${1000 * i:,.2f}" for i in X], y=[f"{i // 50}.5 €" for i in X])
    report = kernos.report(FIT, "--target y")
    assert (report["task"], report["text_features"]) == ("regression", 0)
    write_table("new.csv", cost=[9000, 90000])
    assert predicted(kernos, "new.csv") == [0.5, 1.5]
    rows = "".join(f'"£{1000 * i:,}",{i // 50}.5\n' for i in X)
    Path("t.csv").write_text("cost,y\n" + rows, "cp1252")
    kernos(FIT, "--target y")
    assert predicted(kernos, "new.csv") == [0.5, 1.5]
    write_table(a=X, y=[f"${10 + i % 3}" for i in X])
    assert kernos.report(FIT, "--target y")["task"] == "regression"


@pytest.mark.parametrize(
    ("task", "y"),
    [
        ("regression", 100_000 + 997 * X),
        ("classification", np.array([11, 41, 82, 95])[X % 4]),
        (None, 50_000 * (X % 30)),
        (None, np.maximum(X % 4, X - 90)),
        (None, 199 + 50 * (X % 12)),
    ],
)
def test_whole_numbers_are_classes_only_if_they_look_so(kernos, task, y):
    save("t.h5", x=X[:, None], y=y)
    line = "forest fit t.h5:/x --labels t.h5:/y -o m.h5"
    if task:
        assert kernos.report(line)["task"] == task
    else:
        kernos.fails(2, "give --task", line)


def test_a_header_of_numbers_is_no_sample(kernos):
    rows = np.random.default_rng(0).integers(0, 2, (100, 5)).tolist()
    write_csv("t.csv", [range(5), *rows])
    assert kernos.report(FIT, "--target 4")["rows"] == 100
    write_csv("t.csv", [range(400, 450, 10), *rows])
    kernos.fails(1, "--header yes", FIT, "--target 4")
    assert kernos.report(FIT, "--target 4 --header yes")["rows"] == 100


def test_rows_line_up_and_keep_their_identifiers_as_typed(kernos):
    write_table(a=X, b=X, y=X // 50 + 0.5)
    kernos(FIT, "--target y")
    Path("new.csv").write_text("a,plot,b\n1,007,1\n,,\n99,NA,99\n98,=1+1,98\n,,\n")
    kernos("forest predict m.h5 new.csv --keep plot -o p.csv")
    rows = read_csv("p.csv")
    assert [row[0] for row in rows] == ["plot", "007", "", "NA", "'=1+1"]
    assert [rows[i][1] for i in (0, 1, 3)] == ["prediction", "0.5", "1.5"]
    write_table("again.csv", a=[1], b=[1], prediction=[1])
    kernos.fails(2, "has already", "forest predict m.h5 again.csv --keep prediction -o q.csv")
    kept = kernos.result("forest predict m.h5 new.csv --keep plot")["kept/plot"]
    assert list(kept.asstr()) == ["007", "", "NA", "=1+1"]


def test_several_outputs_have_quantiles_and_out_of_bag_importances(kernos):
    write_table(a=X % 2, idle=X * 0, u=X % 2 + 0.5, v=-X / 2, w=X % 2 * 2)
    report = kernos.report("forest fit t.csv --target u,w --drop v --oob-importance -o m.h5")
    assert report["oob_importance"][0] > 0.5 and report["oob_importance"][1] == 0
    kernos("forest fit t.csv --target u,v --drop w -o m.h5 --force")
    kernos("forest predict m.h5 t.csv --quantiles 0.1,0.9 -o p.csv")
    names, first, *_ = read_csv("p.csv")
    row = dict(zip(names, map(float, first), strict=True))
    assert row["prediction_u"] == row["quantile_0.1_u"] == row["quantile_0.9_u"] == 0.5
    found = [row[name] for name in ("quantile_0.1_v", "prediction_v", "quantile_0.9_v")]
    assert found == pytest.approx([-45, -25, -5], abs=6)
    assert kernos.result("forest importance m.h5 t.csv")["permutation_mean"][0] > 0


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("target", ["u", "u,v", "kind"])
def test_exports_carry_sets_and_several_outputs(kernos, kind, target):
    random = np.random.default_rng(0)
    x = np.c_[random.integers(0, 90, 600), random.random(600)].astype("f4")
    y = np.sin(x[:, :1] * [1, 2]) + x[:, 1:]
    x[random.random(x.shape) < 0.1] = np.nan
    site = ["" if np.isnan(code) else f"s{code:02.0f}" for code in x[:, 0]]
    write_table(site=site, b=x[:, 1].tolist(), u=y[:, 0], v=y[:, 1], kind=y[:, 0].round())
    kernos(FIT, "--features site,b --target", target)
    kernos(f"forest export m.h5 -o m.{kind}")
    with h5py.File("m.h5") as model:
        assert len(model["level_text"]) == 90 and len(model["set_level"]) > 0
    result = kernos.result("forest predict m.h5 t.csv")
    expected = result["probability" if target == "kind" else "prediction"][...].reshape(600, -1)
    predict, tolerance = READERS[kind]
    np.testing.assert_allclose(predict(f"m.{kind}", x), expected, atol=tolerance)


def feature(name, kind, coordinates):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": {"cover": name}, "geometry": geometry}


def write_layer(name, *features):
    crs = {"type": "name", "properties": {"name": "EPSG:32612"}}
    layer = {"type": "FeatureCollection", "crs": crs, "features": features}
    Path(name).write_text(json.dumps(layer))


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        ("labels.tif", 16),
        ("points.csv --target cover", 4),
        ("shapes.geojson", 8),
        ("degrees.gpkg", 8),
    ],
)
def test_bands_are_fitted_to_a_raster_points_or_polygons(kernos, labels, rows):
    """The scene has 8 x 8 cells of 10 m. Its left half is dark."""
    east, north = corner = (500_000, 4_000_080)
    band = np.tile(np.repeat([10, 90], 4), (8, 1)).astype("u1")
    write_geotiff("scene.tif", band, corner, 10)
    known = np.where(np.arange(8)[:, None] < 2, 1 + (band > 50), 0).astype("u1")
    write_geotiff("labels.tif", known, corner, 10, nodata=0)
    x = east + np.array([1, 39, 41, 79, 81])
    write_table("points.csv", x=x, y=[north - 5] * 5, cover=[1, 1, 2, 2, 1])
    ring = np.array([[0, 0], [30, 0], [30, -20], [0, -20], [0, 0]]) + corner
    points = [feature(2, "Point", [east + dx, north - 70]) for dx in (45, 75)]
    write_layer("shapes.geojson", feature(1, "Polygon", [ring.tolist()]), *points)
    gdal("ogr2ogr", "-t_srs", "EPSG:4326", "degrees.gpkg", "shapes.geojson")
    report = kernos.report("forest fit scene.tif --no-bootstrap -o m.h5 --labels", labels)
    assert report["rows"] == rows
    assert predicted(kernos, "scene.tif") == [1, 1, 1, 1, 2, 2, 2, 2] * 8


def test_zeros_in_a_raster_of_labels_are_settled_by_a_flag(kernos):
    write_geotiff("scene.tif", np.arange(8, dtype="u1")[None], (0, 0), 1)
    write_geotiff("labels.tif", np.array([[0, 0, 0, 0, 0, 0, 1, 2]], "u1"), (0, 0), 1)
    line = "forest fit scene.tif --labels labels.tif -o m.h5 --force"
    kernos.fails(1, "--missing 0", line)
    assert [kernos.report(line, "--missing", word)["rows"] for word in ("0", "none")] == [2, 8]
