"""The soil's own resonance: a peak in the spectrum of the ground motion, averaged over a fixed share of frequency."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from modalfw.dsp import energy

_STEP = 0.02  # in log frequency; chosen
_SMOOTHING = 4.0  # steps; chosen: well under the half-width of a soil's peak
_LOWEST_BIN = 8  # chosen: an average lower down has too few bins
_LEAST_DB = 3.0  # of prominence; chosen
_CHANCE_DB = 25.0  # over the root of the bins averaged: what a short burst of white noise reaches; tuned
_WIDEST = 3.0  # ratio of frequencies across a peak; chosen: wider is a pass band


class Soil(NamedTuple):
    """A peak and its sides, in bins."""

    centre: float
    low: float
    high: float


def soil_resonance(base: np.ndarray) -> Soil | None:
    """The highest clear peak of the ground's spectrum [G, F]."""
    steps = (np.log(np.arange(_LOWEST_BIN, base.shape[1]) / _LOWEST_BIN) / _STEP).astype(int)
    sums = np.bincount(steps, energy(base[:, _LOWEST_BIN:]).sum(0)), np.bincount(steps).astype(float)
    power, count = (ndimage.gaussian_filter1d(part, _SMOOTHING, mode="constant") for part in sums)
    level = 10 * np.log10(power / count + 1e-100)
    least = _LEAST_DB + _CHANCE_DB / np.sqrt(count * _SMOOTHING * 2 * np.sqrt(np.pi) * len(base))
    peaks, found = signal.find_peaks(level, prominence=least)
    bases = found["left_bases"], found["right_bases"]
    sides = signal.peak_widths(level, peaks, 1, (np.full(len(peaks), _LEAST_DB), *bases))[2:]
    centres, lows, highs = _LOWEST_BIN * np.exp(_STEP * (np.array([peaks, *sides]) + 0.5))
    narrow = np.flatnonzero(highs < _WIDEST * lows)
    if not len(narrow):
        return None
    best = narrow[level[peaks[narrow]].argmax()]
    return Soil(float(centres[best]), float(lows[best]), float(highs[best]))
