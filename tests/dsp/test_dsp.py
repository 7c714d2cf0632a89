import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, signal

from modalfw.dsp import (
    Baseband,
    channel_scales,
    fit_changing_resonance,
    fit_steady_resonance,
    outer_products,
    variance_levels,
    weighted_moments,
)
from modalfw.dsp.baseband import TRIM
from modalfw_plugins.decomposers.set_transformer.bands import octaves

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def complex_noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


@quick
@given(st.integers(256, 700), st.floats(0, 0.5), st.floats(20, 400))
def test_baseband_is_a_tapered_fold_of_the_two_sided_spectrum(length, place, reach):
    values = np.random.default_rng(0).standard_normal(length)
    band = Baseband.around(length, int(place * length), reach)
    offsets = np.arange(-length // 2 + 1, length // 2)
    terms = fft.fft(values)[(band.centre + offsets) % length] * band.gain(offsets)
    expected = np.exp(2j * np.pi * np.outer(np.arange(band.size), offsets) / band.size) @ terms / np.sqrt(band.size)
    assert band.samples(fft.rfft(values)[band.bins]) == pytest.approx(expected[TRIM:-TRIM], abs=1e-9)


@pytest.mark.parametrize("centre", [0, 150_000])
def test_long_channels_give_what_each_gives_alone(centre):
    band = Baseband.around(600_000, centre, 130_000)
    part = fft.rfft(np.random.default_rng(0).standard_normal((3, 600_000)))[:, band.bins]
    series = band.samples(part)
    np.testing.assert_allclose(series[2], band.samples(part[2]))
    np.testing.assert_allclose(outer_products(series), series @ series.conj().T)


def test_baseband_keeps_white_noise_white():
    band = Baseband.around(200_000, 30_000, 15_000)
    series = band.samples(fft.rfft(np.random.default_rng(0).standard_normal(200_000), norm="ortho")[band.bins])
    correlations = [np.vdot(series[: len(series) - lag], series[lag:]) / len(series) for lag in range(3)]
    assert correlations == pytest.approx([1, 0, 0], abs=0.02)


@quick
@given(st.integers(256, 10**7), st.floats(1.4, 2))
def test_octaves_cover_every_frequency_within_their_flat_parts(length, first_ratio):
    bands = octaves(length, first_ratio)
    assert [band.high for band in bands] == [length / 2] + [band.low for band in bands[:-1]] and bands[-1].low == 0
    for low, high, baseband in bands[:-1]:
        assert baseband.gain(np.array([low, high]) - baseband.centre) == pytest.approx(1)


@pytest.mark.parametrize(
    ("length", "width", "lags", "real"), [(40, 1, 2, True), (301, 4, 3, False), (700, 7, 5, False)]
)
def test_moments_match_the_stored_windows_and_favour_the_quiet(variant, length, width, lags, real):
    rng = np.random.default_rng(length)
    channels = complex_noise(rng, width + 2, length) * np.where(np.arange(length) < length // 2, 100, 1)
    channels = channels.real.astype(np.float32) if real else channels.astype(np.complex64)
    rows = np.array(
        [channels[:width, start : start + 2 * lags].T.ravel() for start in range(length - 2 * lags + 1)], complex
    )
    usable = np.arange(len(rows)) % 50 != 7
    weights, gram, cross = weighted_moments(channels[:width], channels, lags, usable)
    weighted = rows.conj().T * weights
    assert gram == pytest.approx(weighted @ rows, abs=1e-9 * np.abs(gram).max())
    assert cross == pytest.approx(weighted[: lags * width] @ channels[:, lags : lags + len(rows)].T)
    assert not weights[~usable].any() and 1e3 < weights[-1] / weights[0] < 1e5


def test_channel_scales_follow_the_noise_and_not_the_peaks():
    spectrum = complex_noise(np.random.default_rng(0), 2, 40_000) * [[1], [30]]
    spectrum[0, 5000:9000] *= 1000
    assert channel_scales(spectrum) == pytest.approx([1, 30], rel=0.05)


def test_variance_levels_find_steps_and_invent_none(variant):
    energy = np.random.default_rng(0).exponential(size=3000)
    assert variance_levels(energy) == pytest.approx(energy.mean())
    truth = np.repeat([1e-6, 1.0, 0.01], [1000, 500, 1500])
    misses = np.abs(np.log(variance_levels(energy * truth) / truth))
    assert np.median(misses) < 0.1 and (misses > np.log(2)).sum() <= 3
    assert variance_levels(np.zeros(5)).max() < 1e-200 and not len(variance_levels(np.zeros(0)))


def assert_calibrated(fits, centre, width):
    centres, widths, centre_stds, width_stds = np.array(fits)[:, :4].T
    for scores in ((centres - centre) / centre_stds, (widths - width) / width_stds):
        assert abs(scores.mean()) < 0.45 and 0.7 < scores.std() < 1.3


def test_steady_fit_is_unbiased_and_knows_its_error(variant):
    rng, centres, counts = np.random.default_rng(0), np.arange(200.5, 3000, 4), np.full(700, 4)
    peaks = [centres**4 / ((centres**2 - f**2) ** 2 + 4 * (w * centres) ** 2) for f, w in ((1000, 20), (1300, 15))]
    spectrum = peaks[0] + 0.2 * peaks[1] + 3
    poles = [[1010, 30], [1300, 15]]
    assert_calibrated(
        [fit_steady_resonance(centres, counts, spectrum * rng.gamma(4, 1 / 4, 700), poles) for _ in range(60)], 1000, 20
    )


def test_changing_fit_is_unbiased_and_gains_from_the_quiet(variant):
    rng, fits = np.random.default_rng(0), []
    load = np.tile(np.repeat([1, 0.01], [20, 80]), 6)
    for _ in range(60):
        series = signal.lfilter([1], [1, -np.exp(-0.05 + 0.2j)], load * complex_noise(rng, 600))
        series += 0.01 * complex_noise(rng, 600)
        missing = np.arange(600) // 30 == 5
        series[missing] = 0
        fits.append(fit_changing_resonance(series / series.std(), missing, [[0.21, 0.07, 30, 0.3]], 0.01, 0.0))
    assert_calibrated(fits, 0.2, 0.05)
    steady_bound = np.sqrt(0.05 / 600)
    assert np.median([fit.centre_std for fit in fits]) < steady_bound / 10


def test_changing_fit_stops_early_under_a_steady_load():
    series = signal.lfilter([1], [1, -0.95], complex_noise(np.random.default_rng(0), 2000))
    fit = fit_changing_resonance(series / series.std(), np.zeros(2000, bool), [[0, 0.05, 40, 0.1]], 0.02, 0.0, 1.3)
    assert not fit.converged and fit.weighting_gain < 1.3
