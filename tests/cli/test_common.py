"""What every command shares, mostly tried on `label`."""

import resource
from pathlib import Path

import h5py
import numpy as np
import pytest

from samples import cut_off, save

ROOT = Path(__file__).parents[2]
IMAGE = np.array([[1, 0, 2], [0, 1, 2]], np.uint8)
COMMANDS = "label|interpolate|match|teletext|teletext deconvolve|forest fit|forest predict"
COMMANDS += "|forest importance|forest export"
COMMANDS += "|teletext archive|teletext squash|teletext pages|teletext train|teletext simulate"


@pytest.fixture(autouse=True)
def image(kernos):
    save("in.h5", image=IMAGE, axis=np.arange(3), note="text")


def test_the_only_candidate_is_taken_and_the_result_describes_itself(kernos):
    result = kernos.result("label in.h5")
    assert result["labels"][...].tolist() == [[1, 0, 2], [0, 1, 2]]
    assert result["labels"].attrs["count"] == 2
    expected = {"connectivity": 8, "mode": "multi", "background": 0, "format_version": 2}
    assert {key: result.attrs[key] for key in expected} == expected
    assert result.attrs["kernos_version"] in kernos("info").stdout.decode()


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "i8", "f2", ">f4", "f8"])
def test_arrays_of_any_type_and_storage_are_read(kernos, dtype):
    with h5py.File(name := Path("a b: é.h5"), "w") as file:
        file.create_dataset("scan/raw", data=(IMAGE > 0).astype(dtype), compression="gzip")
    for named in (name, Path(f"{name}:/scan"), Path(f"{name}:scan/raw")):
        assert kernos.result("label", named, "--connectivity 4")["labels"].attrs["count"] == 2


def test_a_group_is_added_beside_other_data(kernos):
    kernos("label in.h5:/image -o in.h5:/runs/one")
    kernos.fails(1, "already has /runs/one", "label in.h5:/image -o in.h5:/runs/one")
    kernos("label in.h5:/image -o in.h5:/runs/one --connectivity 4 --force")
    kernos.fails(1, "is an input", "label in.h5:/image -o in.h5:/image --force")
    kernos.fails(1, "is an input", "label in.h5:/runs/one/labels -o in.h5:/runs/one --force")
    with h5py.File("in.h5") as file:
        assert (file["image"][...] == IMAGE).all()
        assert file["runs/one/labels"].attrs["count"] == 3


def test_outputs_are_checked_before_the_inputs_are_read(kernos):
    Path("old.h5").write_text("precious")
    Path("link.h5").symlink_to("in.h5")
    kernos.fails(1, "old.h5: already exists", "label absent.h5 -o old.h5")
    kernos.fails(1, "old.h5: already exists", "label absent.h5 -o new.h5 --report old.h5")
    kernos.fails(1, "no/new.h5: cannot be written", "label absent.h5 -o no/new.h5")
    kernos.fails(1, "is an input", "label in.h5 -o link.h5 --force")
    kernos.fails(1, "two outputs", "label in.h5 -o new.h5 --report new.h5")
    kernos.fails(1, "absent.h5: cannot be read", "label absent.h5 -o old.h5 --force")


@pytest.mark.parametrize("output", ["old.h5", "old.png"])
def test_a_failed_write_keeps_the_old_output(kernos, output):
    save("in.h5", image=np.random.default_rng(0).integers(0, 9, (300, 300)))
    Path(output).write_text("precious")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    kernos.fails(1, "cannot be written", "label in.h5 --force -o", output, preexec_fn=limit)


@pytest.mark.parametrize(
    ("status", "text", "line"),
    [
        (
            1,
            "there is no /x; its datasets are: /axis (3), /image (2 x 3)",
            "label in.h5:/x -o o.h5",
        ),
        (1, "in.h5:/axis: is 3; expected an image with 2 or 3", "label in.h5:/axis -o o.h5"),
        (1, "in.h5:/note: holds text", "label in.h5:/note -o o.h5"),
        (1, ".: is a folder", "label . -o o.h5"),
        (2, "connectivity is 6; expected 4 or 8", "label in.h5 -o o.h5 --connectivity 6"),
        (2, "is '4.5'; expected a whole number\n", "label in.h5 -o o.h5 --connectivity 4.5"),
        (2, "--mode is 'grey'; expected multi|binary", "label in.h5 -o o.h5 --mode grey"),
        (2, "--threads is 0", "label in.h5 -o o.h5 --threads 0"),
        (2, "--backend is hip; this Kernos was built for", "label in.h5 -o o.h5 --backend hip"),
        (2, "ends in .h5 or .npy", "label in.h5 -o o.xlsx"),
        (2, "--output is required", "label in.h5"),
        (2, "--colour", "label in.h5 -o o.h5 --colour"),
        (2, "--resume needs --checkpoint", "forest fit in.h5 --labels in.h5 -o o.h5 --resume"),
    ],
)
def test_bad_input_gets_one_line(kernos, status, text, line):
    kernos.fails(status, text, line)


