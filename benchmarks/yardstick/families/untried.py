"""Loads that nothing was tuned or trained on. Whoever tunes on one should move it to `hard`, and write another."""

import numpy as np
from numpy.random import Generator

from ..loads import Shape
from ..series import wander
from ..survey import Case
from .hard import medley


def trains(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    """Evenly spaced axles cross the structure, at a speed of their own for each train."""
    load, t, places = np.zeros(shape), np.arange(shape[0]) / fs, np.linspace(0, 1, shape[1])
    for start in rng.uniform(0, t[-1], rng.integers(6, 30)):
        axle_hz, crossing_s = first_hz * rng.uniform(0.3, 1.5), rng.uniform(2, 5) / first_hz
        for axle in start + np.arange(rng.integers(8, 40)) / axle_hz:
            on = slice(int(axle * fs), int((axle + crossing_s) * fs))
            load[on] += np.clip(1 - 8 * np.abs((t[on, None] - axle) / crossing_s - places), 0, None)
    return load


def waves(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    """A sea with a JONSWAP spectrum whose peak lies under the first mode, with its drag, on a part of the structure."""
    ratio = np.fft.rfftfreq(shape[0], 1 / fs).clip(1e-3) / (first_hz * rng.uniform(0.3, 0.8))
    power = ratio**-5 * np.exp(-1.25 / ratio**4) * 3.3 ** np.exp(-((ratio - 1) ** 2) / 0.013)
    sea = np.fft.irfft(np.fft.rfft(rng.standard_normal(shape[0])) * np.sqrt(power), shape[0])
    return np.outer(sea + 0.3 * sea * np.abs(sea) / sea.std(), np.arange(shape[1]) < shape[1] / 3)


def bells(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    """Three bells swing for a part of the record, each with its odd harmonics."""
    t, force = np.arange(shape[0]) / fs, np.zeros(shape[0])
    for _ in range(3):
        turns = np.cumsum(first_hz * rng.uniform(0.25, 0.5) * (1 + 0.004 * wander(rng, len(t), 10 * fs))) / fs
        ringing = np.clip(rng.uniform(2, 4) - np.abs(t / t[-1] - rng.uniform(0.1, 0.4)) * 30, 0, 1)
        force += ringing * sum(np.sin(2 * np.pi * k * turns) * 0.6**k for k in (1, 3, 5, 7))
    return np.outer(force, np.arange(shape[1]) == shape[1] - 1)


def piling(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    """Blows at nearly even intervals, which reach the whole structure through the ground."""
    force, interval = np.zeros(shape[0]), rng.uniform(1.5, 6) * fs / first_hz
    force[np.cumsum(rng.normal(interval, 0.02 * interval, int(0.9 * shape[0] / interval))).astype(int)] = 1
    return np.outer(np.convolve(force, np.hanning(5), "same"), rng.uniform(0.5, 1, shape[1]))


def spin_cycles(rng: Generator, shape: Shape, fs: int, first_hz: float) -> np.ndarray:
    """An unbalanced drum runs up through the lowest modes and coasts down, several times."""
    cycle = np.arange(shape[0]) / shape[0] * rng.integers(4, 16) % 1
    speed = np.interp(cycle, [0.1, 0.3, 0.5, 0.9], [0, 1, 1, 0])
    force = speed**2 * np.sin(2 * np.pi * np.cumsum(speed * first_hz * rng.uniform(2, 6)) / fs)
    return np.outer(force, np.arange(shape[1]) == rng.integers(shape[1]))


def strangers(rng: Generator) -> Case:
    """The structures of `medley`, under white noise and two of these loads."""
    return medley(rng, loads={load.__name__: load for load in (trains, waves, bells, piling, spin_cycles)})
