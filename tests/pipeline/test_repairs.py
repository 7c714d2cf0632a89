"""Records that a repair would harm, with default settings."""

import numpy as np
import pytest
from scipy import ndimage

import modalfw
from helpers import chain
from helpers.five_modes import assert_five_modes, frequencies, identify, noisy
from helpers.places import MEASURED, needs_measurements
from modalfw import Engine, Record, mac


def ringing(rng, natural, damping, fs, length):
    """[T, M] each mode's acceleration under white noise of its own."""
    at = np.fft.rfftfreq(2 * length, 1 / fs)[:, None]
    loads = np.fft.rfft(rng.standard_normal((2 * length, len(natural))), axis=0)
    return np.fft.irfft(loads * at**2 / (natural**2 - at**2 + 2j * damping * natural * at), axis=0)[:length]


@pytest.mark.parametrize("seed", range(4))
def test_a_mode_that_is_locked_in_stays_with_a_doubt_on_its_damping(seed):
    rng, fs, length = np.random.default_rng(seed), 20, 24_000
    modal = ringing(rng, np.array([0.8, 4.6]), 0.003, fs, length)
    slow = ndimage.gaussian_filter1d(rng.standard_normal((2, length)), 30 * fs, mode="wrap")
    size, phase = slow / slow.std(1, keepdims=True)
    modal[:, 0] += (
        20 * modal[:, 0].std() * (1 + 0.1 * size) * np.sin(1.6 * np.pi * np.arange(length) / fs + 0.3 * phase)
    )
    result = identify(noisy(modal @ [[0.3, 0.7, 1], [1, 0.4, -0.8]], 0.005), fs)
    assert frequencies(result) == pytest.approx([0.8, 4.6], rel=0.005)
    assert not result.harmonics_hz and not result.modes[1].doubts
    assert any("damping" in doubt for doubt in result.modes[0].doubts)


@pytest.mark.parametrize("seed", range(3))
def test_a_cable_with_next_to_no_damping_has_no_harmonics(seed):
    orders = np.arange(1, 31)
    natural = 1.12 * orders * np.sqrt(1 + 5e-5 * orders**2)
    modal = ringing(np.random.default_rng(seed), natural, 0.0004, 100, 60_000)
    result = identify(noisy(modal @ np.sin(0.03 * np.pi * orders)[:, None], 0.02), 100)
    # The first mode rings on for the whole record and hardly reaches the sensor, so nothing tells it from a tone.
    assert [hz for hz in frequencies(result) if hz > 2] == pytest.approx(natural[1:], rel=0.002)
    assert not [hz for hz in result.harmonics_hz if np.abs(np.array(frequencies(result)) - hz).min() > 0.05 and hz > 2]


@pytest.mark.parametrize("blows", [[500], [1000, 6000, 11_000, 16_000], [700, 5311, 9013, 15_550]])
def test_blows_of_one_sample_are_left_as_they_are(blows):
    force = np.zeros((20_000, 5))
    force[list(blows), 4] = 1
    result = identify(noisy(chain.respond(force, fs=500), 1e-3), 500)
    assert_five_modes(result)
    assert not result.warnings


@pytest.mark.parametrize("every", [125, 250, 375])
def test_even_blows_are_no_slow_sensor(every):
    force = np.zeros((20_000, 5))
    force[100::every, 4] = 1
    cleaned = Engine(lazy=True).clean(Record(noisy(chain.respond(force, fs=500), 1e-4), 500))
    assert "new values" not in " ".join(cleaned.warnings)


@pytest.mark.parametrize("late", [[4], [3, 4]])
@pytest.mark.parametrize("samples", [900, -1850])
def test_a_logger_on_another_time_scale(late, samples):
    values = chain.ambient(700)
    values[:, late] = np.roll(values[:, late], samples, axis=0)
    result = identify(noisy(values[2000:32_000], 0.02))
    assert_five_modes(result)
    assert f"'ch5' is {abs(20 * samples)} ms {'late' if samples > 0 else 'early'}" in result.warnings[0]


@pytest.mark.parametrize("lag_s", [0.01, 0.02])
def test_complex_modes_whose_phase_grows_with_frequency(lag_s):
    modal = ringing(np.random.default_rng(0), chain.FREQUENCIES, chain.DAMPING, chain.FS, 30_000)
    shapes = chain.SHAPES * np.exp(-2j * np.pi * np.outer(chain.FREQUENCIES, lag_s * np.arange(5)))
    result = identify(noisy(np.fft.irfft(np.fft.rfft(modal, axis=0) @ shapes, axis=0), 0.05))
    assert not result.warnings
    assert mac(np.array([mode.complex_shape for mode in result.modes]), shapes).diagonal().min() > 0.98


@needs_measurements
@pytest.mark.parametrize("index", range(10))
def test_sensors_that_one_mode_ties_together_are_not_foreign(index):
    assert not Engine(lazy=True).clean(modalfw.read(MEASURED / f"z24/healthy-{index}.npz")).signals.foreign


@pytest.mark.parametrize("ground", [[0], [0, 1], [4]])
@pytest.mark.parametrize("noise", [1e-4, 0.02])
def test_ground_channels_that_are_on_the_structure(ground, noise):
    result = modalfw.identify(Record(noisy(chain.free_decay(), noise), chain.FS, ground_channels=ground))
    assert frequencies(result) == pytest.approx(chain.FREQUENCIES, rel=0.01)
    assert "from its response alone" in result.warnings[0]


@pytest.mark.parametrize("estimator", ["none", "peak-rdt"])
def test_an_estimator_that_leaves_the_ground_channels_unused(estimator):
    result = modalfw.identify(Record(chain.ambient(), chain.FS, ground_channels=[0]), estimator=estimator)
    assert any("ground channels" in warning and estimator in warning for warning in result.warnings)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scales", [[1, 1, 1e30, 1, 1], [1e-15, 1, 1e15, 1, 1], [1, 1e-30, 1, 1, 1]])
def test_channels_of_wildly_different_scales(scales):
    result = identify(noisy(chain.ambient(), 0.02) * scales)
    assert frequencies(result) == pytest.approx(chain.FREQUENCIES, rel=0.01)
