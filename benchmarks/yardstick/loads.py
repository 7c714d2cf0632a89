"""Loads [T, D] that any structure may be under. Each takes its shape, the rate and the first natural frequency."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy import signal

from .series import turbulence, wander

Shape = tuple[int, int]


def walking(
    rng: Generator, t: np.ndarray, count: int, pace_hz: tuple[float, float], crossing_s: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each walker's time on the deck, share of the way and force. The paces have a mean and a deviation."""
    for start in rng.uniform(-crossing_s, t[-1], count):
        on = (t > start) & (t < start + crossing_s)
        if on.sum() > 16:
            phase = 2 * np.pi * np.cumsum(rng.normal(*pace_hz) * (1 + 0.01 * wander(rng, on.sum(), 3 / t[1]))) * t[1]
            force = sum(size * np.sin(k * phase + rng.uniform(0, 7)) for k, size in enumerate((0.4, 0.1, 0.06), 1))
            yield on, (t[on] - start) / crossing_s, force


def gusts(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    wind = turbulence(rng, shape, 0.5 * first_hz / fs)
    return wind * np.exp(0.6 * wander(rng, shape[0], 20 * fs / first_hz))[:, None]


def knocks(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    load, count = np.zeros(shape), rng.integers(10, 200)
    load[rng.integers(shape[0], size=count), rng.integers(shape[1], size=count)] = rng.lognormal(0, 0.8, count)
    return load


def one_point(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    """A band of noise at one place, as from a duct or a road joint."""
    band = signal.butter(4, np.sort(rng.uniform(0.02, 0.45, 2)) + np.array([0, 0.03]), "band", fs=1, output="sos")
    return np.outer(signal.sosfilt(band, rng.standard_normal(shape[0])), np.arange(shape[1]) == rng.integers(shape[1]))


def paces(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    load, pace = np.zeros(shape), first_hz * rng.uniform(0.4, 1.1)
    for on, way, force in walking(rng, np.arange(shape[0]) / fs, rng.integers(8, 80), (pace, 0.08 * pace), 60 / pace):
        load[on] += force[:, None] * np.clip(1 - np.abs(np.linspace(0, 1, shape[1]) - way[:, None]) * 6, 0, None)
    return load


def rotor(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    speed = first_hz * rng.uniform(0.3, 2.5)
    turns = np.cumsum(speed * (1 + 10 ** rng.uniform(-3, -1.3) * wander(rng, shape[0], 50 * fs / first_hz))) / fs
    orders = [k for k in (1, 2, 3, 4, 6) if k * turns[-1] / shape[0] < 0.45]
    return sum(
        np.outer(np.sin(2 * np.pi * k * turns) / k, rng.normal(size=shape[1]) * (rng.random(shape[1]) < 0.2))
        for k in orders
    )


LOADS = {load.__name__: load for load in (gusts, knocks, one_point, paces, rotor)}
