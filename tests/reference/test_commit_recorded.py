"""The command, from the native files, against COMMIT's recorded results and against MRtrix3."""

import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from plain_commit import read_nifti, read_tck

STICKS = "--d-iso 1.7e-3,3e-3 --d-perp"
MODELS = {
    "stick_zeppelin_ball": f"--dwi dwi.nii --scheme dwi.scheme {STICKS} 0.51e-3",
    "stick_ball_regularised": f"--dwi dwi.nii --scheme dwi.scheme {STICKS} none",
    "cylinder_zeppelin_ball": "--dwi dwi.nii --scheme dwi_st.scheme --model cylinder-zeppelin-ball"
    " --radii 1e-6,4e-6,8e-6 --d-par 1.7e-3 --d-perp 0.51e-3,0.85e-3 --d-iso 3e-3",
}
DIRECTIONS = "--directions directions500.bin"
TCK = "--tractogram tracks.tck --mask mask.nii.gz --peaks peaks.nii.gz --peaks-use-affine"
TCK += f" --min-fiber-len 5 {DIRECTIONS}"
TRK = "--tractogram tracks500.trk --dwi fa.nii.gz --model scalar-map"
TRACING = {
    **dict.fromkeys(MODELS, TCK),
    "scalar_map": TRK,
    "scalar_map_lesion": f"{TRK} --iso-mask lesion.nii.gz",
    "scalar_map_blur": f"{TRK} --blur-core-extent 0.4 --blur-gauss-extent 0.8 --blur-spacing 0.5",
}
AS_COMMIT = "commit fit -o fit --force --solver fista --no-skip-bad-voxels"
MAIN = f"{AS_COMMIT} {MODELS['stick_zeppelin_ball']} {TCK}"


@pytest.fixture
def recorded(kernos, data):
    """Links the scan's files into the test's folder, and opens a recording by its name."""
    for file in [*data.glob("commit/brain64/*"), *data.glob("commit/directions/*")]:
        Path(file.name).symlink_to(file.resolve())
    return lambda name: h5py.File(data / f"commit/{name}.h5")


def distance(ours, theirs):
    theirs = np.asarray(theirs, float)
    return np.linalg.norm(ours - theirs) / max(np.linalg.norm(theirs), 1e-30)


def weights():
    return np.loadtxt("fit/streamline_weights.txt")


def fitted(name, file):
    return read_nifti(f"fit/{name}.nii.gz")[0].ravel()[file["voxels"][...]]


def line_for(file, name):
    """The command that repeats a recorded fit."""
    stem, fit = Path(file.filename).stem, file["fit"][name]
    line = f"{AS_COMMIT} {MODELS.get(stem, '')} {TRACING[stem]}"
    line += "".join(
        f" --{key.replace('_', '-')} {fit.attrs[key]}" for key in ("max_iter", "tol_fun", "tol_x")
    )
    line += " --confidence confidence.nii.gz" * (name == "confidence")
    line += " --debias" * ("debias" in fit.attrs)
    if "penalty_ic" in fit.attrs:
        line += f" --penalty {fit.attrs['penalty_ic'].replace('_', '-')} --no-adaptive"
        line += f" --groups assignments.txt --lambda {fit.attrs['lambda_fraction_ic']}"
    if fit.attrs.get("adaptive"):
        np.savetxt("given.txt", fit["group_weights"])
        line += " --group-weights given.txt --no-cardinality"
    return line


@pytest.mark.parametrize(
    "name",
    [f"{stem}/default" for stem in TRACING if "regularised" not in stem]
    + ["stick_zeppelin_ball/confidence", "stick_zeppelin_ball/tight", "scalar_map/tight"]
    + ["cylinder_zeppelin_ball/tight"]
    + [
        f"stick_ball_regularised/{name}"
        for name in ("nnls", "lasso", "lasso_debias", "group_lasso", "group_lasso_plain")
    ],
)
def test_fista_repeats_commits_fits(kernos, recorded, name):
    stem, name = name.split("/")
    file = recorded(stem)
    fit, report = file["fit"][name], kernos.report(line_for(file, name))
    # Where a fit runs on to 1e-12, rounding decides the last iteration.
    tight = fit.attrs["tol_fun"] < 1e-9
    assert tight or report["iterations"] == fit.attrs["iterations"]
    assert report["objective"] == pytest.approx(fit.attrs["objective"], rel=1e-4)
    assert report["streamlines_kept"] == file.attrs["n_streamlines_kept"]
    if "lambda_max_ic" in fit.attrs:
        assert report["lambda_max"] == pytest.approx(fit.attrs["lambda_max_ic"], rel=1e-5)
    trace = np.loadtxt("fit/convergence.csv", delimiter=",", skiprows=1, usecols=(2, 3))[:100]
    np.testing.assert_allclose(trace[:, 0], fit["objective"][:100], rtol=1e-5)
    np.testing.assert_allclose(trace[:, 1], fit["step"][:100], rtol=1e-6)
    assert distance(weights(), fit["weights"]) < (2e-2 if tight else 1e-3)
    maps = dict(fit.get("maps", {}))
    if "compartment_ISO_all" in maps:  # COMMIT's own map has only the first ball
        maps["compartment_ISO"] = maps.pop("compartment_ISO_all")
    for key, values in maps.items():
        assert distance(fitted(key, file), values) < (1e-2 if tight else 1e-3), key


