"""Python and the command read each other's files, and give the same results from the same ones."""

import pickle
import runpy
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import commit_phantom
from kernos import DataError, Error, FileError, OptionError, backends, commit, ensemble, teletext

ROOT = Path(__file__).parents[2]
SCAN = {"dwi": "dwi.nii", "tractogram": "tracks.tck", "scheme": "dwi.scheme", "d_perp": []}
FIT = "commit fit --dwi dwi.nii --tractogram tracks.tck --scheme dwi.scheme --d-perp none -o fit"


@pytest.fixture
def command(kernos):
    if not kernos.program.exists():
        pytest.skip("the command was not built")
    return kernos


@pytest.fixture
def demo(command):
    command("demo .")
    command("commit fit --help")
    return command


@pytest.mark.parametrize("classes", [[3, -7], ["pear", "apple"], [False, True], [1.0, 2.0]])
def test_the_command_predicts_with_a_saved_forest(command, random, classes):
    x = random.random((200, 3))
    y = np.array(classes)[(x[:, 1] > 0.5).astype(int)]
    forest = ensemble.RandomForestClassifier(5).fit(x, y)
    forest.save(Path("model.h5"))
    np.savetxt("new.csv", x, delimiter=",")
    command("forest predict model.h5 new.csv --extras none -o out.csv")
    predicted = Path("out.csv").read_text().split()[1:]
    assert predicted == [
        c if isinstance(c, str) else str(int(c)) for c in forest.predict(x).tolist()
    ]
    loaded = ensemble.load("model.h5")
    assert_array_equal(loaded.predict(x), forest.predict(x))
    assert_array_equal(loaded.predict_proba(x), forest.predict_proba(x))
    forest.export("model.tl")
    command("forest export model.h5 -o other.tl")
    assert Path("model.tl").read_bytes() == Path("other.tl").read_bytes()


def test_a_model_of_the_command_keeps_its_names_and_levels(command, random):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"size": random.random(99), "colour": random.choice([*"rgb"], 99)})
    table.assign(price=table["size"] + (table["colour"] == "g")).to_csv("t.csv", index=False)
    command("forest fit t.csv --target price --min-samples-leaf 0.03 -o model.h5")
    expected = command.result("forest predict model.h5 t.csv --extras spread")
    forest = ensemble.load("model.h5")
    assert_array_equal(forest.predict(table), expected["prediction"])
    assert_array_equal(forest.spread(table), expected["spread"])
    with pytest.raises(ValueError, match="same order"):
        forest.predict(table[["colour", "size"]])
    forest.save("again.h5")
    again = command.result("forest importance again.h5 t.csv --seed 4")
    found = forest.permutation_importance(table, pandas.read_csv("t.csv")["price"], seed=4)
    assert_allclose(found.importances_mean, again["permutation_mean"])


@pytest.mark.parametrize("levels", ["1 2 3", "01 0.5 2", "TRUE FALSE", "x 1 true"])
def test_levels_that_pandas_reads_as_numbers_are_still_found(command, levels):
    pandas = pytest.importorskip("pandas")
    rows = [f"{level},c{i}" for i, level in enumerate(levels.split())] * 9
    Path("t.csv").write_text("\n".join(["a,y", *rows, ",c0"]))
    command("forest fit t.csv --target y --categorical a -o model.h5")
    table = pandas.read_csv("t.csv")
    assert (ensemble.load("model.h5").predict(table[["a"]]) == table["y"])[:-1].all()


def test_a_forest_refuses_what_would_mislead(command):
    x, y = np.arange(20.0)[:, None], np.repeat([1, 2], 10)
    forest = ensemble.RandomForestClassifier(3).fit(x, y)
    with pytest.raises(FileError, match="export it"):
        forest.save("model.onnx")
    with pytest.raises(DataError, match="none of the model's classes"):
        forest.permutation_importance(x, y.astype(str))
    with pytest.raises(DataError, match="weight"):
        forest.fit(x, y[::-1] + 5, sample_weight=-np.ones(20))
    with pytest.raises(NotFittedError):
        forest.predict(x)


