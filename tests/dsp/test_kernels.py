"""The compiled signal kernels, against NumPy or a known truth, in each vector width."""

import numpy as np
import pytest
from scipy import ndimage, signal

from modalfw import mac
from modalfw.dsp import (
    Baseband,
    TransferModel,
    amplification,
    band_poles,
    cross_spectra,
    fit_transfer,
    leading_directions,
    local_poles,
    loudness,
    passing_lines,
    peak_histories,
    peak_profiles,
    remove_trend,
    resampled,
    resonance_path,
    runs,
    untangle,
    wavering,
)

pytestmark = pytest.mark.usefixtures("variant")
POLES = np.array([-0.02 - 1.1j, -0.05 + 0.6j])


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def ring(load, pole):
    return signal.lfilter([1], [1, -np.exp(pole)], load)


def whole(series):
    return np.zeros(np.shape(series)[-1], bool)


@pytest.mark.parametrize(("channels", "floor", "real"), [(1, 0.3, False), (7, 0.3, True), (33, 1e-4, False)])
def test_band_poles_are_found_with_their_shapes_and_errors(channels, floor, real):
    rng = np.random.default_rng(channels)
    shapes, gains = rng.uniform(0.5, 1, (2, channels)) * rng.choice([-1, 1], (2, channels)), rng.uniform(1, 9, channels)
    samples = shapes.T @ [ring(noise(rng, 4001), pole) for pole in POLES] + floor * noise(rng, channels, 4001)
    missing = np.arange(4001) // 50 == 9
    samples[:, missing] = 0
    found = band_poles((samples.real if real else samples) * gains[:, None], 1 / gains, missing)
    for pole, shape in zip(POLES, shapes, strict=True):
        at = np.abs(found.exponents - pole).argmin()
        assert abs(found.exponents[at] - pole) < 4 * found.deviations[at] < 0.03
        assert mac(found.shapes[at], shape) > 0.995 and found.significance[at] > 3


def test_noise_silence_and_a_few_samples_have_no_poles():
    for samples in (noise(np.random.default_rng(1), 3, 3000), np.zeros((3, 3000), complex), np.ones((3, 9), complex)):
        assert band_poles(samples, np.ones(3), whole(samples)) is None


def test_peak_profiles_are_capons_filter_in_windows():
    rng = np.random.default_rng(0)
    part, weights, shapes = noise(rng, 5, 1203), rng.uniform(1, 3, 5), noise(rng, 2, 5)
    centres, reaches, edges = np.array([700.2, 1250.0]), np.array([90.0, 4.0]), np.array([-3.0, -1, 1, 3])
    along, in_all, series = peak_profiles(part, weights, 100, shapes, centres, reaches, edges)
    part, bins = part * weights[:, None], np.arange(100, 1303)
    covariance = part @ part.conj().T
    filters = np.linalg.solve(covariance + 1e-3 * np.trace(covariance) / 5 * np.eye(5), shapes.T).T.conj()
    filtered = filters @ part / (filters * shapes).sum(1, keepdims=True)
    for at, away in enumerate((bins - centres[:, None]) / reaches[:, None]):
        windows = [(away >= low) & (away < low + 2) for low in edges[:-1]]
        assert along[at] == pytest.approx([np.mean(abs(filtered[at, own]) ** 2) for own in windows], rel=1e-4)
        assert in_all[at] == pytest.approx([(abs(part[:, own]) ** 2).sum(0).mean() for own in windows], rel=1e-4)
        body = filtered[at] * np.maximum(1 - (away / 4) ** 2, 0) ** 2
        waves = np.exp(2j * np.pi * np.outer(np.arange(512), bins) / 512)
        assert series[at, 0] == pytest.approx(waves @ body / np.sqrt(512), abs=1e-4)


def test_an_overtone_is_locked_to_its_leader_and_noise_is_not():
    rng = np.random.default_rng(0)
    signals, phase = noise(rng, 3, 3, 512), rng.normal(0, 0.5, 512).cumsum()
    signals[:2, 0] = 10 * np.exp(1j * phase), np.exp(3j * phase)
    found = peak_histories(signals, np.array([100.0, 301, 500]), np.full(3, 2.0))
    assert found["locking"] == pytest.approx([0, 1, 0], abs=0.1) and found["leading"] == pytest.approx([1, 0, 0])
    assert found["kurtosis"] == pytest.approx([1, 1, 2], rel=0.15) and found["over leader"][1] == pytest.approx(0.1)
    assert found["overall persistence"] == pytest.approx([100, 1, 1], rel=0.15) and found["steadiness"][1] < 0.3


