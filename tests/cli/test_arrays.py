"""The command of match. The unit tests check its algorithm."""

import numpy as np

from samples import cut_off, save, write_dat


def test_the_best_k_have_a_column_each(kernos):
    save("m.h5", table=[[1, 0], [0, 2], [3, 3]], queries=[[0, 1], [0, 0]], labels=[7, 8, 9])
    line = "match m.h5:/table m.h5:/queries --labels m.h5:/labels --measure cosine"
    result = kernos.result(line, "--k 2")
    assert result["index"][...].tolist() == [[1, 2], [-1, -1]]
    assert result["label"][...].tolist() == [[8, 9], [0, 0]]
    np.testing.assert_allclose(result["distance"][0], [1, 0.5**0.5])
    kernos.fails(2, "expected at most 3, the number of patterns", line, "--k 4 -o o.h5")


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
