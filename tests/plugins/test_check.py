"""The check of a mode against its record, what it mends, and the doubts."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from helpers import chain
from helpers.five_modes import identify, noisy
from helpers.places import MEASURED, needs_measurements
from modalfw import Decomposition, Engine, Mode, Signals, read
from modalfw_plugins.estimators.likelihood import doubts, recipe
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.check import Periodogram, check
from modalfw_plugins.estimators.likelihood.estimator import Likelihood
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra
from modalfw_plugins.estimators.likelihood.steady import fit_steady

FS, LENGTH = 40, 24_000
TIME = np.arange(LENGTH) / FS


def response(force, hz=5.0, damping=0.02):
    at = np.fft.rfftfreq(len(force), 1 / FS)
    return np.fft.irfft(np.fft.rfft(force) * at**2 / (hz**2 - at**2 + 2j * damping * hz * at))


def slow(rng, seconds):
    series = ndimage.gaussian_filter1d(rng.standard_normal(LENGTH), seconds * FS, mode="wrap")
    return series / series.std()


def line(rng, hz):
    return (1 + 0.3 * slow(rng, 8)) * np.sin(2 * np.pi * np.cumsum(hz * (1 + 0.002 * slow(rng, 5))) / FS)


def signals_of(motion):
    return Signals(noisy(np.outer(motion, [1, 0.5]), 0.02).astype(np.float32), FS, np.zeros(LENGTH, bool))


def checked(motion, hz, damping):
    spectra = ModalSpectra(signals_of(motion), [Mode(hz, damping, np.array([1, 0.5]))])
    band = Band.of(spectra, 0)
    fit = fit_steady(spectra, 0, 1.0)._replace(centre=band.natural, width=band.width)
    return check(Periodogram.of(band, fit), fit)


@pytest.mark.parametrize("seed", range(3))
def test_only_the_true_pole_explains_its_record(seed):
    motion = response(np.random.default_rng(seed).standard_normal(LENGTH))
    true = checked(motion, 5.0, 0.02)
    assert abs(true.misfit()) < 0.005 and true.deviance < 25 and not true.lines.any()
    for hz, damping in (5.0, 0.005), (5.0, 0.06), (5.15, 0.02):
        assert checked(motion, hz, damping).misfit(4) > 0.03


def test_the_check_places_a_line():
    rng = np.random.default_rng(0)
    found = checked(response(rng.standard_normal(LENGTH) + line(rng, 5.4)), 5.0, 0.02).without_lines()
    assert found.seen.centres[~found.used] * FS / LENGTH == pytest.approx(5.4, abs=0.1)
    assert not found.used.all() and found.misfit() < 0.03


@pytest.mark.parametrize("line_hz", [4.97, 5.1, 5.4])
@pytest.mark.parametrize("start", [(5.0, 0.02), (4.97, 0.001)], ids=["from the mode", "from a line"])
def test_a_mode_is_fitted_between_a_machines_lines(line_hz, start):
    rng = np.random.default_rng(1)
    motion = response(rng.standard_normal(LENGTH) + line(rng, line_hz) + 0.5 * line(rng, 4.97))
    (mode,) = Likelihood().estimate(signals_of(motion), Decomposition((Mode(*start, np.array([1, 0.5])),))).modes
    assert mode.frequency_hz == pytest.approx(5.0, abs=3 * mode.frequency_std_hz)
    assert mode.damping_ratio == pytest.approx(0.02, rel=0.3) and not mode.variation


@pytest.mark.parametrize("seed", range(3))
def test_the_damping_is_read_where_a_mode_is_not_locked_in(seed):
    rng = np.random.default_rng(seed)
    motion = response(rng.standard_normal(LENGTH), 2.0, 0.005)
    motion += 12 * motion.std() * np.clip((300 - TIME) / 30, 0, 1) * np.sin(4 * np.pi * TIME + 0.3 * slow(rng, 20))
    (mode,) = identify(signals_of(motion).values, FS).modes
    assert mode.damping_ratio == pytest.approx(0.005, rel=0.5)


def walkers(rng, count=35):
    force = 0.04 * rng.standard_normal(LENGTH)
    for start in rng.uniform(0, TIME[-1], count):
        way = np.clip((TIME - start) / 30, 0, 1)
        force += 0.4 * np.sin(np.pi * way) * np.sin(2 * np.pi * rng.normal(1.9, 0.15) * TIME + rng.uniform(0, 7))
    return force


@pytest.mark.parametrize("seed", range(6))
def test_a_well_damped_deck_under_walkers_never_signs_a_light_damping(seed):
    modes = identify(signals_of(response(walkers(np.random.default_rng(seed)), 1.95, 0.05)).values, FS).modes
    assert not [mode for mode in modes if mode.damping_ratio < 0.02 and not mode.doubts]


def test_a_linear_deck_under_walkers_does_not_vary():
    records = [response(walkers(np.random.default_rng(seed)), 1.95, 0.006) for seed in range(9)]
    results = [identify(signals_of(motion).values, FS) for motion in records]
    modes = [min(result.modes, key=lambda mode: abs(mode.frequency_hz - 1.95)) for result in results]
    assert [mode.frequency_hz for mode in modes] == pytest.approx([1.95] * 9, rel=0.01)
    assert not any(mode.variation for mode in modes)


@pytest.mark.parametrize("seed", range(4))
def test_rounding_does_not_move_a_damping(seed):
    rng = np.random.default_rng(seed)
    values = signals_of(response(walkers(rng), 1.95, 0.02) + 0.1 * response(rng.standard_normal(LENGTH), 8)).values
    first, second = (identify(values * (1 + size * rng.standard_normal(values.shape)), FS).modes for size in (0, 1e-7))
    for mode in first:
        other = min(second, key=lambda other: abs(other.frequency_hz - mode.frequency_hz))
        assert other.damping_ratio == pytest.approx(mode.damping_ratio, abs=mode.damping_std)


def test_modes_with_15_percent_damping():
    at = np.fft.rfftfreq(30_000, 1 / chain.FS)[:, None]
    accelerance = at**2 / (chain.FREQUENCIES**2 - at**2 + 0.3j * chain.FREQUENCIES * at)
    loads = np.fft.rfft(np.random.default_rng(0).standard_normal((30_000, 5)), axis=0)
    modes = identify(noisy(np.fft.irfft(loads * accelerance, axis=0) @ chain.SHAPES, 0.01)).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(chain.FREQUENCIES, rel=0.03)
    assert all(abs(mode.damping_ratio - 0.15) < 3 * mode.damping_std or mode.doubts for mode in modes)


def test_a_doubt_names_its_cause():
    motion = response(np.random.default_rng(0).standard_normal(LENGTH))
    start = Mode(5.0, 0.02, np.array([1, 0.5]), confidence=0.99)
    sure, unsure = (
        Likelihood().estimate(signals_of(motion), Decomposition((replace(start, confidence=belief),))).modes[0]
        for belief in (0.99, 0.3)
    )
    assert not sure.doubts and unsure.doubts == ("it may be noise or the load's",)


def test_the_recipe_teaches_the_doubts_without_true_modes(monkeypatch):
    monkeypatch.setattr(recipe, "_STEPS", 200)
    rows = np.array([row for index in range(10) for row in recipe.structure_examples(Engine(lazy=True), 1, index)])
    weights = recipe.trained(rows, 0)
    odds = doubts.log_odds((torch.tensor(rows[:, :-1]).float() - weights["usual"]) / weights["spread"], weights, torch)
    assert 0.6 < rows[:, -1].mean() < 1
    assert odds[rows[:, -1] == 1].median() > odds[rows[:, -1] == 0].median() + 2


def measured(name):
    return Engine(shape_encoder="none").identify(read(MEASURED / name)).modes


def nearest(modes, hz):
    return min(modes, key=lambda mode: abs(mode.frequency_hz - hz))


@needs_measurements
def test_no_line_of_a_driven_beam_is_signed():
    signed = [mode.frequency_hz for mode in measured("three_tones/test-1.lvm") if not mode.doubts]
    assert not [hz for hz in signed if abs(hz - round(hz, -1)) < 0.5]


@needs_measurements
def test_a_bridges_main_mode_is_signed_and_its_slow_drift_is_not():
    modes = measured("guanhe/deck.npz")
    assert not nearest(modes, 0.378).doubts and all(mode.doubts for mode in modes if mode.frequency_hz < 0.3)


@needs_measurements
def test_the_model_bridge_has_no_flat_mode_and_none_that_runs_away():
    modes = measured("lab_bridge/test-01.npz")
    assert all(mode.doubts for mode in modes if abs(mode.frequency_hz - 33.46) < 0.2)
    assert all(np.ptp(mode.variation.frequency_hz) < 0.03 * mode.frequency_hz for mode in modes if mode.variation)
