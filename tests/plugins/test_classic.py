"""`ssi`, `efdd` and `peak-rdt` on Chain5, with default settings."""

import numpy as np
import pytest

from helpers import chain
from modalfw import Engine, InputError, Record
from modalfw.data.mode import mac

METHODS = [("ssi", "none"), ("efdd", "none"), ("ssi", "peak-rdt")]


def identify(values, fs, decomposer, estimator="none", **options):
    engine = Engine(decomposer=decomposer, estimator=estimator, shape_encoder="none", options={decomposer: options})
    return engine.identify(Record(values, fs))


def assert_five_modes(result, tolerance=0.01, damping=(0.012, 0.028)):
    np.testing.assert_allclose([mode.frequency_hz for mode in result.modes], chain.FREQUENCIES, rtol=tolerance)
    for mode, shape in zip(result.modes, chain.SHAPES, strict=True):
        assert damping[0] < mode.damping_ratio < damping[1]
        assert mac(mode.sensor_shape[:5], shape) > 0.98


@pytest.mark.parametrize(("decomposer", "estimator"), METHODS)
def test_ambient_record(decomposer, estimator):
    assert_five_modes(identify(chain.ambient(), chain.FS, decomposer, estimator))


@pytest.mark.parametrize(("decomposer", "estimator"), METHODS)
def test_record_sampled_a_hundred_times_faster_than_its_modes(decomposer, estimator):
    assert_five_modes(identify(chain.ambient(400, fs=1000), 1000, decomposer, estimator))


def test_ssi_on_a_free_decay():
    assert_five_modes(identify(chain.free_decay(), chain.FS, "ssi"), 0.001, (0.019, 0.021))


def test_efdd_on_a_free_decay_finds_the_modes_that_peak():
    """The fifth mode is only a shoulder of the fourth in so short a record."""
    modes = identify(chain.free_decay(), chain.FS, "efdd").modes
    np.testing.assert_allclose([mode.frequency_hz for mode in modes], chain.FREQUENCIES[:4], rtol=0.01)
    np.testing.assert_allclose([mode.damping_ratio for mode in modes], chain.DAMPING, rtol=0.1)


@pytest.mark.parametrize("decomposer", ["ssi", "efdd"])
def test_many_channels(decomposer):
    values, rng = chain.ambient(), np.random.default_rng(1)
    mixed = np.hstack([values, values @ rng.standard_normal((5, 59))])
    assert_five_modes(identify(mixed + 0.02 * mixed.std() * rng.standard_normal(mixed.shape), chain.FS, decomposer))


@pytest.mark.parametrize("decomposer", ["ssi", "efdd"])
def test_rejected_candidates_have_reasons(decomposer):
    result = identify(chain.ambient(), chain.FS, decomposer, max_damping=0.005)
    assert not result.modes
    too_damped = [candidate.frequency_hz for candidate in result.rejected if "damping" in candidate.reason]
    assert all(np.abs(np.array(too_damped) / frequency - 1).min() < 0.01 for frequency in chain.FREQUENCIES)


@pytest.mark.parametrize(
    ("options", "cause"), [({"rows": 3}, "no option 'rows'"), ({"block_rows": 2.5}, "whole number")]
)
def test_wrong_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        identify(chain.ambient(), chain.FS, "ssi", **options)
