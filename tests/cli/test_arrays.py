"""The commands of match and forest. The unit tests check their algorithms."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from samples import cut_off, save, write_dat

STORED = Path(__file__).parents[1] / "stored"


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
