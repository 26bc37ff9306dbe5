"""The command against the recorded outputs of each field's own tools."""

from pathlib import Path

import h5py
import numpy as np
import pytest


@pytest.mark.parametrize(("name", "queries"), [("ties", "signal"), ("offset", "queries")])
def test_matches_are_exact(kernos, data, name, queries):
    file = data / "teletext/nearest.h5"
    case = h5py.File(file)[name]
    options = [f"--{k}={v}" for k, v in case.attrs.items() if k != "tool"]
    arrays = [Path(f"{file}:/{name}/{dataset}") for dataset in ("patterns", queries)]
    result = kernos.result("match", *arrays, *options)
    np.testing.assert_array_equal(result["index"], case["index"])
    np.testing.assert_allclose(result["distance"], case["distance"], rtol=1e-14)


@pytest.mark.parametrize(
    ("capture", "options", "expected"),
    [
        ("real/ceefax.vbi", "", "upstream"),
        ("real/ceefax.vbi", "-M slice", "slice"),
        ("real/ceefax.vbi", "--eight-bit", "eightbit"),
        ("synthetic/bt8x8.vbi", "", "upstream"),
        ("synthetic/bt8x8_poor.vbi", "", "upstream"),
        ("synthetic/cx88.vbi", "-c cx88", "upstream"),
        ("synthetic/cx88.vbi", "-c cx88 -M slice", "slice"),
        ("synthetic/saa7131.vbi", "-c saa7131", "upstream"),
        ("synthetic/tbc-vbi.tbc", "-c tbc-vbi", "upstream"),
        ("synthetic/tbc.tbc", "-c tbc", "upstream"),
    ],
)
def test_packets_are_those_of_vhs_teletext(kernos, data, capture, options, expected):
    capture, tables = data / "teletext" / capture, data / "teletext/tables/vhs"
    packets = kernos(
        "teletext deconvolve -k --compatible --tables", tables, capture, options
    ).stdout
    recorded = capture.with_suffix(f".{expected}.t42").read_bytes()
    assert (packets[: len(recorded)] if expected == "eightbit" else packets) == recorded


@pytest.mark.parametrize(
    "name", ["digits/default", "digits/entropy", "letter/default", "covtype_15k/default"]
)
def test_forests_are_as_accurate_as_scikit_learns(kernos, data, name):
    stem, setting = name.split("/")
    file = data / "forest" / f"{stem}.h5"
    table = h5py.File(file)
    recorded = table[setting].attrs
    train = (Path(f"{file}:/X_train"), "--labels", Path(f"{file}:/y_train"))
    scores = []
    for seed in range(5):
        options = f"--seed {seed} --criterion {recorded['criterion']}"
        nodes = kernos.report("forest fit -o model.h5", *train, options)["nodes"]
        assert nodes / 100 == pytest.approx(recorded["nodes_per_tree"], rel=0.05)
        result = kernos.result("forest predict model.h5", Path(f"{file}:/X_test"))
        scores.append(np.mean(result["prediction"][...] == table["y_test"][...]))
    assert np.mean(scores) >= recorded["test_mean"] - recorded["test_tol"]