def test_the_same_options_grow_the_same_forest(command, random):
    x, y, weight = (
        random.random((300, 5)),
        random.choice(3, 300, p=[0.7, 0.2, 0.1]),
        random.random(300),
    )
    with h5py.File("t.h5", "w") as file:
        file["x"], file["y"], file["w"] = x, y, weight
    options = {"class_weight": "balanced", "max_features": 0.5, "min_samples_split": 0.02}
    flags = [f"--{name.replace('_', '-')} {value}" for name, value in options.items()]
    command("forest fit t.h5:/x --labels t.h5:/y --sample-weight t.h5:/w -o model.h5", *flags)
    forest = ensemble.RandomForestClassifier(random_state=0, **options).fit(x, y, weight)
    assert_array_equal(ensemble.load("model.h5").predict_proba(x), forest.predict_proba(x))
    with pytest.raises(OSError, match=r"t\.h5") as caught:
        ensemble.load("t.h5")
    assert isinstance(caught.value, FileError)


def test_the_example_gives_the_commands_weights(demo, capsys):
    runpy.run_path(str(ROOT / "examples/commit_weights.py"))
    assert "12 of 18 streamlines" in capsys.readouterr().out
    assert_allclose(np.loadtxt("weights.txt"), np.loadtxt("commit/streamline_weights.txt"), 1e-5)


def test_commit_from_nibabels_objects_and_from_arrays(demo):
    nibabel = pytest.importorskip("nibabel")
    expected = commit.fit(**SCAN, signal_estimated=True)
    image, tracks = nibabel.load("dwi.nii"), nibabel.streamlines.load("tracks.tck")
    rows = np.loadtxt("dwi.scheme", skiprows=1)
    assert np.linalg.det(image.affine) > 0
    fsl = {"bvals": rows[:, 3], "bvecs": (rows[:, :3] * [-1, 1, 1]).T}
    arrays = np.ascontiguousarray(image.get_fdata()), list(tracks.streamlines)
    for fit in (
        commit.fit(image, tracks, scheme=rows, d_perp=[]),
        commit.fit(image, tracks.tractogram, **fsl, d_perp=[], backend=backends[0]),
        commit.fit(*arrays, affine=image.affine, scheme=rows, d_perp=[]),
    ):
        assert_allclose(fit.weights, expected.weights, atol=1e-9)
    written = nibabel.load("commit/compartment_IC.nii.gz")
    assert_allclose(expected.maps["compartment_IC"], written.get_fdata(), atol=1e-6)
    assert_array_equal(expected.affine, written.affine)
    assert expected.maps["fit_signal_estimated"].shape == image.shape
    moved = nibabel.Nifti1Image(np.ones(image.shape[:3]), image.affine + np.eye(4, k=3))
    with pytest.raises(DataError, match=r"mask: has .* expected the grid"):
        commit.fit(**SCAN, mask=moved)
    for unplaced in arrays[0], nibabel.Nifti1Image(arrays[0], None):
        with pytest.raises(OptionError, match="affine"):
            commit.fit(unplaced, tracks, scheme=rows)
    with pytest.raises(DataError, match=r"mask has \(2, 3, 4\) voxels"):
        commit.fit(**SCAN, mask=np.ones((2, 3, 4)))
    with pytest.raises(DataError, match="there are 3 gradients"):
        commit.fit(image, tracks, scheme=rows[:3])


