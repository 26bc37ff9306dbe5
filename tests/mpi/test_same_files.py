"""The same command line gives the same files on any number of ranks."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

import commit_phantom
import plain_commit
import plain_teletext
from forest_files import write_csv
from geo_samples import write_geotiff, write_las
from samples import save

ALL = (1, 2, 3, 4)
SERIAL_HDF5 = {**os.environ, "KERNOS_PARALLEL_HDF5": "0"}


def volume(shape):
    random = np.random.default_rng(0)
    pixels = random.integers(1, 3, shape, "u1") * (random.random(shape) < 0.3)
    save("v.h5", image=pixels, heat=random.normal(size=shape).astype("f4"))
    return "label v.h5:/image --connectivity " + ("8" if len(shape) == 2 else "6")


@pytest.mark.parametrize("shape", [(3, 20, 70), (40, 90)])
def test_labels_and_statistics(same_files, shape):
    periodic = ",".join("1" * len(shape))
    line = f"{volume(shape)} --periodic {periodic} --min-size 2 --moments --intensity v.h5:/heat"
    same_files(line + " -o out/l.h5:/regions --table out/l.csv", ranks=ALL)


@pytest.mark.parametrize(
    "options",
    [
        "-o out/l.h5 --label-type uint16 --keep-largest 7",
        "-o out/l.h5 --stats --periodic 1,0,1 --clear-border --voxel-size 1,2,3",
        "-o out/l.csv --moments --intensity v.h5:/heat",
        "-o out/l.h5 --threshold 9 --stats",
        "-o out/l.csv --periodic 1,1,1 --intensity v.h5:/heat --intensity v.h5:/image "
        "--weight v.h5:/image --columns usual,covariance,intensity_std,intensity_centroid",
        "-o out/l.h5 --otsu above --periodic 0,1,1 --spanning 0,1,0 --max-size 60",
        "-o out/l.h5 --threshold-image v.h5:/heat --min-size 3 --keep-values --stats",
    ],
)
def test_a_volume_streams_in_slabs(same_files, options):
    report = same_files(f"{volume((25, 9, 30))} {options}", "--slab-bytes 6000", ranks=(1, 2))
    assert report["slabs"] >= 8


@pytest.mark.parametrize("shape", [(3, 20, 70), (40, 90)])
def test_every_column_of_found_and_given_regions(same_files, shape):
    options = f" --periodic {','.join('1' * len(shape))} --columns all --intensity v.h5:/heat"
    same_files(volume(shape) + options + " -o out/l.csv", ranks=(4,))
    np.save("ids.npy", np.random.default_rng(1).integers(40, size=shape) ** 9)
    same_files("measure ids.npy -o out/t.h5 --contacts out/c.csv" + options, ranks=(2, 4))
    same_files("measure ids.npy -o out/t.csv --weight v.h5:/image")


def test_a_global_grid_is_periodic_on_ranks_too(same_files):
    mask = (np.random.default_rng(0).random((18, 36)) < 0.4).astype("u1")
    write_geotiff("globe.tif", mask, (-180, 90), 10, epsg=4326)
    for command in "label", "measure":
        same_files(command + " globe.tif --select lat=-60.0:60.0 -o out/{}.csv", ranks=(3,))


@pytest.mark.parametrize("kind", ["i2", "u4", "i8", "f4", "f8"])
def test_values_of_any_type_are_compared_across_a_cut(kernos, kind):
    save("v.h5", image=np.random.default_rng(0).integers(-3, 4, (25, 9, 30)).astype(kind))
    line = "label v.h5 --mode multi --connectivity 6 --tolerance 1"
    whole, slabs = kernos.result(line), kernos.result(line, "--slab-bytes 6000")
    assert np.array_equal(slabs["labels"], whole["labels"])


def test_without_parallel_hdf5_rank_0_writes_for_all(same_files):
    report = same_files(volume((3, 9, 9)) + " --stats -o out/l.h5", ranks=(4,), env=SERIAL_HDF5)
    assert report["parallel_hdf5"] is False


@pytest.mark.parametrize("options", ["--fill-holes -o l.h5", "-o l.npy"])
def test_what_cannot_be_shared_runs_on_rank_0_and_says_so(kernos, on, options):
    line = f"{volume((9, 9))} {options} --force"
    assert on(2)(line, "--report ranks.json").stderr.count(b"rank 0 works alone") == 1
    assert f'"count": {kernos.report(line)["count"]},' in Path("ranks.json").read_text()
    if "--fill-holes" in options:
        kernos.fails(2, "--slab-bytes is given, but", line, "--slab-bytes 9")


def points(dims=2, count=3000):
    random = np.random.default_rng(1)
    places = random.random((count, dims)) ** 3 * 50
    values = np.where(random.random((count, 2)) < 0.1, np.nan, random.normal(size=(count, 2)))
    save("p.h5", points=places, values=values, classes=random.integers(0, 4, count))
    save("t.h5", targets=random.random((500, dims)) * 50)
    return places


@pytest.mark.parametrize(
    ("options", "extra", "ranks"),
    [
        ("--resolution 0.7 --extras distance -o out/m.h5", "", ALL),
        ("--resolution 20 --type float32 -o out/m.h5", "--replicate", (4,)),
        ("--resolution 2 --k 0 --radius 6 --power 2.5 -o out/m.h5", "", (2, 3)),
        ("--targets t.h5 --method majority --k 0 --radius 9 --extras share -o out/m.h5", "", (3,)),
        ("--resolution 1 --strip-bytes 4000 -o out/m.tif", "", (3,)),
        ("--targets t.h5 --method knn --k 3 --radius 2 -o out/m.csv", "", (3,)),
        ("--targets t.h5 --method majority --sphere --extras share -o out/m.h5", "", (2,)),
    ],
)
def test_interpolation(same_files, options, extra, ranks):
    points()
    assert same_files("interpolate p.h5 " + options, extra, ranks)["sources_partitioned"] != extra


def test_interpolation_of_volumes_few_points_lidar_and_rasters(same_files):
    write_las("p.las", [(*place, 2) for place in points(3)])
    same_files("interpolate p.h5 --origin 0,0,0 --step 1,1,20 --size 9,40,2 -o out/m.h5")
    same_files("interpolate p.las --resolution 3 --method knn -o out/m.h5", env=SERIAL_HDF5)
    write_las("q.las", [(1, 2, 3, 6)])
    same_files("interpolate p.las q.las --fields classification --targets p.las -o out/m.csv")
    points(count=2)
    same_files("interpolate p.h5 --resolution 1 -o out/m.h5", ranks=(4,))
    write_geotiff("r.tif", np.arange(900.0).reshape(30, 30) % 7, (0, 30), 1, nodata=3)
    assert not same_files("interpolate r.tif --fill -o out/m.tif")["sources_partitioned"]


@pytest.mark.parametrize(
    "queries", ["m.h5:/few", "m.h5:/signal --stride 3 --k 3 --labels m.h5:/labels"]
)
def test_matching(same_files, queries):
    random = np.random.default_rng(2)
    arrays = {"table": (40, 8), "few": (3, 8), "signal": (500,), "labels": (40,)}
    save("m.h5", **{name: random.integers(0, 9, shape, "u1") for name, shape in arrays.items()})
    same_files(f"match m.h5:/table {queries} -o out/n.h5", ranks=(2, 4))


def test_teletext(same_files):
    lines = np.resize(plain_teletext.make_capture(np.random.default_rng(0), 61), (14000, 2048))
    frames = np.arange(14000 // 32, dtype="<u4")
    # Frames are dropped all along, also where one rank's lines end.
    lines[31::32, -4:] = (frames + frames // 4).view("u1").reshape(-1, 4)
    Path("tape.vbi").write_bytes(lines.tobytes() + b"cut")
    report = same_files("teletext deconvolve tape.vbi -o out/p.t42c", ranks=(2, 3, 4))
    assert report["dropped_frames"] == frames[-1] // 4
    same_files("teletext deconvolve tape.vbi -M slice --start 9 --step 2 -P -o out/p.t42")


def test_forests(kernos, on, same_files):
    random = np.random.default_rng(3)
    x = random.random((300, 3))
    save("t.h5", x=x, y=(3 * x[:, 0]).astype(int))
    fit = "forest fit t.h5:/x --labels t.h5:/y --n-estimators"
    assert sum(same_files(fit + " 30 --oob -o out/f.h5", ranks=ALL)["trees_of_rank"]) == 30
    same_files(fit + " 2 --splitter exact -o out/f.h5", ranks=(4,))
    write_csv("s.csv", [[*"abuv"], *([f"s{i % 9}", *row] for i, row in enumerate(x))])
    sets = "forest fit s.csv --target u,v --min-samples-leaf 2 -o out/f.h5"
    assert same_files(sets, ranks=ALL)["nodes"] == kernos.report(sets, "--force")["nodes"]
    same_files(sets, env=SERIAL_HDF5)
    no_one_sided = {**os.environ, "OMPI_MCA_osc": "^sm,rdma,pt2pt,ucx"}
    same_files(fit + " 30 -o out/f.h5", env=no_one_sided)

    kernos(fit, "9 -o f.h5")
    write_csv("t.csv", random.random((60000, 3)))
    save("band.h5", x=x[:, :1], y=(3 * x[:, 0]).astype(int))
    kernos("forest fit band.h5:/x --labels band.h5:/y --n-estimators 9 -o g.h5")
    write_geotiff("r.tif", random.random((200, 9)), (0, 200), 1)
    for inputs, output in [
        ("f.h5 t.h5:/x --extras leaves", "h5"),
        ("f.h5 t.csv --extras leaves", "csv"),
        ("g.h5 r.tif", "tif"),
        ("g.h5 r.tif --extras leaves", "h5"),
    ]:
        same_files(f"forest predict {inputs} --portion-bytes 3000 -o out/p.{output}")


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("--signal-estimated", (2, 3, 4)),
        ("--penalty lasso --lambda 0.05 --debias --fit-whole-mask", (3,)),
        ("--penalty sparse-group-lasso --groups groups.txt --lambda 0.02 --lambda-iso 0.1", (3,)),
    ],
)
def test_fistas_weights_agree_to_1e_10(kernos, on, options, ranks):
    plain_commit.Scan().write()
    np.savetxt("groups.txt", np.arange(len(plain_commit.read_tck("tracks.tck"))) % 5 + 1, "%d")
    line = f"{plain_commit.COMMAND} {options}"
    alone = kernos.report(line, "-o alone")
    expected = np.loadtxt("alone/streamline_weights.txt")
    for count in ranks:
        report = on(count).report(line, "-o shared")
        for key in ("iterations", "segments", "pairs", "voxels", "ec_entries", "streamlines_kept"):
            assert report[key] == alone[key]
        found = np.loadtxt("shared/streamline_weights.txt")
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10 * expected.max())
        for name in Path("alone").glob("*.nii.gz"):
            maps = [plain_commit.read_nifti(f"{run}/{name.name}")[0] for run in ("alone", "shared")]
            np.testing.assert_allclose(*maps, rtol=0, atol=1e-6 * maps[0].max())


@pytest.mark.parametrize(("zeppelin", "rician"), [(0.3, False), (0, True)])
def test_ranks_choose_the_same_lambda_and_connectome(kernos, on, zeppelin, rician):
    phantom = commit_phantom.Phantom(noise=0.02, zeppelin=zeppelin, rician=rician)
    phantom.dwi[phantom.voxel()] = 0
    phantom.streamlines.insert(30, phantom.streamlines[0][:6])
    phantom.write()
    line = commit_phantom.FIT.replace("none", "0.51e-3 --peaks peaks.nii")
    line += " --parcellation regions.nii"
    alone = kernos.report(line, "-o alone")
    assert (alone["noise_sigma"] > 0) == rician and ("pruned_ec" in alone) == (zeppelin == 0)
    expected = commit_phantom.matrix_in("alone/connectome.csv")
    for count in 2, 3:
        report = on(count).report(line, "-o shared")
        for key in ("lambda_chosen", "bad_voxels", "streamlines_unassigned", "groups_alive"):
            assert report[key] == alone[key]
        assert all(report.get(key) == alone.get(key) for key in ("noise_sigma", "pruned_ec"))
        assert (
            Path("shared/assignments.txt").read_text() == Path("alone/assignments.txt").read_text()
        )
        found = commit_phantom.matrix_in("shared/connectome.csv")
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * expected.max())
        weights = [np.loadtxt(f"{run}/streamline_weights.txt") for run in ("shared", "alone")]
        np.testing.assert_allclose(*weights, rtol=0, atol=1e-2 * weights[1].max())


@pytest.mark.parametrize("tracks", ["tracks.tck", "tracks.trk"])
def test_a_dictionary_is_made_and_read_in_parts(kernos, on, same_files, tracks):
    plain_commit.Scan().write()
    streamlines = [np.linspace(1, 4 + i, 30).reshape(10, 3) for i in range(3)]
    size, affine = plain_commit.SIZE, plain_commit.AFFINE
    plain_commit.write_trk("tracks.trk", streamlines, size, (2, 2, 2), affine, "ALS")
    same_files(
        f"commit dictionary --tractogram {tracks} --dwi dwi.nii --no-check-overlap -o out/d.h5",
        ranks=(2, 4),
    )
    fit = "commit fit --dwi dwi.nii --scheme dwi.scheme --d-perp none --dictionary out/d.h5"
    line = fit + " --no-skip-bad-voxels --tol-grad 1e-9 -o fit"
    assert on(3).report(line)["objective"] == pytest.approx(kernos.report(line)["objective"], 1e-9)


def test_a_group_is_added_to_a_file_with_other_data(on):
    on(3)(volume((9, 9)), "-o v.h5:/found")
    with h5py.File("v.h5") as file:
        np.testing.assert_array_equal(file["found/labels"][...] > 0, file["image"][...] > 0)


def test_the_log_names_each_rank_once(on):
    log = on(3)(volume((9, 9)), "-o l.h5 --threads 300").stderr.decode()
    for rank in range(3):
        assert log.count(f"kernos: rank {rank} on {os.uname().nodename}: ") == 1
    assert log.count("components in") == 1 and " share " in log
    assert on(2)("label --help").stdout.count(b"Example:") == 1


@pytest.mark.parametrize("binding", [{}, {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}])
@pytest.mark.parametrize("cores", [1, 2])
def test_ranks_divide_the_cores_of_their_allocation(on, monkeypatch, cores, binding):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    runner = on(2)
    runner.launcher += ["taskset", "-c", ",".join(map(str, allowed))]
    log = runner(volume((9, 9)), "-o l.h5", env=os.environ | binding).stderr.decode()
    if "cuda" not in log and "hip" not in log:
        assert log.count(", 1 thread\n") == 2
    assert ("2 threads share the one core" in log) == (len(allowed) == 1)
