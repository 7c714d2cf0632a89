"""The default estimator, on structures and loads that do not stay the same."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage, signal

import modalfw
from helpers import chain
from helpers.places import MEASURED, needs_measurements
from modalfw import Decomposition, Mode, Record, Signals, identify, mac
from modalfw_plugins.estimators.likelihood.estimator import Likelihood

FS, LENGTH = 40, 24_000
SHARE = np.arange(LENGTH) / LENGTH
SHAPES = np.array([[0.5, 1, 0.7], [1, 0.1, -0.9]])


def smooth(rng, samples):
    series = ndimage.gaussian_filter1d(rng.standard_normal(LENGTH // 40), samples / 40, mode="wrap").repeat(40)
    return (series - series.mean()) / series.std()


def ring(load, frequency_hz, damping):
    """The acceleration of a resonator whose frequency may change with each sample."""
    turn = np.exp(2j * np.pi / FS * np.cumsum(np.broadcast_to(frequency_hz, load.shape)))
    omega = 2 * np.pi * np.mean(frequency_hz) / FS
    return load + omega * (1j * turn * signal.lfilter([1], [1, -np.exp(-damping * omega)], load / turn)).real


def measured(rng, responses, shapes=SHAPES, noise=0.05):
    values = np.transpose(responses) @ shapes[: len(responses)]
    return values + noise * values.std() * rng.standard_normal(values.shape)


def estimated(values, starts, fs=FS):
    signals = Signals(values.astype(np.float32), fs, np.zeros(len(values), bool))
    return Likelihood().estimate(signals, Decomposition(tuple(starts)))


def free_decay(damping_of, frequency_of=lambda amplitude: 3.0, seconds=60):
    state, motion = 1 + 0j, np.empty(seconds * FS)
    for index in range(len(motion)):
        motion[index] = state.real
        state *= np.exp((1j - damping_of(abs(state))) * 2 * np.pi * frequency_of(abs(state)) / FS)
    return motion


PATHS = {
    "ramp": lambda rng: rng.choice([-0.03, 0.03]) * (SHARE - 0.5),
    "steps": lambda rng: -0.03 * (smooth(rng, 15 * FS) > 0.3),
    "wandering": lambda rng: 0.012 * smooth(rng, 25 * FS),
}


@pytest.mark.parametrize("kind", PATHS)
def test_each_drifting_mode_is_one_mode_with_its_own_path(kind):
    rng = np.random.default_rng(1)
    paths = [frequency * (1 + PATHS[kind](rng)) for frequency in (4.0, 7.0)]
    modes = identify(Record(measured(rng, [ring(rng.standard_normal(LENGTH), f, 0.005) for f in paths]), FS)).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(np.mean(paths, axis=1), rel=0.002)
    for mode, path in zip(modes, paths, strict=True):
        assert abs(mode.damping_ratio - 0.005) < 3 * mode.damping_std < 0.003
        curve = mode.variation
        assert curve.against == "time"
        assert np.std(curve.frequency_hz - path[(curve.at * FS).astype(int)]) < 0.5 * path.std()


def test_the_parts_of_a_stepping_mode_are_joined_but_two_modes_of_one_shape_are_not():
    rng = np.random.default_rng(0)
    starts = [Mode(frequency, 0.01, SHAPES[0]) for frequency in (3.6, 4.0)]
    found = estimated(measured(rng, [ring(rng.standard_normal(LENGTH), np.where(SHARE < 0.4, 3.6, 4), 0.01)]), starts)
    assert [mode.frequency_hz for mode in found.modes] == pytest.approx([3.84], rel=0.005)
    assert found.modes[0].variation.frequency_range_hz == pytest.approx((3.6, 4.0), rel=0.01)
    assert "at another time" in found.rejected[0].reason

    loads = [rng.standard_normal(LENGTH) * np.exp(0.4 * smooth(rng, 20 * FS)) for _ in starts]
    found = estimated(measured(rng, [ring(loads[0], 3.6, 0.01) + ring(loads[1], 4.0, 0.01)]), starts)
    assert [mode.frequency_hz for mode in found.modes] == pytest.approx([3.6, 4.0], rel=0.005)
    assert not any(mode.variation for mode in found.modes)


def test_a_close_pair_that_drifts_stays_a_pair():
    rng = np.random.default_rng(0)
    responses = [ring(rng.standard_normal(LENGTH), f * (1 + 0.03 * (SHARE - 0.5)), 0.005) for f in (4.0, 4.06)]
    modes = identify(Record(measured(rng, responses), FS)).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx([4.0, 4.06], rel=0.003)
    assert min(mac(mode.sensor_shape, shape) for mode, shape in zip(modes, SHAPES, strict=True)) > 0.98


def test_a_damping_that_steps_in_time_is_given_with_its_range():
    rng = np.random.default_rng(0)
    load = rng.standard_normal(LENGTH)
    response = np.where(SHARE < 0.5, ring(load, 5.0, 0.01), ring(load, 5.0, 0.03))
    (mode,) = identify(Record(measured(rng, [response]), FS)).modes
    curve = mode.variation
    assert curve.against == "time"
    assert np.interp([200, 400], curve.at, curve.damping_ratio) == pytest.approx([0.01, 0.03], rel=0.2)
    assert mode.damping_std > 0.007


@pytest.mark.parametrize("noise", [0, 0.002])
def test_a_damping_that_falls_as_a_decay_dies_is_one_mode_with_that_range(noise):
    def damping_of(amplitude):
        return 0.005 + 0.008 * amplitude

    values = measured(np.random.default_rng(0), [free_decay(damping_of)], noise=noise)
    (mode,) = identify(Record(values, FS)).modes
    assert mode.variation.against == "amplitude"
    assert mode.variation.damping_range == pytest.approx((0.005, 0.013), rel=0.2)
    assert mode.damping_std > 0.0015
    curve = mode.variation
    assert curve.damping_ratio == pytest.approx(damping_of(curve.at), rel=0.1)


def test_a_frequency_that_falls_with_amplitude_is_given_against_it():
    def frequency_of(amplitude):
        return 3.0 - 0.06 * amplitude

    values = measured(np.random.default_rng(0), [free_decay(lambda _: 0.01, frequency_of)], noise=0.002)
    curve = estimated(values, [Mode(2.97, 0.01, SHAPES[0])]).modes[0].variation
    assert curve.frequency_hz == pytest.approx(frequency_of(curve.at), abs=0.004)


def test_linear_structures_get_no_curves():
    starts = [Mode(f, chain.DAMPING, shape) for f, shape in zip(chain.FREQUENCIES, chain.SHAPES, strict=True)]
    modes = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        force = rng.standard_normal((10_000, 5))
        bursts = 0.01 + (rng.random(100) < 0.1).repeat(100)[:, None]
        for values in (chain.respond(force), chain.respond(force * bursts), chain.free_decay()):
            noise = 10 ** rng.uniform(-4, -1) * values.std() * rng.standard_normal(values.shape)
            modes += estimated(values + noise, starts, chain.FS).modes
    assert len(modes) > 220
    assert sum(mode.variation is not None for mode in modes) <= 2


def test_two_decays_that_beat_in_one_sensor_give_no_curve():
    motion = free_decay(lambda _: 0.01) + 0.7 * free_decay(lambda _: 0.007, lambda _: 3.1)
    modes = identify(Record(motion[:, None] + 1e-4 * np.random.default_rng(0).standard_normal((2400, 1)), FS)).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx([3.0, 3.1], rel=0.002)
    assert not any(mode.variation for mode in modes)


def test_intervals_hold_under_passing_lines_of_the_load():
    errors, scores, curves = [], [], 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        load = 0.05 * rng.standard_normal(LENGTH)
        for middle in rng.random(20):
            phase = 2 * np.pi / FS * np.cumsum(rng.normal(3.8, 0.3) * (1 + 0.015 * smooth(rng, 2 * FS)))
            load += 0.08 * np.sin(phase) * np.exp(-(((SHARE - middle) / 0.04) ** 2))
        (mode,) = estimated(measured(rng, [ring(load, 3.7, 0.008)]), [Mode(3.7, 0.008, SHAPES[0])]).modes
        errors.append(abs(mode.damping_ratio / 0.008 - 1))
        scores += [(mode.frequency_hz - 3.7) / mode.frequency_std_hz, (mode.damping_ratio - 0.008) / mode.damping_std]
        curves += mode.variation is not None
    assert np.median(errors) < 0.3  # a fit under a white load is off by half
    assert np.mean(np.abs(scores) < 1.96) >= 0.85
    assert curves <= 1


def test_heavily_damped_modes_are_kept():
    f = np.fft.rfftfreq(30_000, 1 / chain.FS)[:, None]
    accelerance = f**2 / (chain.FREQUENCIES**2 - f**2 + 0.2j * chain.FREQUENCIES * f)
    loads = np.fft.rfft(np.random.default_rng(0).standard_normal((30_000, 5)), axis=0)
    starts = [Mode(0.98 * f, 0.07, shape + 0.02) for f, shape in zip(chain.FREQUENCIES, chain.SHAPES, strict=True)]
    modes = estimated(np.fft.irfft(loads * accelerance, axis=0) @ chain.SHAPES, starts, chain.FS).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(chain.FREQUENCIES, rel=0.02)
    assert min(mac(mode.sensor_shape, shape) for mode, shape in zip(modes, chain.SHAPES, strict=True)) > 0.95


@pytest.mark.parametrize(("damping", "is_mode"), [(2.4e-4, True), (0.0, False)])
def test_a_sharp_line_is_a_mode_if_it_dies_away(damping, is_mode):
    values = measured(np.random.default_rng(0), [free_decay(lambda _: damping)], noise=0.02)
    found = estimated(values, [Mode(3.0, 2e-4, SHAPES[0], 1e-4, 5e-5)])
    assert [mode.damping_ratio for mode in found.modes] == pytest.approx([damping] * is_mode, rel=0.1)
    assert found.harmonics_hz == pytest.approx([3.0] * (not is_mode), rel=1e-3)


@cache
def bridge_modes(test):
    return identify(modalfw.read(MEASURED / "lab_bridge" / f"test-{test:02}.npz"), band=(0, 13.5)).modes


@needs_measurements
def test_the_bridge_model_is_damped_by_its_amplitude():
    first, _, third = bridge_modes(1)[:3]
    assert first.variation.against == "amplitude"
    assert first.variation.damping_range == pytest.approx((0.011, 0.015), rel=0.1)
    assert third.frequency_hz == pytest.approx(11.72, rel=0.01)
    assert third.damping_std < 0.2 * third.damping_ratio


@needs_measurements
@pytest.mark.parametrize("test", [1, 2, 4, 5, 7, 8, 10, 12, 15, 16, 19, 20, 21])
def test_no_mode_of_the_bridge_model_is_listed_twice(test):
    modes = bridge_modes(test)
    near = [(a, b) for a in modes for b in modes if 1 < b.frequency_hz / a.frequency_hz < 1.2]
    assert len(modes) >= 3
    assert not [(a, b) for a, b in near if mac(np.nan_to_num(a.sensor_shape), np.nan_to_num(b.sensor_shape)) > 0.9]


@needs_measurements
def test_the_slow_decay_after_a_hammer_blow_is_a_mode():
    record = modalfw.read(MEASURED / "hammer" / "blow.npz")
    values = record.acceleration - record.acceleration.mean(0)
    (mode,) = estimated(values / values.std(), [Mode(34.05, 2e-4, np.ones(1), 1e-3, 5e-5)], record.fs).modes
    assert mode.damping_ratio == pytest.approx(2.4e-4, rel=0.2)
