"""Gaps, clipping and interpolation."""

import numpy as np
import pytest
from scipy import interpolate

from helpers import chain
from helpers.five_modes import assert_five_modes, identify, noisy
from modalfw import InputError, Record
from modalfw_plugins.cleaners.standard.cleaner import clean


def losing(values, lost, period):
    return np.where(np.arange(len(values))[:, None] % period < period - lost, values, np.nan)


def restored(values, fs=chain.FS):
    cleaned = clean(Record(values, fs))
    return cleaned.scale * cleaned.signals.values, cleaned.signals.missing


@pytest.mark.parametrize(("channels", "tolerance"), [(2, 0.01), (slice(None), 0.03)], ids=["one channel", "all"])
def test_one_gap_leaves_the_damping_as_it_is(channels, tolerance):
    damping = np.zeros((2, 5))
    for seed in range(30):
        whole = chain.ambient(seed=seed)
        gapped = whole.copy()
        gapped[10_000:10_100, channels] = np.nan
        damping += [[mode.damping_ratio for mode in identify(values).modes] for values in (whole, gapped)]
    assert damping[1] == pytest.approx(damping[0], rel=tolerance)


@pytest.mark.parametrize(("fs", "lost", "period"), [(100.0, 6, 100), (50.0, 1, 10), (50.0, 50, 500)])
def test_samples_lost_at_even_intervals(fs, lost, period):
    result = identify(losing(chain.ambient(fs=fs), lost, period), fs)
    assert_five_modes(result)
    assert not result.harmonics_hz and len(result.warnings) == 1 and "more places" in result.warnings[0]


def test_a_gap_in_one_channel_is_filled_from_the_others():
    whole = chain.ambient(120)
    gapped = whole.copy()
    gapped[3000:3100, 2] = np.nan
    values, missing = restored(gapped)
    assert (values - whole)[3000:3100, 2].std() < 0.6 * whole[:, 2].std() and not missing.any()


def test_a_draw_is_as_loud_as_its_surroundings():
    force = np.random.default_rng(0).standard_normal((12_000, 5)) * np.repeat([1, 20], 6000)[:, None]
    whole = chain.respond(force)[2000:]
    values, _ = restored(losing(whole, 10, 100))
    lost = np.arange(len(whole)) % 100 >= 90
    for part in (slice(3900), slice(4100, None)):
        assert values[part][lost[part]].std() == pytest.approx(whole[part][lost[part]].std(), rel=0.15)


@pytest.mark.parametrize("gap", [slice(700), slice(-700, None), slice(3000, 3100), slice(2000, 3000)])
def test_a_long_gap_of_all_channels_is_marked(gap):
    gapped = chain.ambient(120)
    gapped[gap] = np.nan
    values, missing = restored(gapped)
    assert np.array_equal(missing, np.isnan(gapped[:, 0])) and np.abs(values[gap]).max() < 1.5 * np.nanmax(gapped)


def test_too_little_between_the_gaps():
    gapped = chain.ambient(20)
    gapped[100:900] = np.nan
    with pytest.raises(InputError, match="Outside its gaps, the record has 200 samples"):
        restored(gapped)


@pytest.mark.parametrize(("limit", "noise", "lead"), [(0.3, 0, 0), (0.05, 0.003, 0), (0.2, 0.003, 200)])
def test_clipped_decay(limit, noise, lead):
    decay = noisy(np.pad(chain.free_decay(), ((lead, 0), (0, 0))), noise)
    limit *= np.abs(decay).max()
    result = identify(decay.clip(-limit, limit))
    assert_five_modes(result)
    assert [mode.damping_ratio for mode in result.modes] == pytest.approx([0.02] * 5, rel=0.05)
    assert "clipped" in result.warnings[0]


@pytest.mark.parametrize(("fs", "degree"), [(150, 1), (128, 1), (200, 3)])
def test_upsampling(fs, degree):
    slow = chain.ambient()
    spline = interpolate.make_interp_spline(np.arange(len(slow)) / chain.FS, slow, degree)
    result = identify(spline(np.arange(599 * fs) / fs).round(3), fs)
    assert_five_modes(result)
    assert len(result.warnings) == 1 and "only 50 new values a second" in result.warnings[0]


def test_a_rattle_is_no_interpolation():
    rattle = np.random.default_rng(0).standard_normal((6000, 2)) * (1 + np.cos(0.8 * np.arange(6000)))[:, None]
    assert not clean(Record(rattle, chain.FS)).warnings


def test_too_few_samples_to_fill_in_the_rest():
    values = chain.ambient(60)
    values[np.random.default_rng(0).random(values.shape) < 0.9] = np.nan
    with pytest.raises(InputError, match="90% of the samples are missing"):
        restored(values)


def test_noise_on_two_levels_is_not_clipped():
    assert not clean(Record(np.random.default_rng(0).binomial(1, 0.2, (3000, 3)), chain.FS)).warnings


@pytest.mark.parametrize("edge", [slice(300), slice(-300, None)], ids=["start", "end"])
def test_a_gap_at_the_edge_is_not_extrapolated(edge):
    values = 1e-3 * np.random.default_rng(0).standard_normal((6000, 5))
    values[2000:3500] += chain.free_decay()
    values[edge] = np.nan
    cleaned = clean(Record(values, chain.FS))
    assert cleaned.signals.missing[edge].all()
    assert cleaned.scale * np.abs(cleaned.signals.values[edge]).max() < 5e-3
