"""Velocities and displacements beside accelerations."""

import numpy as np
import pytest

import modalfw
from helpers import chain
from helpers.five_modes import assert_five_modes
from modalfw import Engine, Record

INTEGRALS = {"m/s^2": (0, 1), "g": (0, 9.80665), "mm/s": (1, 1e-3), "in/s": (1, 0.0254), "mm": (2, 1e-3)}


def measured(units, noise=0.0):
    """Accelerations in m/s^2, and the record in these units. It does not end as it starts."""
    motion = chain.respond(np.random.default_rng(0).standard_normal((40_000, 5)))
    times, sizes = np.transpose([INTEGRALS[unit] for unit in units])
    turn = 2j * np.pi * np.fft.rfftfreq(len(motion), 1 / chain.FS).clip(1e-9)[:, None]
    spectrum = np.fft.rfft(motion, axis=0) * (np.abs(turn) > 1e-6)
    values = np.fft.irfft(spectrum / turn**times, axis=0)[:30_000] / sizes
    values += noise * values.std(0) * np.random.default_rng(1).standard_normal(values.shape)
    return motion[:30_000], Record(values, chain.FS, units=units)


@pytest.mark.parametrize("units", [["mm", "mm/s", "g", "in/s", "m/s^2"], ["mm/s"] * 5, ["mm"] * 5])
def test_shapes_are_on_one_scale(units):
    result = modalfw.identify(measured(units, noise=0.02)[1])
    assert_five_modes(result)
    assert "differentiated" in result.warnings[-1] and "cannot be converted" not in str(result.warnings)


@pytest.mark.parametrize(("units", "size"), [(["mm", "mm/s", "g", "in/s", "m/s^2"], 9.80665), (["mm"] * 5, 1)])
def test_the_scale_is_true_up_to_the_ends(units, size):
    motion, record = measured(units)
    cleaned = Engine(lazy=True).clean(record)
    error = size * cleaned.scale * cleaned.signals.values - motion
    assert error.std() < 0.02 * motion.std() and np.abs(error).max() < 3 * motion.std()


def test_responses_are_accelerations():
    motion, record = measured(["mm"] * 5)
    given, wanted = modalfw.identify(record), modalfw.identify(Record(motion, chain.FS))
    assert given.responses().std(1) == pytest.approx(wanted.responses().std(1), rel=0.02)


def test_gaps_raise_no_blows():
    motion, record = measured(["mm", "mm/s", "m/s^2", "mm", "mm/s"])
    values = record.acceleration + np.array([500, 0, 0, 0, 0])
    values[5000:5003, 0] = values[9000:9100] = values[20_000:22_000, 3] = np.nan
    record = record.replace(acceleration=values)
    cleaned = Engine(lazy=True).clean(record)
    assert cleaned.scale * np.abs(cleaned.signals.values).max() < 1.5 * np.abs(motion).max()
    assert_five_modes(modalfw.identify(record))


def test_what_cannot_be_converted_is_still_said():
    record = measured(["mm/s"] * 5)[1].replace(units=["V", *["mm/s"] * 4])
    assert "cannot be converted" in Engine(lazy=True).clean(record).warnings[0]


def test_the_cleaner_none_does_not_convert():
    record = measured(["mm"] * 5)[1]
    cleaned = Engine(cleaner="none", lazy=True).clean(record)
    np.testing.assert_allclose(cleaned.scale * cleaned.signals.values, record.acceleration, rtol=1e-5)