@pytest.mark.parametrize(
    "name",
    ["stick_zeppelin_ball/tight", "scalar_map/tight"]
    + [f"stick_ball_regularised/{name}" for name in ("lasso", "group_lasso", "group_lasso_plain")],
)
def test_the_converged_solver_finds_the_optimum(kernos, recorded, name):
    stem, name = name.split("/")
    file = recorded(stem)
    fit, report = (
        file["fit"][name],
        kernos.report(line_for(file, name).replace("fista", "converged")),
    )
    assert report["converged"]
    assert report["objective"] == pytest.approx(fit.attrs["optimum"], rel=1e-4)
    assert distance(weights(), fit["weights"]) < 2e-2
    if "maps" in fit:
        assert distance(fitted("compartment_IC", file), fit["maps/compartment_IC"]) < 1e-2
    if name == "group_lasso_plain":
        assert report["groups_alive"] == 31


def test_adaptive_weights_belong_to_the_right_streamlines(kernos, recorded):
    file = recorded("stick_ball_regularised")
    kernos(line_for(file, "nnls"), "--penalty group-lasso --lambda 0.002 --groups assignments.txt")
    ours = np.genfromtxt("fit/group_sums.csv", delimiter=",", names=True)["penalty_weight"]
    np.testing.assert_allclose(ours, file["fit/group_lasso/group_weights_correct"], rtol=1e-3)


@pytest.mark.parametrize("stem", ["stick_zeppelin_ball", "scalar_map", "scalar_map_blur"])
def test_the_dictionary_is_commits(kernos, recorded, stem):
    kernos("commit dictionary -o d.h5", TRACING[stem])
    ours, file = h5py.File("d.h5"), recorded(stem)
    np.testing.assert_array_equal(ours["streamlines/kept"], file["trk/kept"])
    for own, theirs in {"norm": "norm", "length": "len", "total_length": "len_tot"}.items():
        np.testing.assert_allclose(ours["streamlines"][own], file["trk"][theirs], rtol=1e-3)
    f, v, o, length = (
        ours["segments"][k][...] for k in ("streamline", "voxel", "direction", "length")
    )
    voxels, their_f = file["voxels"][...], file["ic/streamline"][...]
    np.testing.assert_array_equal(np.unique(v), voxels)
    keys = np.c_[[f, v, o], [their_f, voxels[file["ic/voxel"]], file["ic/dir"]]]
    signed = np.r_[length, -file["ic/len"][...] * file["trk/norm"][...][their_f]]
    difference = np.bincount(np.unique(keys, axis=1, return_inverse=True)[1].ravel(), signed)
    assert np.abs(difference).sum() <= 1e-4 * length.sum()
    if "ec" in file:
        crossed = np.isin(ours["peaks/voxel"], voxels)
        np.testing.assert_array_equal(ours["peaks/voxel"][crossed], voxels[file["ec/voxel"]])
        np.testing.assert_array_equal(ours["peaks/direction"][crossed], file["ec/dir"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("peaks.nii.gz", "peaks_nan.nii.gz"),
        ("dwi.scheme", "dwi_st.scheme"),
        ("--scheme dwi.scheme", "--bvals dwi.bval --bvecs dwi.bvec --b-step 100"),
        ("--scheme dwi.scheme", "--bvals dwi.bval --bvecs dwi_rows_nan.bvec --b-step 100"),
        (TCK, f"--dictionary dictionary {DIRECTIONS}"),
        (TCK, f"--dictionary dictionary {DIRECTIONS} --checkpoint state.h5 --checkpoint-every 0"),
    ],
)
def test_twins_give_commits_own_results_folder(kernos, recorded, old, new):
    report = kernos.report(MAIN.replace(old, new))
    assert (report["iterations"], report["ec_entries"], report["iso_entries"]) == (46, 1874, 903)
    assert distance(weights(), np.loadtxt("results_default/streamline_weights.txt")) < 1e-3
    for name in ("compartment_IC", "compartment_EC", "fit_RMSE", "fit_NRMSE"):
        (ours, affine), theirs = (
            read_nifti(f"{d}/{name}.nii.gz") for d in ("fit", "results_default")
        )
        assert distance(ours, theirs[0]) < 1e-3
        np.testing.assert_allclose(affine, theirs[1], atol=1e-5)


