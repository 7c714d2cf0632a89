"""Short, noisy records of one structure."""

import numpy as np
import pytest

import modalfw
from helpers.populations import glimpse
from modalfw import Engine, testing, training
from modalfw.simulation import score
from modalfw_plugins.populations.shared_modes import SharedModes

MEMBERS, NEWCOMERS = range(40), range(40, 58)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Two structures with the same channels."""
    records = [glimpse(index)[0] for index in MEMBERS] + [glimpse(index, 4)[0] for index in range(9)]
    return training.fit(iter(records), tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def engine(fitted):
    return Engine(model=fitted.folder)


def test_weak_modes_are_found_and_sharpened(engine):
    alone, together = (
        score((truth, one.identify(record).modes) for record, truth in map(glimpse, NEWCOMERS))
        for one in (Engine(), engine)
    )
    assert together.found_pct > 95 > alone.found_pct + 10
    assert together.spurious_per_record <= 0.1
    assert together.frequency_error_pct < alone.frequency_error_pct / 1.5
    assert together.damping_error_pct < alone.damping_error_pct / 1.5
    assert together.frequency_coverage_pct > 88


def test_two_structures_are_told_apart_and_numbered_apart(fitted):
    entries = fitted.census.entries
    assert [entry.membership.design for entry in entries] == [1] * 40 + [2] * 9
    assert max(max(entry.modes) for entry in entries[:40]) < min(min(entry.modes) for entry in entries[40:])


def test_only_the_damaged_are_unusual(fitted):
    assert [index for index, entry in enumerate(fitted.census.entries) if entry.membership.unusual] == [9, 19, 29, 39]


def test_an_absent_mode_is_not_seen_and_not_filled_in(engine):
    for record, truth in map(glimpse, (40, 41, 42)):
        spectrum = np.fft.rfft(record.acceleration, axis=0)
        near = np.abs(np.fft.rfftfreq(len(record.acceleration), 1 / record.fs) / truth.frequency_hz[1] - 1) < 0.12
        spectrum[near] = spectrum[-near.sum() :]  # where there is only noise
        result = engine.identify(record.replace(acceleration=np.fft.irfft(spectrum, axis=0)))
        assert dict(result.population.not_seen)[2] == pytest.approx(truth.frequency_hz[1], rel=0.01)
        assert 2 not in [mode.population_mode for mode in result.modes]


@pytest.mark.parametrize("colour", [0, 1])
def test_noise_has_no_modes(engine, colour):
    record, rng = glimpse(0)[0], np.random.default_rng(0)
    for _ in range(5):
        noise = rng.standard_normal(record.acceleration.shape)
        result = engine.identify(record.replace(acceleration=noise.cumsum(0) if colour else noise))
        assert (result.modes, result.population) == ((), None)


def test_channels_may_change_places_or_drop_out(engine):
    record = glimpse(41)[0]
    whole = {mode.population_mode: mode.frequency_hz for mode in engine.identify(record).modes}
    for channels in ([3, 2, 1, 0], [0, 1, 3]):
        modes = engine.identify(record.pick(channels)).modes
        assert len(modes) >= len(whole) - 1
        assert [mode.frequency_hz for mode in modes] == pytest.approx(
            [whole[m.population_mode] for m in modes], rel=0.01
        )


def test_a_band_hides_modes_without_calling_them_unseen(fitted):
    record, truth = glimpse(41)
    result = modalfw.identify(record, model=fitted.folder, band=(0, 1.1 * truth.frequency_hz[1]))
    assert ([mode.population_mode for mode in result.modes], result.population.not_seen) == ([1, 2], ())


def test_tracking_follows_weak_modes_through_more_records(engine):
    records = [glimpse(index)[0] for index in NEWCOMERS if index % 10 != 9]
    alone, together = (modalfw.track(records, baseline=10, engine=one).to_dataframe() for one in (Engine(), engine))
    assert together.groupby("mode").size().min() > alone.groupby("mode").size().min()
    assert len(together) > 1.1 * len(alone)


def test_it_keeps_the_contract():
    testing.check_population(SharedModes)
