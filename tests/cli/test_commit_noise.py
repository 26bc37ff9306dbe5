"""Noise must not bias the weights: neither by its floor, nor through a compartment that fits it."""

from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import shift
from scipy.special import hyp1f1

from commit_phantom import FIT, TRUE, Phantom, matrix_in, true_connectome, weights
from plain_commit import read_nifti

ONE_COMMAND = FIT + " --parcellation regions.nii"


def excess(kernos, *words):
    """By what share the connectome's total is too large, and the report."""
    report = kernos.report(ONE_COMMAND, *words, "-o fit")
    return matrix_in("fit/connectome.csv").sum() / true_connectome().sum() - 1, report


@pytest.mark.parametrize("options", ["", "--merge-b0", "--penalty lasso --lambda 1e-6 --debias"])
def test_the_rician_mean_of_a_signal_gives_that_signals_weights(kernos, options):
    phantom, sigma = Phantom().write(), 80
    expected, error = weights(kernos), read_nifti("fit/fit_RMSE.nii.gz")[0].sum()
    # The coil's sensitivity varies, so each voxel has an SNR of its own.
    signal = phantom.dwi * np.linspace(0.7, 1.6, phantom.dwi.shape[-1])
    phantom.dwi = sigma * np.sqrt(np.pi / 2) * hyp1f1(-0.5, 1, -((signal / sigma) ** 2) / 2)
    phantom.write()
    assert weights(kernos, options, "--noise gaussian").sum() > 1.3 * expected.sum()
    found = weights(kernos, options, "--noise-sigma", sigma)
    # What is left comes from the lift of the unweighted mean, by which the signal is divided.
    assert found.sum() == pytest.approx(expected.sum(), rel=0.005)
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.03 * expected.max())
    assert read_nifti("fit/fit_RMSE.nii.gz")[0].sum() < 1.1 * error


@pytest.mark.parametrize("noise", [0.03, 0.06])
def test_a_magnitude_image_gives_the_true_connectome_by_default(kernos, noise):
    found, plain = [], []
    for seed in range(5):
        Phantom(noise, seed=seed, rician=True).write()
        share, report = excess(kernos)
        assert report["converged"] and report["groups_alive"] == 3
        assert report["noise_sigma"] == pytest.approx(1000 * noise, rel=0.1)
        found.append(share)
        plain.append(excess(kernos, "--noise gaussian")[0])
    assert abs(np.mean(found)) < 0.6 * noise and np.mean(plain) > 2.5 * noise


def test_one_unweighted_volume_is_enough_and_spikes_do_not_count(kernos):
    phantom = Phantom(0.04, rician=True)
    phantom.dwi[5, ::4, ::4, ::2] += 500
    phantom.write()
    report = kernos.report(ONE_COMMAND, "--exclude-volumes 0 -o fit")
    assert report["noise_sigma"] == pytest.approx(40, rel=0.1)


def test_an_interpolated_magnitude_image_still_shows_its_floor(kernos):
    phantom = Phantom(0.06, rician=True)
    phantom.dwi = np.array([shift(volume, 0.15, mode="nearest") for volume in phantom.dwi])
    phantom.write()
    assert 40 < kernos.report(ONE_COMMAND, "-o fit")["noise_sigma"] < 66


@pytest.mark.parametrize("change", [np.asarray, np.abs, lambda dwi: dwi.clip(0)])
@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
@pytest.mark.parametrize("volumes", [[0, 1], [0, *range(22, 42)]], ids=["two", "one shell"])
def test_other_noise_is_left_to_least_squares(kernos, change, noise, volumes):
    phantom = Phantom(noise, zeppelin=0.3)
    phantom.dwi = change(phantom.dwi)
    phantom.write()
    left_out = ",".join(map(str, volumes[1:]))
    assert kernos.report(ONE_COMMAND, "--exclude-volumes", left_out, "-o fit")["noise_sigma"] == 0


def test_a_fit_that_chooses_nothing_keeps_commits_least_squares(kernos):
    Phantom(0.06, rician=True).write()
    for options in "", "--solver fista", "--parcellation regions.nii --lambda 0.01":
        assert kernos.report(FIT, options, "-o fit")["noise_sigma"] == 0
    kernos.fails(2, "needs the converged solver", FIT, "--solver fista --noise rician -o other")


def test_rician_noise_is_refused_where_it_cannot_be_modelled(kernos):
    Phantom(0.06, rician=True).write()
    kernos.fails(2, "needs Rician noise", FIT, "--noise gaussian --noise-sigma 60 -o fit")
    assert b"without demean" in kernos(FIT, "--noise rician --demean -o fit", status=2).stderr
    few = "--no-check-gradients --exclude-volumes " + ",".join(map(str, range(8, 42)))
    assert b"give --noise-sigma" in kernos(FIT, few, "--noise rician -o fit", status=1).stderr
    assert not kernos.report(FIT, "--noise rician --max-iter 2 -o fit")["converged"]


def test_a_compartment_that_only_fits_noise_is_left_out(kernos):
    Phantom(0.02, zeppelin=0.4).write()
    line = ONE_COMMAND.replace("none", "0.51e-3,0.17e-3 --peaks peaks.nii")
    assert kernos.report(line, "-o fit")["pruned_ec"] == [1]
    assert "pruned_ec" not in kernos.report(line, "--no-prune-compartments -o all")
    pruned, whole = (np.loadtxt(f"{run}/streamline_weights.txt").sum() for run in ("fit", "all"))
    assert pruned == pytest.approx(TRUE.sum(), rel=0.05) and whole < 0.9 * TRUE.sum()


def test_an_empty_connectome_is_refused(kernos):
    phantom = Phantom()
    water = 1000 * np.exp(-3e-3 * phantom.b)[:, None, None, None]
    phantom.dwi = water + np.random.default_rng(0).normal(0, 20, phantom.dwi.shape)
    phantom.write()
    assert b"no streamlines predict" in kernos(ONE_COMMAND, "-o fit", status=1).stderr
    assert not Path("fit").exists()