def test_one_call_gives_the_commands_connectome(command):
    nibabel = pytest.importorskip("nibabel")
    phantom = commit_phantom.Phantom(noise=0.02, zeppelin=0.3)
    phantom.dwi[phantom.voxel()] = 0
    phantom.write()
    line = commit_phantom.FIT.replace("none", "0.51e-3 --peaks peaks.nii --mask mask.nii")
    report = command.report(line, "--parcellation regions.nii -o fit")
    scan = {"dwi": "dwi.nii", "tractogram": "tracks.tck", "bvals": "bvals", "bvecs": "bvecs"}
    scan["d_perp"] = 0.51e-3
    files = {"mask": "mask.nii", "peaks": "peaks.nii", "parcellation": "regions.nii"}
    turned = {key: nibabel.as_closest_canonical(nibabel.load(name)) for key, name in files.items()}
    turned["peaks"] = nibabel.load("peaks.nii").get_fdata()[..., None, :]  # as DIPY has them
    for images in files, turned:
        fit = commit.fit(**scan, **images, lambda_="auto")
        assert_allclose(
            fit.connectome_mm2, commit_phantom.matrix_in("fit/connectome_mm2.csv"), 1e-5
        )
        assert_allclose(fit.weights_mm2, np.loadtxt("fit/streamline_weights_mm2.txt"), 1e-5)
        assert_array_equal(fit.assignments, np.loadtxt("fit/assignments.txt"))
        assert fit.bad_voxels == 1 and fit.solution.converged and len(fit.solution.trials) > 2
        assert fit.solution.lambda_ == report["lambda_chosen"]
    with pytest.raises(DataError, match="go on with check_gradients=false"):
        commit.fit(**scan, **files, flip_gradients=[0, 1, 0])


def test_a_fit_of_a_magnitude_image_resumes_in_any_of_its_solves(command):
    commit_phantom.Phantom(noise=0.04, rician=True).write()
    scan = {"dwi": "dwi.nii", "tractogram": "tracks.tck", "bvals": "bvals", "bvecs": "bvecs"}
    scan |= {"parcellation": "regions.nii", "d_perp": [], "d_iso": [1.7e-3, 3e-3]}
    states = {}
    whole = commit.fit(**scan, progress=lambda now: states.setdefault(now.solve, now.state()))
    report = command.report(commit_phantom.FIT, "--noise rician -o fit")
    assert whole.solution.noise_sigma == report["noise_sigma"] > 0 and len(states) > 10
    for state in states.values():
        resumed = commit.fit(**scan, resume=state)
        assert_array_equal(resumed.x, whole.x)
        assert resumed.solution.pruned_iso == whole.solution.pruned_iso
    dictionary = commit.Dictionary("dwi.nii")
    dictionary.add("tracks.tck")
    problem = commit.Problem(dictionary, "dwi.nii", bvals="bvals", bvecs="bvecs", d_perp=[])
    with pytest.raises(ValueError, match="only a Problem can correct"):
        problem.matrix.solve(problem.signal, noise="rician")


@pytest.mark.skipif(not shutil.which("mrconvert"), reason="MRtrix3 is not installed")
def test_a_mif_image_brings_its_gradients(command):
    commit_phantom.Phantom().write()
    line = "mrconvert dwi.nii dwi.mif.gz -fslgrad bvecs bvals -quiet"
    subprocess.run(line.split(), check=True)
    commit_phantom.assert_true(commit.fit("dwi.mif.gz", "tracks.tck", d_perp=[]).weights)


def test_a_dictionary_with_part_of_a_file_is_not_used(demo):
    Path("cut.tck").write_bytes(Path("tracks.tck").read_bytes()[:-30])
    dictionary = commit.Dictionary("dwi.nii")
    with pytest.raises(FileError, match="cut off"):
        dictionary.add("cut.tck")
    with pytest.raises(Error, match="make a new one"):
        dictionary.add("tracks.tck")


def test_a_sweep_with_groups_gives_the_commands_connectomes(demo, random):
    pairs = random.integers(0, 4, (18, 2))
    np.savetxt("pairs.txt", pairs, "%d")
    demo(FIT, "--penalty group-lasso --groups pairs.txt --lambda 0.01,0.1")
    for groups in pairs, "pairs.txt":
        fits = commit.fit(**SCAN, penalty="group_lasso", groups=groups, lambda_=[0.01, 0.1])
        for fit in fits:
            expected = np.loadtxt(
                f"fit/lambda_{fit.solution.lambda_}/connectome.csv", delimiter=","
            )
            assert_allclose(fit.connectome, expected, atol=1e-9)


