"""Channels on different clocks, and what only looks like them."""

import re

import numpy as np
import pytest
from scipy import interpolate, signal

import modalfw
from helpers import chain
from helpers.five_modes import assert_five_modes, identify, noisy
from helpers.places import MEASURED, needs_measurements
from modalfw import Record
from modalfw_plugins.cleaners.standard.cleaner import clean


def on_clock(values, channels, late_s=0.0, fast=0.0):
    time, fine = np.arange(len(values)) / chain.FS, signal.resample_poly(values[:, channels], 8, 1, axis=0)
    motion = interpolate.CubicSpline(np.arange(len(fine)) / (8 * chain.FS), fine)
    changed = values.copy()
    changed[:, channels] = motion((time / (1 + fast) - late_s).clip(0, time[-1]))
    return changed


def clocks(warnings):
    """Each named channel's milliseconds late at the start, and ppm fast."""
    found = re.findall(r"'(\w+)' \w+ ([\d.]+) ms (late|early)(?: and runs (\d+) ppm (fast|slow))?", " ".join(warnings))
    return {
        name: (float(ms) * (-1) ** (when == "early"), float(ppm or 0) * (-1) ** (pace == "slow"))
        for name, ms, when, ppm, pace in found
    }


@pytest.mark.parametrize(("late_ms", "ppm"), [(40, 0), (0, 100), (-30, 100), (-2500, 0), (300, -1000)])
def test_two_loggers(late_ms, ppm):
    result = identify(noisy(on_clock(chain.ambient(), [3, 4], late_ms / 1e3, ppm / 1e6), 0.05))
    assert_five_modes(result)
    assert min(mode.phase_collinearity for mode in result.modes) > 0.98
    found = clocks(result.warnings)
    assert len(result.warnings) == 1 and found.keys() == {"ch4", "ch5"}
    for late, fast in found.values():
        assert late == pytest.approx(late_ms, abs=2) and fast == pytest.approx(ppm, abs=6)


def test_the_corrected_samples_are_the_true_ones_and_gaps_move_with_them():
    motion = chain.ambient()
    values = on_clock(motion, [4], late_s=1.0)
    values[10_000:11_000, 4] = np.nan
    cleaned = clean(Record(values, chain.FS))
    missing = cleaned.signals.missing
    assert missing[10_210:10_690].all() and missing[-49:].all() and missing[100:-100].mean() < 0.02
    assert (cleaned.scale * cleaned.signals.values - motion)[:9000, 4].std() < 0.1 * motion[:, 4].std()


def test_each_node_on_its_own_clock_in_two_independent_directions():
    stiffer = signal.resample_poly(chain.ambient(720, seed=1), 5, 6, axis=0)
    values = np.hstack([chain.ambient(), stiffer])
    errors = {"1": (-25, 30), "2": (60, -20), "4": (15, 50), "5": (-70, -40)}
    for node, (late_ms, ppm) in errors.items():
        values = on_clock(values, [int(node) - 1, int(node) + 4], late_ms / 1e3, ppm / 1e6)
    names = [f"{axis}{node}" for axis in "xy" for node in "12345"]
    warnings = clean(Record(noisy(values, 0.1), chain.FS, channel_names=names)).warnings
    found = clocks(warnings)
    assert len(warnings) == 1
    for axis in "xy":
        for node, (late_ms, ppm) in errors.items():
            late, fast = np.subtract(found[axis + node], found.get(axis + "3", 0))
            assert late == pytest.approx(late_ms, abs=3) and fast == pytest.approx(ppm, abs=8)


def with_dashpot(mass, size, seed=0):
    """Accelerations, and the poles in rising frequency."""
    rates = 2 * np.pi * chain.FREQUENCIES
    stiffness, damping = (chain.SHAPES.T * own @ chain.SHAPES for own in (rates**2, 2 * chain.DAMPING * rates))
    damping[mass, mass] += size
    turn = 2j * np.pi * np.fft.rfftfreq(30_000, 1 / chain.FS)[:, None, None]
    force = np.fft.rfft(np.random.default_rng(seed).standard_normal((30_000, 5, 1)), axis=0)
    motion = turn**2 * np.linalg.solve(stiffness + turn * damping + turn**2 * np.eye(5), force)
    poles = np.linalg.eigvals(np.block([[np.zeros((5, 5)), np.eye(5)], [-stiffness, -damping]]))
    return np.fft.irfft(motion[..., 0], axis=0), np.array(sorted(poles[poles.imag > 0], key=abs))


def test_complex_modes():
    values, poles = with_dashpot(1, 6)
    result = identify(values)
    assert not result.warnings
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx(abs(poles) / (2 * np.pi), rel=0.01)
    assert [mode.damping_ratio for mode in result.modes] == pytest.approx(-poles.real / abs(poles), rel=0.25)


@pytest.mark.parametrize("mass", range(5))
@pytest.mark.parametrize("size", [12, 30])
def test_no_dashpot_passes_for_a_clock(mass, size):
    assert not clean(Record(with_dashpot(mass, size, seed=mass)[0], chain.FS)).warnings


def test_a_passing_wave_keeps_its_delays():
    wave = chain.ambient()[:, 0]
    values = np.column_stack([0.8**place * np.roll(wave, 2 * place) for place in range(4)])
    assert not clean(Record(noisy(values, 0.05), chain.FS)).warnings


def test_a_record_with_ground_channels_keeps_its_delays():
    values = on_clock(chain.ambient(), [3, 4], late_s=0.04)
    assert not clean(Record(values, chain.FS, ground_channels=[0])).warnings


@needs_measurements
def test_no_synchronous_real_record_is_retimed_or_filtered():
    paths = [path for path in MEASURED.glob("*/*.npz") if path.stem not in ("test-01", "modes")]
    warnings = " ".join(warning for path in paths for warning in clean(modalfw.read(path)).warnings)
    assert len(paths) > 20 and "clocks" not in warnings and "new values" not in warnings


@needs_measurements
def test_a_real_record_whose_last_two_channels_end_a_sample_early():
    found = clocks(clean(modalfw.read(MEASURED / "lab_bridge/test-01.npz").crop(10, 145)).warnings)
    assert {name: round(late_ms / 5) for name, (late_ms, _) in found.items() if abs(late_ms) > 1} == {
        "ch5": -1,
        "ch6": -1,
    }
