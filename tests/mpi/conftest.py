import copy
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

# These depend on the ranks, or on the clock.
UNSHARED = {"seconds", "ranks", "threads", "peak_bytes", "lines_per_second", "seconds_an_iteration"}


@pytest.fixture
def on(kernos, request):
    """on(3) is the command on three ranks."""
    launcher = request.config.getoption("--mpiexec")
    if not launcher:
        pytest.skip("no --mpiexec was given")

    def on_ranks(ranks):
        runner = copy.copy(kernos)
        runner.launcher = [launcher, "-n", str(ranks)]
        return runner

    return on_ranks


def content(path):
    if path.suffix != ".h5":
        return path.read_bytes()
    found = {}

    def add(name, item):
        found[name] = {key: np.asarray(value).tolist() for key, value in item.attrs.items()}
        found[name] = repr(found[name])
        if isinstance(item, h5py.Dataset):
            values = item[...]
            stored = values.tolist() if values.dtype == object else values.tobytes()
            found[name] = (found[name], values.dtype, values.shape, stored)

    with h5py.File(path) as file:
        add("/", file)
        file.visititems(add)
    return found


@pytest.fixture
def same_files(kernos, on):
    """Runs a line that writes into out/, alone and on ranks. Returns the last report."""

    def outputs(runner, *words, **options):
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        messages = runner(*words, "--report report.json --force", **options).stderr
        assert b"works alone" not in messages
        files = {path: content(path) for path in Path("out").iterdir()}
        return files, json.loads(Path("report.json").read_text())

    def compare(line, extra="", ranks=(3,), **options):
        expected, alone = outputs(kernos, line)
        assert expected
        for count in ranks:
            found, report = outputs(on(count), line, extra, **options)
            assert found == expected and report["ranks"] == count
            for key in alone.keys() - UNSHARED - {"options"}:
                assert report[key] == pytest.approx(alone[key], rel=1e-12), key
        return report

    return compare
