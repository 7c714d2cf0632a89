"""Random series for loads, and readings by a clock that runs wrong."""

import numpy as np
from numpy.random import Generator
from scipy import signal

TURBULENCE_SLOPE = -5 / 12  # derived: the amplitude, in 1 + f^2, of a power that falls as f^(-5/3)
OVERSAMPLING = 16  # before linear interpolation


def wander(rng: Generator, samples: int, memory: int) -> np.ndarray:
    """A smooth series of unit variance that forgets itself in `memory` samples."""
    cycles = np.fft.rfftfreq(samples) * memory
    series = np.fft.irfft(np.fft.rfft(rng.standard_normal(samples)) / (1 + (2 * np.pi * cycles) ** 2), samples)
    return (series - series.mean()) / series.std()


def turbulence(rng: Generator, shape: tuple[int, int], corner: float) -> np.ndarray:
    """Noise [T, D] of unit variance, flat below `corner`, which is in cycles a sample."""
    gain = (1 + (np.fft.rfftfreq(shape[0]) / corner) ** 2) ** TURBULENCE_SLOPE
    series = np.fft.irfft(np.fft.rfft(rng.standard_normal(shape), axis=0) * gain[:, None], shape[0], axis=0)
    return series / series.std()


def reddened(white: np.ndarray, pole: float) -> np.ndarray:
    """y[t] = pole y[t - 1] + white[t]"""
    return signal.lfilter([1], [1, -pole], white, axis=0)


def read_at(values: np.ndarray, clocks: list[np.ndarray]) -> np.ndarray:
    """Each channel of `values` [T, S] at the times of its own clock, which are in samples."""
    fine = signal.resample_poly(values, OVERSAMPLING, 1, axis=0)
    ticks = np.arange(len(fine))
    return np.transpose([np.interp(OVERSAMPLING * at, ticks, one) for at, one in zip(clocks, fine.T, strict=True)])
