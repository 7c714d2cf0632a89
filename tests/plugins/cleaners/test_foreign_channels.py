"""Channels that do not move with the rest."""

import numpy as np
import pytest
from scipy import signal

import modalfw
from helpers import chain
from helpers.five_modes import noisy
from helpers.places import MEASURED, needs_measurements
from modalfw import Engine, Record


def cleaned(values, **arguments):
    return Engine(lazy=True).clean(Record(noisy(values, 0.05), chain.FS, **arguments))


@pytest.fixture(scope="module")
def two_structures():
    return np.hstack([chain.ambient(), signal.resample_poly(chain.ambient(720, seed=1), 5, 6, axis=0)])


def test_a_channel_from_another_structure(two_structures):
    found = cleaned(two_structures[:, :6])
    assert found.signals.foreign == (5,) and found.kept.all()
    assert len(found.warnings) == 1 and "'ch6': no motion in common" in found.warnings[0]


def test_a_channel_from_a_twin_structure():
    assert cleaned(np.c_[chain.ambient(), chain.ambient(seed=1)[:, 4]]).signals.foreign == (5,)


def test_a_slow_foreign_channel_is_left_out():
    wind = np.interp(np.arange(30_000) / 10, np.arange(3001), np.random.default_rng(1).standard_normal(3001))
    found = Engine(lazy=True).clean(Record(np.c_[chain.ambient(), wind], chain.FS))
    assert found.kept.tolist() == [True] * 5 + [False] and not found.signals.foreign
    assert len(found.warnings) == 1 and "'ch6': slower" in found.warnings[0]


def test_positions_are_those_in_the_signals(two_structures):
    values = two_structures[:, :6] * [1, np.nan, 1, 1, 1, 1]
    record = Record(values, chain.FS, ground_channels=[0])
    assert Engine(lazy=True).clean(record).signals.foreign == (3,)


@pytest.mark.parametrize("channels", [range(7), [0, 5], [0, 1, 2, 2]])
def test_directions_that_are_independent_or_alike(two_structures, channels):
    assert not cleaned(two_structures[:, list(channels)]).warnings


DRAWN = {
    "nodes": np.outer(np.arange(5), [0, 0, 1]),
    "edges": np.c_[:4, 1:5],
    "sensor_nodes": [0, 1, 2, 3, 4, 0],
    "sensor_directions": [[1, 0, 0]] * 5 + [[0, 1, 0]],
}


@pytest.mark.parametrize("told", [DRAWN, {"channel_names": ["1x", "2x", "3x", "4x", "5x", "1y"]}])
def test_the_only_sensor_of_its_direction(two_structures, told):
    assert not cleaned(two_structures[:, :6], **told).warnings


@needs_measurements
def test_guanhe():
    result = modalfw.identify(modalfw.read(MEASURED / "guanhe/deck.npz"))
    assert any("'ch11'" in warning and "no motion in common" in warning for warning in result.warnings)
    assert any(mode.frequency_hz == pytest.approx(1.56, rel=0.01) for mode in result.modes)
