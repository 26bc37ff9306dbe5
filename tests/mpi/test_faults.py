"""An error on any one rank ends them all, with one message and no output."""

import os
import resource
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

import plain_commit
from samples import cut_off, save


def fails(line, text, status=1):
    before = set(Path().rglob("*"))
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    messages = [line for line in done.stderr.splitlines() if line.startswith("kernos: error")]
    assert done.returncode == status and len(messages) == 1 and text in messages[0], done.stderr
    assert set(Path().rglob("*")) == before


def limited(runner, limit, *words):
    """The last of three ranks runs under a shell's ulimit."""
    command = runner(2).line(*words)
    return [*command, ":", "-n", "1", "sh", "-c", f'ulimit {limit}; exec "$@"', "sh", *command[3:]]


def test_a_damaged_part_of_a_file(on):
    with h5py.File("v.h5", "w") as file:
        image = file.create_dataset("v", data=np.eye(90), chunks=(10, 90), compression="gzip")
        place = image.id.get_chunk_info(8).byte_offset
    with open("v.h5", "r+b") as file:
        file.seek(place)
        file.write(bytes(20))
    fails(on(3).line("label v.h5 -o l.h5"), "(on rank 2)")

    plain_commit.Scan().write()
    cut_off("tracks.tck")
    fails(on(3).line(plain_commit.COMMAND, "-o fit"), "is cut off")


def test_bad_data_that_shows_while_the_output_is_open(kernos, on):
    save("t.h5", x=np.eye(2), y=[0, 1])
    kernos("forest fit t.h5:/x --labels t.h5:/y -o f.h5")
    Path("t.csv").write_text("0.123456789,0.123456789\n" * 100000 + "0,oops\n")
    for output in ("p.h5", "p.csv"):
        fails(on(3).line("forest predict f.h5 t.csv -o", output), "line 100001")


def test_bad_usage_and_an_output_that_exists(on):
    save("v.h5", v=np.eye(4))
    fails(on(3).line("label v.h5 --connectivity 5 -o l.h5"), "connectivity", 2)
    fails(on(3).line("label v.h5 --colour -o l.h5"), "--colour", 2)
    Path("l.h5").write_text("mine")
    fails(on(3).line("label v.h5 -o l.h5"), "already exists")


def test_ranks_with_different_options(on):
    save("v.h5", v=np.eye(4))
    first, second = (on(1).line("label v.h5 -o l.h5", more) for more in ("", "--stats"))
    fails([*first, ":", *second[1:]], "different commands or options", 2)


def test_one_rank_without_memory(kernos, on):
    kernos.skip_unless_memory_can_be_capped()
    with h5py.File("v.h5", "w") as file:
        file.create_dataset("v", (3, 20000, 20000), "u1", chunks=True)
    fails(limited(on, "-d 350000", "label v.h5 --slab-bytes 1e12 -o l.h5"), "(on rank 2)")


@pytest.mark.parametrize("full_for", ["the first rank", "the last"])
def test_a_full_disk(on, full_for):
    save("v.h5", v=np.ones((3000, 3000), "u1"))
    words = "label v.h5 -o l.h5"
    if full_for == "the last":
        return fails(limited(on, "-f 40000", words), "cannot be written")
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000, hard))
    try:
        fails(on(3).line(words), "cannot be written")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


def test_processes_that_mpi_does_not_join_are_refused(kernos):
    tasks = {**os.environ, "SLURM_STEP_NUM_TASKS": "4"}
    kernos.fails(2, "this is one of 4 processes", "info", env=tasks)
    assert b"MPI: " in kernos("info", env={**tasks, "KERNOS_MPI": "0"}).stdout
