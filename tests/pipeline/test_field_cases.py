"""Loads and structures of the field, with default settings: their modes, and nothing else."""

import numpy as np
import pytest
from scipy import signal

import modalfw
from helpers import chain
from helpers.five_modes import assert_five_modes, noisy
from modalfw import Record, mac
from modalfw_plugins.estimators.likelihood.doubts import with_shape_doubts


def identify(values, fs=chain.FS):
    return modalfw.identify(Record(values, fs))


def hz(modes):
    return [mode.frequency_hz for mode in modes]


def of_the_load(result):
    return np.array(hz(one for one in result.rejected if one.reason.startswith("a peak of the load")))


def accelerations(forces, natural, damping, fs):
    """[M,T] under periodic modal forces [M,T]."""
    at, natural = np.fft.rfftfreq(forces.shape[1], 1 / fs), np.reshape(natural, (-1, 1))
    return np.fft.irfft(np.fft.rfft(forces) * at**2 / (natural**2 - at**2 + 2j * damping * natural * at))


def beam_shapes(places):
    return np.sin(np.pi * np.outer(places, [1, 2, 3]))


def steps(rng, pace, count, jitter, fs):
    """The force of footfalls: half sines, each for two thirds of its own period."""
    periods = (1 + jitter * rng.standard_normal(count)) / pace
    phase = np.interp(np.arange(0, periods.sum(), 1 / fs), np.cumsum([0, *periods]), np.arange(count + 1)) % 1
    return np.sin(1.5 * np.pi * phase).clip(0)


@pytest.mark.parametrize("seed", range(3))
def test_filtered(seed):
    band = signal.butter(8, [3, 5.5], "bandpass", fs=chain.FS, output="sos")
    result = identify(signal.sosfiltfilt(band, noisy(chain.ambient(seed=seed), 0.02), axis=0))
    assert hz(result.modes) == pytest.approx([chain.FREQUENCIES[1]], rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_heavy_damping(seed):
    forces = np.random.default_rng(seed).standard_normal((5, 60_000))
    modes = identify(
        noisy(accelerations(forces, chain.FREQUENCIES, 0.1, chain.FS).T[:30_000] @ chain.SHAPES, 0.01)
    ).modes
    assert hz(modes) == pytest.approx(chain.FREQUENCIES, rel=0.02)
    assert mac(np.array([mode.sensor_shape for mode in modes]), chain.SHAPES).diagonal().min() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_jumping(seed):
    rng, fs, natural = np.random.default_rng(seed), 100, [2.05, 8.2, 18.45]
    force = np.zeros(60_000)
    for start in range(2000, 30_000, 5600):
        bout = steps(rng, 2.05, 20, 0.02, fs)
        force[start : start + len(bout)] = bout
    forces = beam_shapes([0.4]).T * force + 0.002 * rng.standard_normal((3, len(force)))
    values = (beam_shapes([0.15, 0.35, 0.6, 0.8]) @ accelerations(forces, natural, 0.006, fs)).T[:30_000]
    assert hz(identify(noisy(values, 0.005), fs).modes) == pytest.approx(natural, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_walkers(seed):
    rng, fs, natural = np.random.default_rng(seed), 80, [2.9, 11.6, 26.1]
    forces = 0.003 * rng.standard_normal((3, 60_000))
    for start in rng.integers(0, 45_000, 14):
        walk = steps(rng, rng.normal(1.8, 0.12), 60, 0.015, fs)
        forces[:, start : start + len(walk)] += beam_shapes(np.linspace(0, 1, len(walk))).T * walk
    values = (beam_shapes([0.15, 0.35, 0.6, 0.8]) @ accelerations(forces, natural, 0.01, fs)).T[:48_000]
    result = identify(noisy(values, 0.01), fs)
    assert hz(result.modes) == pytest.approx(natural, rel=0.01)
    assert (np.abs(of_the_load(result) / 1.8 - 1) < 0.15).any()


@pytest.mark.parametrize("seed", range(3))
def test_orders_that_wander_together(seed):
    rng = np.random.default_rng(seed)
    speed = 2.65 * (1 + 0.03 * signal.resample(rng.standard_normal(30), 60_000))
    force = rng.standard_normal((60_000, 5))
    force[:, 4] += sum(2 * np.sin(2 * np.pi * order * np.cumsum(speed) / chain.FS) for order in (1, 2))
    result = identify(noisy(chain.respond(force)[:30_000], 0.02))
    assert_five_modes(result)
    apart = np.r_[of_the_load(result), result.harmonics_hz]
    assert all((np.abs(apart / (2.65 * order) - 1) < 0.06).any() for order in (1, 2))


@pytest.mark.parametrize(("seed", "bending"), [(0, 0), (1, 2e-5), (2, 1e-4)])
def test_a_stay_cable(seed, bending):
    orders = np.arange(1, 31)
    natural = 1.12 * orders * np.sqrt(1 + bending * orders**2)
    modal = accelerations(np.random.default_rng(seed).standard_normal((30, 120_000)), natural, 0.001, 100)
    values = noisy((np.sin(0.03 * np.pi * orders) @ modal)[:60_000, None], 0.02)
    at, power = signal.welch(values[:, 0], 100, nperseg=8192)
    clear = [one for one in natural if power[abs(at - one) < 0.05].max() > 10 * np.median(power[abs(at - one) < 0.5])]
    result = identify(values, 100)
    assert len(clear) > 20 and not result.harmonics_hz
    assert [one for one in clear if np.abs(np.array(hz(result.modes)) - one).min() > 0.05] == []
    assert all(np.abs(natural - one).min() < 0.05 for one in hz(result.modes))


def test_a_mode_that_only_a_foreign_channel_shows_has_a_doubt():
    other = accelerations(np.random.default_rng(1).standard_normal((2, 30_000)), [2.7, 12.3], 0.01, chain.FS).sum(0)
    result = identify(noisy(np.c_[chain.ambient(), other], 0.05))
    assert "'ch6'" in result.warnings[0]
    assert hz(mode for mode in result.modes if not mode.doubts) == pytest.approx(chain.FREQUENCIES, rel=0.01)
    assert hz(mode for mode in result.modes if mode.doubts) == pytest.approx([2.7, 12.3], rel=0.01)


def test_a_record_without_modes_says_why():
    noise = np.random.default_rng(0).standard_normal((10_000, 3))
    assert "There are no modes: " in identify(noise).warnings[-1]
    tone = np.sin(2 * np.pi * 7.3 * np.arange(10_000) / chain.FS)[:, None]
    assert "1 steady tone" in identify(noise + 5 * tone).warnings[-1]
    assert "outside the band" in modalfw.identify(Record(chain.ambient(), chain.FS), band=(20, 21)).warnings[-1]


def test_two_modes_that_may_be_mixed_have_a_doubt():
    signals = modalfw.Engine(lazy=True).clean(Record(chain.ambient(60), chain.FS)).signals
    shapes = chain.SHAPES[0], chain.SHAPES[0] + chain.SHAPES[1], chain.SHAPES[2]
    modes = with_shape_doubts(tuple(map(modalfw.Mode, [2.0, 2.01, 2.02], [0.02] * 3, shapes)), signals)
    assert [len(mode.doubts) for mode in modes] == [1, 1, 0]
