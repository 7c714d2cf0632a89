"""Girders under white noise in records of unlike sizes, so that speed is not judged on one kind alone."""

import numpy as np
from numpy.random import Generator

from ..structures import GIRDER_STIFFNESS, Z, girder
from ..survey import DAMPING, Case, Survey, sensors_on


def _girder_record(rng: Generator, seconds: int, fs: int, channels: int, modes: int, top_hz: float) -> Case:
    """Four spans with only their lowest `modes`, of which the last lies at `top_hz`."""
    span_m, span_elements, noise = (22, 40), 12, 0.1
    x = np.r_[0, np.cumsum(np.repeat(rng.uniform(*span_m, 4) / span_elements, span_elements))]
    bridge = girder(x, GIRDER_STIFFNESS * rng.uniform(0.7, 1.3, len(x) - 1), span_elements, modes)
    bridge = bridge.retuned(top_hz * bridge.omega[0] / bridge.omega[-1])
    nodes = [rng.choice(part) for part in np.array_split(np.flatnonzero(~bridge.fixed[:, 2]), channels)]
    survey = Survey(bridge, rng.uniform(*DAMPING, modes), sensors_on(nodes, [Z]), fs)
    return survey.under_white_noise(rng, seconds, noise, period=1)


def minute(rng: Generator) -> Case:
    return _girder_record(rng, seconds=60, fs=50, channels=4, modes=4, top_hz=10)


def crowded(rng: Generator) -> Case:
    """Far more modes than channels."""
    return _girder_record(rng, seconds=1200, fs=100, channels=4, modes=16, top_hz=38)


def hour(rng: Generator) -> Case:
    return _girder_record(rng, seconds=3600, fs=50, channels=8, modes=8, top_hz=18)


def oversampled(rng: Generator) -> Case:
    return _girder_record(rng, seconds=120, fs=512, channels=6, modes=6, top_hz=20)


def array(rng: Generator) -> Case:
    return _girder_record(rng, seconds=300, fs=100, channels=24, modes=12, top_hz=38)
