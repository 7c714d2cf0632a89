"""Identifying a record of Chain5 with default settings, and what it must give."""

import numpy as np
import pytest

import modalfw
from helpers import chain

ALL = slice(None)


def identify(acceleration, fs=chain.FS, **settings):
    return modalfw.identify(modalfw.Record(acceleration, fs), **settings)


def frequencies(result):
    return [mode.frequency_hz for mode in result.modes]


def assert_five_modes(result, channels=ALL):
    assert frequencies(result) == pytest.approx(chain.FREQUENCIES, rel=0.01)
    for mode, shape in zip(result.modes, chain.SHAPES, strict=True):
        assert 0.012 <= mode.damping_ratio <= 0.028
        assert modalfw.mac(mode.sensor_shape[channels], shape[channels]) >= 0.98


def noisy(values, share, seed=100):
    return values + share * values.std() * np.random.default_rng(seed).standard_normal(values.shape)