@pytest.mark.parametrize("solver", ["fista", "converged"])
def test_a_warm_start_goes_on_from_an_earlier_fit(demo, solver):
    dictionary = commit.Dictionary("dwi.nii")
    dictionary.add("tracks.tck")
    assert dictionary.kept.all()
    problem = commit.Problem(dictionary, "dwi.nii", scheme="dwi.scheme", d_perp=[])
    best = problem.fit(solver="converged")
    cold, warm = (problem.fit(solver=solver, max_iter=2, x0=x0) for x0 in (None, best))
    assert warm.solution.objective < best.solution.objective + 1e-6 < cold.solution.objective / 2
    assert problem.fit(solver=solver, max_iter=1, x0=-best.x).x.min() >= 0
    x, solution = problem.matrix.solve(problem.signal, solver="converged")
    assert_array_equal(x, best.x)
    residual = problem.matrix @ x - problem.signal
    assert residual @ residual / 2 == pytest.approx(solution.objective)


@pytest.mark.parametrize("solver", ["fista", "converged"])
def test_a_fit_resumes_from_what_progress_kept(demo, solver):
    steps, kept = [], []

    def watch(step):
        steps.append(step)
        if step.iteration == 3:
            kept.append(pickle.dumps(step.state()))

    whole = commit.fit(**SCAN, solver=solver, progress=watch)
    assert [step.objective for step in steps] == list(whole.solution.trace.objective[:-1])
    with pytest.raises(Error, match="only during"):
        steps[0].state()
    steps.clear()
    state = pickle.loads(kept[0])
    resumed = commit.fit(**SCAN, solver=solver, progress=watch, resume=state)
    assert steps[0].iteration == 4
    assert_array_equal(resumed.x, whole.x)
    with pytest.raises(ValueError, match="resume"):
        commit.fit(**SCAN, solver=solver, d_iso=[1e-3, 2e-3, 3e-3], resume=state)


def test_the_callers_responses_replace_the_models(demo):
    def stick(directions, scheme):
        lengths = np.linalg.norm(scheme[:, :3], axis=1).clip(1e-9)
        return [np.exp(-scheme[:, 3] * 1.2e-3 * (directions @ scheme[:, :3].T / lengths) ** 2)]

    ball = np.exp(-np.loadtxt("dwi.scheme", skiprows=1)[:, 3] * 2e-3)
    own = commit.fit(**SCAN, responses={"ic": stick, "iso": [ball]})
    assert_allclose(own.weights, commit.fit(**SCAN, d_par=1.2e-3, d_iso=2e-3).weights, atol=1e-6)
    assert np.abs(own.weights - commit.fit(**SCAN).weights).max() > 0.01
    with pytest.raises(DataError, match="ic_responses is 1 x"):
        commit.fit(**SCAN, responses={"ic": [ball]})


def test_teletext_from_a_capture_to_page_text(command):
    command("teletext simulate --card cx88 --frames 60 -o tape.vbi")
    command("teletext deconvolve tape.vbi --card cx88 --keep-empty -o tape.t42c")
    decoded = teletext.deconvolve("tape.vbi", card="cx88")
    records = np.fromfile("tape.t42c", np.uint8).reshape(-1, 84)[1:]
    assert_array_equal(np.hstack([decoded.packets, decoded.confidence]), records)
    loaded = teletext.load_t42("tape.t42c")
    assert_array_equal(np.hstack([loaded.packets, loaded.confidence]), records)
    assert_array_equal(loaded.verdicts, decoded.verdicts > 0)
    assert teletext.subtitles(loaded) == teletext.subtitles(decoded.packets) != []
    (page,) = teletext.squash(decoded, pages=[0x100])
    shown = command("teletext pages tape.t42c --show 100 -d 3").stdout.decode()
    assert page.text.strip() and shown.endswith(page.text)

    command("teletext train tape.vbi --card cx88 -o recorder")
    command("teletext deconvolve tape.vbi -c cx88 -k --compatible --tables recorder -o old.t42")
    lines = np.fromfile("tape.vbi", np.uint8).reshape(-1, 18, 2048)[:, 1:17].reshape(-1, 2048)
    compatible = teletext.deconvolve(lines, line_start_range=(90, 150), tables="recorder")
    assert compatible.packets.tobytes() == Path("old.t42").read_bytes()
    kept = teletext.Deconvolver(line_start_range=(90, 150), model="recorder/model.h5")
    kept.decode(lines)
    assert kept.summary.lines[0] == (decoded.verdicts == 0).sum()