def test_two_close_modes_tell_their_shares_in_each_other():
    rng, bins, poles = np.random.default_rng(0), np.arange(4000, 8001), np.array([[5900, 60], [6100, 90]])
    peaks = bins**2 / (poles[:, :1] ** 2 - bins**2 + 2j * poles[:, 1:] * bins)
    records = ([[1, 0.2], [-0.1, 1]] @ (peaks * noise(rng, 2, 4001)) + 0.5 * noise(rng, 2, 4001) for _ in range(30))
    shares, variances = np.transpose([untangle(signals, 4000, poles) for signals in records], (1, 0, 2))
    assert np.median(shares, 0) == pytest.approx([0.2, -0.1], abs=0.015)
    assert shares.std(0) == pytest.approx(np.sqrt(variances.mean(0)), rel=0.5)


def test_an_equaliser_is_a_polynomial_gain_also_in_the_mirror_image():
    band = Baseband.around(1001, 480, 60)
    part = noise(np.random.default_rng(0), 501)[band.bins].astype(np.complex64)
    across = (np.arange(501)[band.bins] - 480) * 2 / band.size
    assert band.samples(part, [1, 0.5, -2]) == pytest.approx(
        band.samples(part * (1 + 0.5 * across - 2 * across**2)), abs=1e-5
    )


def test_cross_spectra_are_means_over_the_groups():
    spectrum, edges = noise(np.random.default_rng(0), 7, 1500), [2, 3, 10, 1500]
    expected = [(part @ part.conj().T).real / part.shape[1] for part in np.split(spectrum, edges, axis=1)[1:-1]]
    assert cross_spectra(spectrum, edges) == pytest.approx(np.array(expected), abs=1e-6)


def test_leading_directions_span_the_strong_motion():
    rng = np.random.default_rng(0)
    shapes, weights = noise(rng, 3, 200), rng.uniform(1, 5, 200)
    rows = (shapes.T @ noise(rng, 3, 900) + noise(rng, 200, 900)) / weights[:, None]
    assert mac(leading_directions(rows, weights, 8), shapes).sum(0).min() > 0.99


