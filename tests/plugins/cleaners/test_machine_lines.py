"""Machines' lines, and the modes that look like them."""

import numpy as np
import pytest
from scipy import signal

import modalfw
from helpers import chain
from helpers.five_modes import assert_five_modes, frequencies, identify, noisy
from helpers.places import MEASURED, needs_measurements
from modalfw import Record
from modalfw_plugins.cleaners.standard.cleaner import clean


def wander(time, seconds):
    """Of unit size, and forgetting itself in about this many seconds."""
    slow = np.random.default_rng(3).standard_normal(round(2 * time[-1] / seconds))
    return signal.resample(slow, len(time))


@pytest.mark.parametrize(("size", "random", "unbalance"), [(1, False, 0), (10, False, 2), (3, True, 0), (3, True, 2)])
def test_a_machine_that_runs_up_and_dwells(size, random, unbalance):
    time, force = np.arange(30_000) / chain.FS, np.zeros((30_000, 5))
    speed = np.interp(time, [0, 120, 240, 300, 420, 600], [0, 13, 13, 19, 19, 0])
    speed *= 1 + 0.005 * (wander(time, 10) if random else np.sin(time / 3))
    force[:, 4] = size * (speed / 13) ** unbalance * np.sin(2 * np.pi * np.cumsum(speed) / chain.FS)
    result = identify(chain.ambient() + chain.respond(force))
    assert_five_modes(result)
    assert result.harmonics_hz == pytest.approx([13, 19], rel=0.005)


def test_mains():
    fs = 512.0
    motion = chain.ambient(300, fs=fs)
    phase = 2 * np.pi * np.cumsum(50 + 0.02 * wander(np.arange(len(motion)) / fs, 30)) / fs
    hum = sum(np.sin(order * (phase + 1)) / order for order in (1, 3, 5))
    result = identify(motion + 3 * motion.std() * np.outer(hum, [1, 0.5, 0.8, 1.2, 0.3]), fs)
    assert_five_modes(result)
    assert result.harmonics_hz == pytest.approx([50, 150, 250], rel=0.001)


@pytest.mark.parametrize(("seed", "bending"), [(0, 0), (1, 2e-5), (2, 1e-4), (3, 2e-4)])
def test_no_mode_of_a_stay_cable_is_removed(seed, bending):
    rng, orders, at = np.random.default_rng(seed), np.arange(1, 31)[:, None], np.fft.rfftfreq(120_000, 0.01)
    natural = 1.12 * orders * np.sqrt(1 + bending * orders**2)
    modal = np.fft.rfft(rng.standard_normal((30, 120_000))) * at**2 / (natural**2 - at**2 + 0.002j * natural * at)
    values = noisy(np.fft.irfft((np.sin(0.03 * np.pi * orders) * modal).sum(0))[:60_000, None], 0.02)
    cleaned = clean(Record(values, 100))
    assert not cleaned.harmonics_hz and not cleaned.warnings
    assert (cleaned.scale * cleaned.signals.values - values).std() < 1e-3 * values.std()


@pytest.mark.parametrize(("damping", "is_tone"), [(0, True), (2e-4, False)])
def test_a_slow_decay_is_no_tone(damping, is_tone):
    angle = 2 * np.pi * 34.2 * np.arange(4096) / 1280
    assert bool(clean(Record(noisy(np.exp(-damping * angle) * np.sin(angle), 0.01), 1280)).harmonics_hz) == is_tone


def test_a_load_that_repeats_leaves_its_comb():
    force = np.tile(np.random.default_rng(0).standard_normal((3000, 5)), (10, 1))
    assert not clean(Record(noisy(chain.respond(force), 0.7), chain.FS)).harmonics_hz


@needs_measurements
def test_hammer():
    result = modalfw.identify(modalfw.read(MEASURED / "hammer/blow.npz"))
    assert frequencies(result) == pytest.approx([34.06, 212.09, 579.1], rel=0.001)


@needs_measurements
@pytest.mark.parametrize("run", [1, 2])
def test_unison(run):
    record = modalfw.read(MEASURED / f"unison/shaker-{run}.npz")
    found = np.array(frequencies(modalfw.identify(record)))
    assert not clean(record).harmonics_hz
    assert all(np.abs(found / hz - 1).min() < 0.03 for hz in (0.52, 1.73, 2.94, 4.14, 5.36))