def test_a_trk_file_with_scalars_is_its_plain_twin(kernos, recorded):
    lengths = []
    for name in ("tracks50_scalars.trk", "tracks500.trk"):
        kernos("commit dictionary --force -o d.h5 --tractogram", name)
        with h5py.File("d.h5") as file:
            lengths.append(file["segments/length"][file["segments/streamline"][...] < 50])
    assert len(lengths[0]) > 500
    np.testing.assert_array_equal(*lengths)


def test_commits_folder_needs_its_directions_and_must_be_whole(kernos, recorded):
    line = MAIN.replace(TCK, "--dictionary copy")
    shutil.copytree("dictionary", "copy", copy_function=shutil.copyfile)
    assert b"1487 of 1500 streamlines kept; 43334 segments" in kernos("info copy").stdout
    kernos.fails(1, "ndirs=500.bin", line)
    Path("copy/dictionary_IC_o.dict").write_bytes(bytes(10))
    kernos.fails(1, "it has 5 segments' directions; expected 43334", line, DIRECTIONS)


def test_generated_directions_fit_as_well(kernos, recorded):
    file = recorded("stick_zeppelin_ball")
    fit, report = file["fit/default"], kernos.report(MAIN.replace(DIRECTIONS, ""))
    assert report["objective"] == pytest.approx(fit.attrs["objective"], rel=1e-2)
    assert distance(fitted("fit_RMSE", file), fit["maps/fit_RMSE"]) < 3e-2
    assert distance(fitted("compartment_IC", file), fit["maps/compartment_IC"]) < 0.15
    group = recorded("stick_ball_regularised")["group"]
    assert distance(np.bincount(group, weights()), np.bincount(group, fit["weights"])) < 0.15


@pytest.mark.skipif(not shutil.which("tck2connectome"), reason="MRtrix3 is not installed")
def test_mrtrix3_makes_our_groups_and_reads_our_results(kernos, recorded):
    def mrtrix(line):
        return subprocess.run([*line.split(), "-quiet"], check=True, capture_output=True).stdout

    mrtrix("mrcalc fa.nii.gz 7 -mult -round regions.nii -datatype uint32")
    connect = "tck2connectome -symmetric -assignment_end_voxels"
    mrtrix(f"{connect} tracks.tck regions.nii counts.csv -out_assignments ends.txt")
    kernos(MAIN, "--groups ends.txt --penalty group-lasso --lambda 0.002 --filtered-tractogram")
    ours = np.loadtxt("fit/connectome.csv", delimiter=",")
    for i, (tracks, text) in enumerate(
        [("tracks.tck", "streamline_weights"), ("fit/filtered.tck", "filtered_weights")]
    ):
        mrtrix(f"{connect} {tracks} regions.nii {i}.csv -tck_weights_in fit/{text}.txt")
        assert distance(ours, np.loadtxt(f"{i}.csv", delimiter=",")) < 1e-5
    mrtrix(
        "tckedit tracks.tck theirs.tck -tck_weights_in fit/streamline_weights.txt -minweight 1e-30"
    )
    np.testing.assert_array_equal(
        *(np.vstack(read_tck(f)) for f in ("fit/filtered.tck", "theirs.tck"))
    )

    for name in Path("fit").glob("*.nii.gz"):
        assert mrtrix(f"mrinfo -transform {name}") == mrtrix("mrinfo -transform dwi.nii")
        mean = float(mrtrix(f"mrstats -output mean {name}"))
        assert mean == pytest.approx(read_nifti(name)[0].mean(), rel=1e-4)
    # MRtrix3's own map of the weighted lengths lies where ours does.
    draw = "tckmap -precise -upsample 1 -template dwi.nii fit/filtered.tck density.nii"
    mrtrix(f"{draw} -tck_weights_in fit/filtered_weights.txt")
    mrtrix("mrcalc density.nii mask.nii.gz -mult fit/compartment_IC.nii.gz -sub -abs error.nii")
    error, size = (
        float(mrtrix(f"mrstats -output mean {f}"))
        for f in ("error.nii", "fit/compartment_IC.nii.gz")
    )
    assert error < 0.05 * size


@pytest.mark.parametrize("flip", ["1,0,0", "0,1,0", "0,0,1"])
def test_flips_are_noticed_in_a_real_scan(kernos, recorded, flip):
    line = MAIN.replace(AS_COMMIT, "commit fit -o fit --force")
    assert kernos.report(line)["bad_voxels"] < 20
    kernos.fails(1, "--no-check-gradients", line, "--flip-gradients", flip)
    kernos.fails(1, "--no-check-peaks", line, "--flip-peaks", flip)
    kernos.fails(1, "with --peaks-use-affine;", line.replace("--peaks-use-affine", ""))
