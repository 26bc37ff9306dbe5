"""Whatever ends a run, an output is whole: the old one or the new."""

import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import plain_commit
import plain_teletext
from samples import save

WRITERS = {
    "label in.h5:/image": "o.h5",
    "label in.h5:/image --stats": "in.h5:/found",
    "interpolate in.h5 --resolution 0.002": "o.tif",
    "match in.h5:/points in.h5:/points": "o.h5",
    "forest fit in.h5:/points --labels in.h5:/values --n-estimators 9": "o.h5",
    "forest predict model.h5 in.h5:/points": "o.csv",
    "forest export model.h5": "o.onnx",
    "teletext deconvolve tape.vbi": "o.t42",
    "teletext simulate": "o.vbi",
    plain_commit.COMMAND: "fit",
}


@pytest.fixture(autouse=True)
def inputs(kernos):
    random = np.random.default_rng(0)
    points = random.random((3000, 2))
    save("in.h5", image=random.integers(0, 2, (300, 300)), points=points, values=points[:, 0])
    kernos("forest fit in.h5:/points --labels in.h5:/values --n-estimators 9 -o model.h5")
    plain_teletext.make_capture(random, 61).tofile("tape.vbi")
    plain_commit.Scan().write()


def files(pattern="[!.]*"):
    return {path: path.read_bytes() for path in Path().rglob(pattern) if path.is_file()}


def stop_when(process, condition):
    """Holds the process still between looks. False if it ended first."""
    while True:
        process.send_signal(signal.SIGSTOP)
        if condition():
            return True
        if process.poll() is not None:
            return False
        process.send_signal(signal.SIGCONT)
        time.sleep(0.0002)


@pytest.mark.parametrize("line", WRITERS)
def test_a_killed_run_leaves_the_old_output_and_hinders_no_other(kernos, line):
    words = (line, "--force --quiet -o", WRITERS[line])
    kernos(*words)
    for _ in range(20):
        before = files()
        with subprocess.Popen(kernos.line(*words)) as process:
            caught = stop_when(process, lambda: any(files(".*.partial").values()))
            unchanged = files() == before
            process.kill()
        if caught and unchanged:
            break
    assert caught and files() == before
    kernos(*words)
    assert not files(".*.lock")


def test_a_second_run_cannot_write_the_same_file(kernos):
    os.mkfifo("pipe.vbi")
    line = kernos.line("teletext deconvolve pipe.vbi -o o.t42")
    with subprocess.Popen(line) as first, open("pipe.vbi", "wb") as pipe:
        assert stop_when(first, lambda: files(".*.partial"))
        first.send_signal(signal.SIGCONT)
        kernos.fails(1, "by another run", "teletext deconvolve tape.vbi -o o.t42 --force")
        kernos("teletext deconvolve tape.vbi -o other.t42")
        pipe.write(Path("tape.vbi").read_bytes())
    assert first.returncode == 0 and not files(".*")
    assert Path("o.t42").read_bytes() == Path("other.t42").read_bytes()


def test_runs_that_add_groups_at_once_lose_none(kernos):
    lines = [kernos.line(f"label in.h5:/image --quiet -o all.h5:/run{i}") for i in range(6)]
    runs = [subprocess.Popen(line, stderr=subprocess.PIPE) for line in lines]
    refused = [b"by another run" in run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == refused
    with h5py.File("all.h5") as file:
        assert list(file) == [f"run{i}" for i in range(6) if not refused[i]] != []


def test_a_group_is_not_added_to_a_vast_file(kernos):
    os.truncate("model.h5", 21 * 10**9)
    message = kernos("label in.h5:/image -o model.h5:/found", status=1).stderr
    os.remove("model.h5")
    assert b"has 21 GB" in message and b"Write to a new file" in message


def test_a_closed_pipe_ends_the_run_and_leaves_nothing(kernos):
    before = files("*")
    line = kernos.line("teletext simulate --frames 500 --sent sent.t42")
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
    assert process.returncode != 0 and files("*") == before


def test_a_read_only_folder_is_refused(kernos):
    kernos("label in.h5:/image -o o.h5")
    if os.geteuid() == 0:
        kernos.launcher = ["setpriv", "--bounding-set=-dac_override"]
    Path().chmod(0o555)
    kernos.fails(1, "Permission denied", "label in.h5:/image -o o.h5 --force")