def test_unclear_and_damaged_files_are_refused(kernos):
    save("two.h5", a=IMAGE, b=IMAGE)
    kernos.fails(1, "/a (2 x 3), /b (2 x 3)", "label two.h5 -o o.h5")
    cut_off("in.h5")
    kernos.fails(1, "in.h5: cannot be read as HDF5: truncated", "label in.h5 -o o.h5")
    with h5py.File("vast.h5", "w") as file:
        file.create_dataset("image", (10**9, 10**9), "u1", chunks=(8, 8))
    kernos.fails(1, "the limit is 2^53", "label vast.h5 -o o.h5")


def test_flags_win_over_tables_and_tables_over_the_top(kernos):
    text = "background = 2\nconnectivity = 8\n[forest.fit]\nseed = 1\n[Label]\nConnectivity = 4\n"
    Path("a.toml").write_text(f'\ufeff# note\r\n{text}mode = "multi"\nimage = "in.h5"\n')
    options = kernos.report("label -o o.h5 --config a.toml --mode binary")["options"]
    assert [options[key] for key in ("background", "connectivity", "mode")] == [2, 4, "binary"]


@pytest.mark.parametrize(
    ("status", "text", "config"),
    [
        (2, "conectivity is not an option", "conectivity = 4"),
        (2, "lable.mode names no command", "[lable]\nmode = 'binary'"),
        (2, "a.toml: connectivity is 'four'", "connectivity = 'four'"),
        (1, "a.toml: line 2 is not TOML", "\nmode = binary"),
    ],
)
def test_a_bad_configuration_is_refused(kernos, status, text, config):
    Path("a.toml").write_text(config)
    kernos.fails(status, text, "label in.h5 -o o.h5 --config a.toml")


def test_the_report_has_counts_times_and_memory(kernos):
    report = kernos.report("label in.h5 -o o.h5 --backend openmp --threads 3")
    assert [report[key] for key in ("backend", "threads", "ranks", "count")] == ["openmp", 3, 1, 2]
    seconds = report["seconds"]
    assert min(seconds.values()) > 0
    assert seconds["read"] + seconds["compute"] + seconds["write"] <= seconds["total"]
    assert report["peak_bytes"] > 10**6


def test_a_summary_ends_the_run_unless_it_is_quiet(kernos):
    assert b"2 components" in kernos("label in.h5 -o a.h5").stderr
    assert kernos("label in.h5 -o b.h5 --quiet").stderr == b""


def test_kokkos_flags_pass_through(kernos):
    assert b"--kokkos-tools" in kernos("label in.h5 -o a.h5 --kokkos-help").stdout


@pytest.mark.parametrize("command", f"{COMMANDS}|commit fit|commit dictionary|info|demo".split("|"))
def test_help_ends_with_an_example(kernos, command):
    kernos.backend = None
    last = kernos(command, "--help").stdout.decode().strip().splitlines()[-1]
    assert last.strip().startswith(f"kernos {command}")


def test_the_demo_checks_five_results_and_info_describes_its_files(kernos):
    kernos("commit --help")  # which skips the test if the job was not built
    assert kernos("demo out").stdout.decode().count("ok  ") == 5
    pictures = sorted(Path("out").glob("*.png"))
    assert [picture.read_bytes()[:4] for picture in pictures] == 5 * [b"\x89PNG"]
    kernos.fails(1, "is not empty", "demo out")
    for name, text in {
        "label.h5": "/labels: 576 x 576, uint32",
        "model.h5": "format = kernos forest",
        "dwi.nii": "24 x 24 x 1 voxels",
        "tracks.tck": "18 streamlines",
        "dwi.scheme": "33 volumes",
    }.items():
        assert text in kernos(f"info out/{name}").stdout.decode()


def test_the_sample_configuration_works(kernos):
    options = kernos.report("label in.h5 -o o.h5 --config", ROOT / "inputs/kernos.toml")["options"]
    assert options["mode"] == "binary"


def test_a_result_of_format_2_still_opens(kernos):
    stored = Path(f"{ROOT}/tests/stored/result-2.h5")
    stats = kernos.result("measure --periodic 0,1", stored)["stats"]
    assert stats["centroid"][...].tolist() == [[0.6, 3.8]]
    assert stats["bbox_max"][...].tolist() == h5py.File(stored)["stats/bbox_max"][...].tolist()


def test_a_result_of_format_1_still_opens(kernos):
    stored = Path(f"{ROOT}/tests/stored/result-1.h5")
    assert "format_version = 1" in kernos("info", stored).stdout.decode()
    assert kernos.result("label", stored)["labels"][...].tolist() == [
        [0, 0],
        [0, 1],
        [1, 0],
        [1, 1],
    ]


def test_a_summary_counts_one_thing_in_the_singular(kernos):
    save("one.h5", image=np.ones((2, 3), np.uint8))
    assert b"1 component in 2 x 3 pixels" in kernos("label one.h5 -o o.h5").stderr


def test_complex_numbers_are_named(kernos):
    save("waves.h5", image=1j * IMAGE)
    kernos.fails(1, "holds complex numbers", "match waves.h5:/image waves.h5:/image -o o.h5")