@pytest.mark.parametrize("gap", [False, True])
def test_a_trend_is_removed_from_the_samples_that_are_present(gap):
    time = np.arange(1003)
    wave, absent = np.sin(0.9 * time), (time // 100 == 2) & gap
    samples = np.where(absent, np.nan, 5 - 0.01 * time + wave)
    sizes = remove_trend(samples, absent if gap else None)
    assert samples[~absent] == pytest.approx(wave[~absent], abs=0.02) and np.isnan(samples[absent]).all()
    assert sizes == pytest.approx([np.nansum(samples**2), np.nanmax(samples**2)])


@pytest.mark.parametrize(("start", "drift"), [(0, 0), (7.5, 0), (-3.2, 2e-5), (0.3, -2e-3)])
def test_resampling_is_exact_nearly_to_the_nyquist_frequency(start, drift):
    def wave(time):
        return np.exp(-(((time - 2500) / 600) ** 2)) * (np.cos(0.3 * time) + np.cos(3.12 * time))

    time = np.arange(5001)
    assert resampled(wave(time), start, drift, 4999) == pytest.approx(wave(start + (1 + drift) * time[:4999]), abs=3e-4)


def test_runs_reach_both_ends():
    assert runs(np.array([1, 1, 0, 1], bool)).tolist() == [[0, 2], [3, 4]] and runs(np.zeros(3, bool)).shape == (0, 2)


def test_a_moving_frequency_is_noticed_and_followed():
    fixed, path = ring(noise(np.random.default_rng(0), 6000), -0.1), 0.2 * np.sin(np.arange(6000) / 500)
    moving, states = fixed * np.exp(1j * path.cumsum()), -0.1 + 1j * np.linspace(-0.5, 0.5, 25)
    assert wavering(fixed, 4) < 2.5 < wavering(moving, 4)
    found = resonance_path(moving, whole(moving), 40, np.arange(-7, 8), states, [], [])
    assert np.std(found.centres - path[found.middles.astype(int)]) < 0.04


def test_a_fixed_frequency_between_two_states_is_no_path_in_a_long_record():
    rng = np.random.default_rng(0)
    fixed, states = ring(noise(rng, 100_000), -0.1), -0.1 + 1j * np.linspace(-0.5, 0.5, 24)
    assert resonance_path(fixed, whole(fixed), 40, np.arange(-7, 8), states, [], []) is None


def test_loudness_and_amplification_are_their_formulas():
    series = ring(noise(np.random.default_rng(0), 501), -0.1)
    power, smooth, least, variance = loudness(series, 12, 0.25)
    assert smooth == pytest.approx(ndimage.uniform_filter1d(abs(series) ** 2, 12))
    assert least == pytest.approx(0.25 * smooth @ smooth / smooth.sum())
    assert variance == pytest.approx(np.log(abs(series[smooth > least])).var(), rel=1e-5)
    load = (abs(series[1:] - 0.9 * series[:-1]) ** 2).reshape(-1, 50).sum(1)
    assert amplification(series, 0.9, 50) == pytest.approx(power[:-1].reshape(-1, 50).sum(1) / load)


def test_lines_that_come_and_go_show_in_the_load():
    rng = np.random.default_rng(0)
    load, lines = noise(rng, 6000), 3 * np.exp(1j * rng.uniform(-3, 3, 30).repeat(200).cumsum())
    white, lined = (passing_lines(ring(own, -0.1), np.exp(-0.1), 16) for own in (load, load + lines))
    assert abs(white) < 0.05 and lined > 0.2


def test_local_poles_shut_out_a_neighbour():
    series = np.exp(np.outer(np.arange(200), POLES)).sum(1)
    found = local_poles(series, np.arange(200) == 199, POLES, 5)
    assert found.poles == pytest.approx(np.full(37, POLES[0])) and found.missing.nonzero()[0].tolist() == [36]
    assert found.levels == pytest.approx(-0.02 * (9.5 + 5 * np.arange(37)))


@pytest.mark.parametrize("gaps", [0, 1])
def test_a_transfer_gives_its_poles_beside_a_known_tail(gaps):
    rng, bins = np.random.default_rng(gaps), np.arange(200, 501)
    ground, shapes, poles = noise(rng, 2, 301), rng.standard_normal((3, 5)), np.array([300 + 6j, 420 + 0.03j, 180 + 5j])
    impulses = np.exp(-2j * np.pi * np.outer([0, 0.3, 0.31], bins))
    responses = rng.standard_normal((3, 3)) @ np.vstack([ground, impulses[:1]]) / (bins - poles[:, None])
    outputs = shapes.T @ responses + ground[0] * bins / 900 + gaps * impulses[2] + 0.003 * noise(rng, 5, 301)
    model = TransferModel(200, ground, impulses[:1], impulses[1:][:gaps], 4, poles[2:], impulses[2:][:gaps])
    fit = fit_transfer(model, outputs, outputs, (200, 400))
    assert np.sort(fit.poles) == pytest.approx(poles[:2], abs=0.05)
    (first,) = fit.described
    assert abs(fit.poles[first] - poles[0]) < 4 * fit.figures[0, 0] ** 0.5 and mac(fit.shapes[0], shapes[0]) > 0.9999
    assert 0.0025 < fit.residual.std() < 0.004 < 0.01 < fit.residual_without(fit.described).std()


@pytest.mark.parametrize(
    "call",
    [
        lambda: band_poles(np.ones((2, 99)), np.ones(3), np.zeros(99, bool)),
        lambda: cross_spectra(np.ones((2, 9)), [0, 10]),
        lambda: Baseband.around(1000, 200, 50).samples(np.ones(5, complex)),
        lambda: local_poles(np.ones(99), np.zeros(98, bool), POLES, 2),
        lambda: passing_lines(np.ones(9), 1, 16),
        lambda: remove_trend(np.ones(9), np.zeros(8, bool)),
        lambda: resampled(np.ones(9), np.nan, 0, 9),
    ],
)
def test_sizes_that_do_not_fit_are_refused(call):
    with pytest.raises(ValueError, match=r"must|not"):
        call()
