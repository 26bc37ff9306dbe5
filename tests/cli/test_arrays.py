"""The commands of interpolate, match and forest. The unit tests check their algorithms."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from samples import cut_off, save, write_dat

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def survey(kernos):
    points = [[0.5, 0.5], [3.5, 0.5], [np.nan, 0], [3.5, 2.5]]
    with h5py.File("survey.h5", "w") as file:
        file["site/points"] = points
        file["site/values"] = [[1, 10], [2, -9], [3, 30], [4, 40]]
        file["site/values"].attrs.update(names=["Zinc", "lead"], nodata=-9)
        file["site/classes"] = [7, 8, 9, 8]
        file["targets"] = [[1.5, 0.5], [50, 50]]


def test_fields_and_nodata_come_from_the_source(kernos, survey):
    line = "interpolate survey.h5 --targets survey.h5:/targets --radius 2"
    result = kernos.result(line, "--fields lead,zinc")
    np.testing.assert_allclose(result["values"], [[10, -9], [1.2, -9]])
    assert result["count"][...].tolist() == [[1, 0], [2, 0]]
    assert result["values"].attrs["names"] == "lead,Zinc"
    assert kernos.result(line, "--method knn --k 3")["index"][0].tolist() == [0, 1, -1]
    assert kernos.report(line, "-o o.h5")["sources_dropped"] == 1


def test_a_resolution_gives_a_north_up_grid(kernos, survey):
    result = kernos.result("interpolate survey.h5 --resolution 1 --method majority --k 1")
    assert result["classes"][...].tolist() == [[7, 8, 8], [7, 7, 8]]
    assert result.attrs["origin"].tolist() == [0.5, 2.5]
    assert result.attrs["step"].tolist() == [1, -1]
    kernos("interpolate survey.h5 --origin -1,3 --step 1,-1 --size 5,3 -o map.png")
    assert Path("map.png").read_bytes()[16:24] == bytes([0, 0, 0, 5, 0, 0, 0, 3])


@pytest.mark.parametrize(
    ("status", "text", "options"),
    [
        (2, "expected one kind of target", ""),
        (2, "have 2, 0 and 0 entries", "--origin 0,0"),
        (2, "min_count is 20", "--resolution 1 --min-count 20"),
        (2, "the limit is 2^36", "--resolution 1e-9"),
        (1, "its fields are Zinc,lead", "--resolution 1 --fields tin"),
        (1, "survey.h5: has 3 candidates", "--targets survey.h5"),
    ],
)
def test_bad_interpolations_are_refused(kernos, survey, status, text, options):
    kernos.fails(status, text, "interpolate survey.h5 -o o.h5", options)


def test_a_dat_table_brings_its_window_and_labels(kernos):
    write_dat("t.dat", np.array([[0, 0, 99], [99, 9, 0]]), np.array([65, 66]), 1, 2)
    save("q.h5", queries=[[0, 8, 99], [0, np.nan, 0]], narrow=[[1, 2]])
    result = kernos.result("match t.dat q.h5:/queries")
    assert (result["index"][...].tolist(), result["label"][...].tolist()) == ([1, -1], [66, 0])
    assert result["distance"][0] == 1
    assert b"2 patterns of width 3" in kernos("info t.dat").stdout
    kernos.fails(
        1, "q.h5:/narrow: queries is 1 x 2; expected 1 x 3", "match t.dat q.h5:/narrow -o o.h5"
    )
    kernos.fails(2, "the window is [1, 4)", "match t.dat q.h5:/queries -o o.h5 --end 4")
    cut_off("t.dat", 0.9)
    kernos.fails(1, "its header promises 22", "match t.dat q.h5:/queries -o o.h5")


@pytest.fixture
def table(kernos):
    x = np.arange(200.0).reshape(20, 10)
    save("t.h5", x=x, y=np.where(x[:, 0] < 90, 5, -1), halves=np.arange(20) / 2, short=[1, 2])


def test_a_saved_model_predicts(kernos, table):
    kernos("forest fit t.h5:/x --labels t.h5:/y -o m.h5:/forest --no-bootstrap --n-estimators 3")
    result = kernos.result("forest predict m.h5:/forest t.h5")
    assert result["prediction"][...].tolist() == 9 * [5] + 11 * [-1]
    assert result["probability"][0].tolist() == [0, 1]
    assert result["classes"][...].tolist() == [-1, 5]


@pytest.mark.parametrize(
    ("status", "text", "options"),
    [
        (1, "labels has 0.5 in row 1", "--labels t.h5:/halves"),
        (1, "labels is 2; expected 20", "--labels t.h5:/short"),
        (2, "max_features is 11", "--labels t.h5:/y --max-features 11"),
        (2, "--max-features is '1.5'", "--labels t.h5:/y --max-features 1.5"),
        (2, "max_bins is 256", "--labels t.h5:/y --max-bins 256"),
    ],
)
def test_bad_fits_are_refused(kernos, table, status, text, options):
    kernos.fails(status, text, "forest fit t.h5:/x -o m.h5", options)


def test_a_model_of_format_1_still_predicts(kernos):
    save("t.h5", x=[[0, 0], [0, 1], [1, 0], [1, 1], [np.nan, np.nan]])
    result = kernos.result("forest predict", STORED / "forest-1.h5", "t.h5")
    assert result["prediction"][:4].tolist() == [3, 7, 7, 3]


@pytest.mark.parametrize(
    ("text", "damage"),
    [
        ("has format version 2", lambda file: file.attrs.modify("format_version", 2)),
        ("is not a Kernos file", lambda file: file.attrs.pop("format")),
        ("a feature that does not exist", lambda file: file["feature"].write_direct(np.array(9))),
        ("offsets do not fit", lambda file: file["node_begin"].write_direct(np.array(1))),
        ("there is no threshold", lambda file: file.pop("threshold")),
    ],
)
def test_a_damaged_model_is_refused(kernos, text, damage):
    save("t.h5", x=[[0, 0]])
    Path("m.h5").write_bytes((STORED / "forest-1.h5").read_bytes())
    with h5py.File("m.h5", "r+") as file:
        damage(file)
    kernos.fails(1, text, "forest predict m.h5 t.h5 -o o.h5")
