"""Whatever ends a run, an output is whole: the old one or the new."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

import plain_commit
import plain_teletext
from disturbances import disturbed, inject, is_writing, limit, stop_when
from plain_pages import page
from samples import save

FIT = "forest fit in.h5:/points --labels in.h5:/values"
GRID = "interpolate in.h5 --resolution 0.01"
WRITERS = [
    *(f"label in.h5:/image -o out/o.{kind}" for kind in ("h5", "npy", "tif", "nii.gz", "png")),
    "label in.h5:/image -o out/o.nii --table out/o.csv --report out/o.json",
    "label in.h5:/image --slab-bytes 1e6 --stats -o out/data.h5:/found",
    *(f"{GRID} -o out/o.{kind}" for kind in ("h5", "tif", "csv", "png")),
    "match in.h5:/points in.h5:/points -o out/o.h5",
    f"{FIT} --n-estimators 9 -o out/o.h5",
    *(f"forest predict model.h5 in.h5:/points -o out/o.{kind}" for kind in ("h5", "csv")),
    *(f"forest export model.h5 -o out/o.{kind}" for kind in ("onnx", "tl")),
    "forest importance model.h5 -o out/o.csv --report out/o.json",
    "teletext deconvolve tape.vbi -o out/o.t42",
    "teletext squash pages.t42 --min-copies 1 -o out/o.t42",
    "teletext pages pages.t42 -o out/site",
    "teletext archive pages.t42 -o out/archive",
    "teletext pages pages.t42 -p 100 --lines-per-second 800 -o out/o.srt",
    "teletext simulate --frames 4 -o out/o.vbi --sent out/o.t42",
    "teletext train clean.vbi -o out/recorder",
    f"{plain_commit.COMMAND} --max-iter 3 --filtered-tractogram -o out/fit",
    "commit dictionary --tractogram tracks.tck --dwi dwi.nii -o out/o.h5",
]
MADE = {}


def save_pages(numbers):
    Path("pages.t42").write_bytes(b"".join(row for n in numbers for row in page(n, ["Text"])))


def make_inputs(kernos):
    random = np.random.default_rng(0)
    points = random.random((3000, 2))
    save("in.h5", image=random.integers(0, 2, (300, 300)), points=points, values=points[:, 0])
    kernos(FIT, "--n-estimators 9 -o model.h5")
    plain_teletext.make_capture(random, 61).tofile("tape.vbi")
    kernos("teletext simulate --frames 2 -o clean.vbi")
    save_pages([0x100, 0x101, 0x100, 0x200])
    plain_commit.Scan().write()


@pytest.fixture(autouse=True)
def inputs(kernos):
    if not MADE:
        make_inputs(kernos)
        MADE.update(files())
    for path, content in MADE.items():
        path.write_bytes(content)
    Path("out").mkdir()


def make_old(kernos, line):
    """Leaves outputs that no run would write. Returns the size of the largest new one."""
    save("out/data.h5", precious=np.arange(3))
    kernos(line, "--force")
    outputs = [path for path in Path("out").rglob("[!.]*") if path.is_file()]
    sizes = [path.stat().st_size for path in outputs if path.name != "data.h5" or "data." in line]
    for path in outputs:
        path.write_text("old")
    save("out/data.h5", precious=np.arange(3))
    return max(sizes)


def as_ordinary_user(kernos):
    if os.geteuid() == 0:
        kernos.launcher = ["setpriv", "--bounding-set=-dac_override"]


def files(pattern="[!.]*"):
    return {path: path.read_bytes() for path in Path().rglob(pattern) if path.is_file()}


@pytest.mark.parametrize("line", WRITERS)
def test_a_killed_run_leaves_the_old_outputs_and_hinders_no_other(kernos, line):
    for _ in range(50):
        make_old(kernos, line)
        before = files()
        for stale in files(".*.partial"):
            stale.unlink()
        with subprocess.Popen(kernos.line(line, "--force --quiet")) as process:
            caught = stop_when(process, is_writing) and files() == before
            process.kill()
        # The signal to stop can come too late for a renaming.
        if caught and files() == before:
            break
    assert caught and files() == before
    kernos(line, "--force")
    assert not files(".*.lock") and b"old" not in files().values()


@pytest.mark.parametrize("line", WRITERS)
def test_a_full_disk_or_a_read_only_folder_changes_no_output(kernos, line):
    size = make_old(kernos, line)
    # A report's length varies with its times.
    for room in (0, size // 3, size - (30 if "json" in line else 1)):
        kernos.fails(1, "cannot be ", line, "--force --quiet", **limit(resource.RLIMIT_FSIZE, room))
    as_ordinary_user(kernos)
    for folder in Path("out").glob("**"):
        folder.chmod(0o555)
    kernos.fails(1, "Permission denied", line, "--force --quiet")


def test_no_failed_write_leaves_a_hole_in_an_hdf5_file(kernos):
    line = "match in.h5:/points in.h5:/points -o o.h5 --quiet"
    for call in range(1, 20):
        inject(kernos, f"pwrite64:error=ENOSPC:when={call}")
        done = subprocess.run(kernos.line(line), capture_output=True)
        if call == 1 and b"H5F__dest: Assertion" in done.stderr:
            # A debug build of HDF5 2, when the disk fills just after Kernos has tried it.
            assert not Path("o.h5").exists() and not files(".*")
            continue
        if not Path("o.h5").exists():
            assert done.returncode == 1 and b"cannot be written" in done.stderr
            continue
        assert done.returncode == 0
        with h5py.File("o.h5") as file:
            assert (file["index"][...] == np.arange(3000)).all()
        os.remove("o.h5")
    assert done.returncode == 0


def test_a_full_disk_keeps_the_last_checkpoint(kernos):
    line = f"{FIT} --threads 1 --n-estimators 200 --checkpoint-every 0 --checkpoint c.h5 -o o.h5"
    line += " --max-depth 5 --workspace-bytes 1e7"
    done = kernos(line, status=1, **limit(resource.RLIMIT_FSIZE, 250_000))
    assert b"c.h5" in done.stderr and not files(".*")
    assert b"resuming" in kernos(line, "--resume").stderr


@pytest.mark.parametrize(
    ("fault", "status", "new"),
    [("fsync:error=EDQUOT:when=3", 1, False), ("/^rename:signal=TERM:when=2", -15, True)],
)
def test_the_files_of_a_folder_are_all_old_or_all_new(kernos, fault, status, new):
    line = "teletext pages pages.t42 -o out/site --threads 1"
    make_old(kernos, line)
    inject(kernos, fault)
    kernos(line, "--force", status=status)
    assert {text != b"old" for text in files("site/*").values()} == {new}


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "XCPU"])
def test_a_signal_leaves_neither_files_nor_new_folders(kernos, name):
    def allow_signal():
        signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    line = kernos.line("teletext train -o out/a/b")
    with subprocess.Popen(line, stdin=subprocess.PIPE, preexec_fn=allow_signal) as process:
        process.stdin.write(bytes(1 << 20))  # returns once the command has begun to read
        process.send_signal(signal.Signals[f"SIG{name}"])
        process.wait()
    assert process.returncode < 0 and not list(Path("out").iterdir())


def test_every_page_number_can_be_written_with_few_descriptors(kernos):
    save_pages(number for number in range(0x100, 0x900) if number % 256 != 255)
    kernos("teletext pages pages.t42 -o out", **limit(resource.RLIMIT_NOFILE, 200))
    assert len(list(Path("out").iterdir())) == 8 * 255 + 4  # with the index, style and search


@pytest.mark.parametrize(
    "line",
    [
        "label in.h5:/image -o ./out/../in.h5",
        "label in.h5:/image -o soft.h5",
        "label soft.h5:/image -o hard.h5",
        "label in.h5:/image -o here/in.h5:/image/",
        "label in.h5:/image -o o.h5 --report hard.h5",
        "label in.h5:/image -o o.h5 --config a.toml --report a.toml",
        "label in.h5:/alias -o in.h5:/image",
        "label in.h5:/image -o in.h5:/top/image",
        "label master.h5:/far/image -o in.h5",
        "label virtual.h5 -o in.h5",
        "label virtual.h5:/image -o in.h5:/image",
        "label raw.h5 -o o.h5 --report values.json",
        "interpolate master.h5:/survey --resolution 0.1 -o in.h5",
        f"{FIT} -o o.h5 --checkpoint soft.h5",
        "teletext simulate --packets pages.t42 -o o.vbi --sent pages.t42",
        "teletext squash -o pages.t42",
        "teletext pages pages.t42 -o out",
        f"{plain_commit.COMMAND} --filtered-tractogram -o out",
    ],
)
def test_an_input_is_not_replaced_under_any_name(kernos, line):
    with h5py.File("in.h5", "a") as file:
        file.update(alias=h5py.SoftLink("image"), top=h5py.SoftLink("/"))
        layout = h5py.VirtualLayout(file["image"].shape, file["image"].dtype)
        layout[...] = h5py.VirtualSource("master.h5", "far/alias", layout.shape)
    survey = {f"survey/{name}": h5py.ExternalLink("in.h5", name) for name in ("points", "values")}
    save("master.h5", far=h5py.ExternalLink("in.h5", "/"), loop=h5py.SoftLink("loop"), **survey)
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("image", layout)
    with h5py.File("raw.h5", "w") as file:
        file.create_dataset("image", data=np.eye(4, dtype="u1"), external="values.json")
    Path("a.toml").touch()
    os.link("in.h5", "hard.h5")
    links = {"soft.h5": "in.h5", "here": ".", "out/101.html": "../pages.t42"}
    for name, target in (links | {"out/filtered.tck": "../tracks.tck"}).items():
        os.symlink(target, name)
    with open("pages.t42") as packets:
        stdin = packets if "squash" in line else None
        kernos.fails(1, "is an input", line, "--force --quiet", stdin=stdin)


def test_no_group_is_written_through_a_link_into_another_file(kernos):
    save("master.h5", far=h5py.ExternalLink("model.h5", "/"))
    kernos.fails(1, "lies in another file", "label in.h5:/image -o master.h5:/far/found")


def test_an_output_keeps_its_link_and_its_permissions(kernos):
    os.symlink("out/far", "o.tif")
    kernos.fails(1, "two outputs", "label in.h5:/image -o o.tif --report out/far")
    kernos("label in.h5:/image -o o.tif")
    os.chmod("out/far", 0o600)
    kernos("label in.h5:/image -o o.tif --force")
    assert Path("o.tif").is_symlink() and Path("out/far").stat().st_mode & 0o777 == 0o600
    os.chmod("out/far", 0o444)
    as_ordinary_user(kernos)
    kernos.fails(1, "is write-protected", "label in.h5:/image -o o.tif --force")


def test_a_file_that_another_program_changes_meanwhile_is_left(kernos):
    save("o.h5", early=1)
    line = "interpolate in.h5 --resolution 0.0005 -o o.h5:/map"
    assert "changed by another program" in disturbed(kernos, line, lambda: save("o.h5", late=1))[1]
    assert list(h5py.File("o.h5")) == ["late"]


def test_a_second_run_cannot_take_the_same_checkpoint(kernos):
    line = f"{FIT} --checkpoint c.h5 --max-depth 1 --quiet"
    with subprocess.Popen(kernos.line(line, "--n-estimators 200000 -o a.h5")) as first:
        try:
            assert stop_when(first, lambda: len(list(Path().glob(".*.partial"))) == 2)
            kernos.fails(1, "c.h5: is being written by another run", line, "-o b.h5")
        finally:
            first.kill()


@pytest.mark.parametrize("end", ["> /dev/full", ">&-"])
@pytest.mark.parametrize(
    "line",
    [
        "teletext deconvolve tape.vbi",
        "teletext squash pages.t42 --min-copies 1",
        "teletext pages pages.t42",
        "teletext simulate --frames 1 --sent sent.t42",
        "info in.h5",
    ],
)
def test_a_failing_standard_output_fails_the_run(kernos, line, end):
    kernos.launcher = ["sh", "-c", f'exec "$@" {end}', "sh"]
    kernos.fails(1, "cannot be written", line, "--report report.json --quiet")


def test_closed_streams_put_no_message_into_a_file(kernos):
    Path("cut.vbi").write_bytes(Path("tape.vbi").read_bytes()[:-9])
    assert b"warning" in kernos("teletext deconvolve cut.vbi -o a.t42").stderr
    kernos.launcher = ["sh", "-c", 'exec "$@" >&- 2>&-', "sh"]
    kernos("teletext deconvolve cut.vbi -o b.t42")
    assert Path("a.t42").read_bytes() == Path("b.t42").read_bytes()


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
