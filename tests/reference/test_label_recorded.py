"""`kernos label` against the recorded outputs of SciPy, scikit-image, cc3d and clccl."""

import csv
import re
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

from samples import attributes, joined


def crc32(labels):
    return zlib.crc32(labels[...].astype("<u4").tobytes())


def rows_of(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def check_run(kernos, file, run):
    given = attributes(run)
    line = ["label", Path(f"{file}:{run.parent.name}/image"), "--periodic"]
    line += [joined(given["periodic"])]
    line += [f"--{key}={given[key]}" for key in ("connectivity", "mode", "background")]
    measures = ["--stats"] * ("area" in run)
    if "intensity_sum" in run:
        measures += ["--intensity", Path(f"{file}:{run.parent.name}/intensity")]
    result = kernos.result(*line, *measures)
    if run.parent["image"].dtype.kind == "f" and np.isnan(run.parent["image"]).any():
        # SciPy makes regions of NaN, which is missing here.
        kept = np.where(np.isnan(run.parent["image"]), 0, run["labels"])
        np.testing.assert_array_equal(result["labels"], np.searchsorted(np.unique(kept), kept))
        return

    assert result["labels"].attrs["count"] == given["count"], run.name
    assert crc32(result["labels"]) == given["crc32"], run.name
    for name, expected in run.items():
        found = result[name if name == "labels" else f"stats/{name}"]
        np.testing.assert_array_equal(found, expected, err_msg=expected.name)
    if "area" in run:
        centroid = run["coord_sum"][...] / run["area"][...][:, None]
        np.testing.assert_allclose(result["stats/centroid"], centroid, rtol=1e-12)
    if "min_size" in given:
        labels = kernos.result(*line, "--min-size", given["min_size"])["labels"]
        assert labels.attrs["count"] == given["filtered_count"], run.name
        assert crc32(labels) == given["filtered_crc32"], run.name


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize("name", ["real2d", "real3d", "synthetic"])
def test_labels_and_statistics_are_exact(kernos, data, name, part):
    file = data / "label" / f"{name}.h5"
    cases = h5py.File(file).values()
    runs = [run for case in cases for run in case.values() if isinstance(run, h5py.Group)]
    assert runs[part::4]
    for run in runs[part::4]:
        check_run(kernos, file, run)


def swept_noise(shape, density, granularity):
    cells = [-(-n // granularity) for n in shape]
    z = np.arange(1, np.prod(cells) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        z = (z ^ z >> np.uint64(shift)) * np.uint64(factor)
    image = (z % np.uint64(100) < density).reshape(cells)
    for axis in range(len(shape)):
        image = image.repeat(granularity, axis)
    return image[tuple(map(slice, shape))]


@pytest.mark.parametrize("part", range(4))
def test_the_sweep_is_exact(kernos, data, part):
    rows = rows_of(data / "label/sweep.csv")[part::4]
    assert rows
    for row in rows:
        shape = [int(n) for n in row["shape"].split("x")]
        image = swept_noise(shape, int(row["density"]), int(row["granularity"]))
        assert image.sum() == int(row["foreground"])
        np.save("in.npy", image)
        kernos("label in.npy -o out.npy --force --mode binary --connectivity", row["connectivity"])
        labels = np.load("out.npy")
        assert (labels.max(), crc32(labels)) == (int(row["count"]), int(row["crc32"])), row


def test_files_as_users_save_them(kernos, data):
    rows = rows_of(data / "label/files/expected.csv")
    assert rows
    for row in rows:
        file = data / "label/files" / row["file"]
        line = ["label", file, "--mode", row["mode"], "--connectivity", row["connectivity"]]
        labels = kernos.result(
            *line, *["--threshold", row["greater_than"]] * bool(row["greater_than"])
        )["labels"]
        assert "x".join(map(str, labels.shape)) == row["shape"], row
        found = np.count_nonzero(labels), labels.attrs["count"], crc32(labels)
        assert found == tuple(int(row[key]) for key in ("foreground", "count", "crc32")), row
        stats = kernos.result("label", file, "--background 0.5 --intensity", file)["stats"]
        assert stats["intensity_sum"][...].sum() == int(row["value_sum"]), row
        assert stats["value"].dtype == row["dtype"].replace("bool", "uint8"), row


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("correct", "the labels are right"),
        ("split", "belong together"),
        ("merged", "labels on several components: 1"),
        ("erased", "wrong background"),
        ("background_labelled", "wrong background"),
        ("gap", "after a gap"),
        ("reordered", "out of order"),
    ],
)
def test_the_validator_names_each_fault(kernos, data, name, text):
    file = data / "label/validator.h5"
    expected = h5py.File(file)[name].attrs
    line = ["label", Path(f"{file}:/image"), "--mode binary --check", Path(f"{file}:/{name}")]
    message = kernos(*line, status=1 - expected["canonical"]).stderr.decode()
    assert text in message
    pairs = re.search(r"both sides: (\d+)", message)
    assert (int(pairs[1]) if pairs else 0) == expected["invalid_pairs"]
    assert (
        bool(re.search("together|several|wrong background", message)) != expected["same_partition"]
    )
