"""How one resonance departs from a fixed pole under a white load. Its `signal` [T] is complex, as from `Baseband`.

A pole is an exponent, -width + i centre in radians a sample. The equations are in csrc/cpu/departures.cpp,
envelopes.cpp and resonance_path.cpp.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from modalfw import _native


class Loudness(NamedTuple):
    power: np.ndarray  # [T]
    smooth: np.ndarray  # [T]
    least: float  # smooth power that counts as loud
    variance: float  # of the log amplitude, while it is loud


class LocalPoles(NamedTuple):
    """N steps through a signal."""

    poles: np.ndarray  # [N] the rate at which the signal's logarithm moves
    variances: np.ndarray  # [N] of these, from how they change from step to step
    levels: np.ndarray  # [N] the logarithm of the amplitude
    missing: np.ndarray  # [N] how many missing samples each rests on


class ResonancePath(NamedTuple):
    """B frames, or runs of frames in a long signal."""

    middles: np.ndarray  # [B] in samples
    weights: np.ndarray  # [B] 0 in a gap
    centres: np.ndarray  # [B] the posterior mean
    variances: np.ndarray  # [B]
    floors: np.ndarray  # [B] the background, over the peak
    residuals: np.ndarray  # [B, K] the logarithm of the periodogram over the model, but for a level in each frame


def loudness(envelope: np.ndarray, span: int, share: float) -> Loudness:
    """It is loud where its mean power over `span` values is above the `share` of the usual one."""
    return Loudness(*_native.loudness(envelope, span, share))


def amplification(signal: np.ndarray, transition: complex, size: int) -> np.ndarray:
    """In each block of `size` samples, the power of x[n] over that of its load x[n+1] - `transition` x[n]."""
    return _native.amplification(signal, transition, size)


def wavering(signal: np.ndarray, run: int) -> float:
    """A quick test against a fixed frequency, in standard deviations, on sums of `run` samples."""
    return _native.wavering(signal, run)


def passing_lines(signal: np.ndarray, transition: complex, size: int) -> float:
    """The correlation of the load's log spectrum from one frame of `size` samples to the next. 0 for a white load."""
    return _native.passing_lines(signal, transition, size)


def local_poles(signal: np.ndarray, missing: np.ndarray, poles: ArrayLike, stride: int) -> LocalPoles:
    """What the first of `poles` seems to be at every `stride` samples, with the others filtered out."""
    return LocalPoles(*_native.local_poles(signal, missing, poles, stride))


def resonance_path(
    signal: np.ndarray,
    missing: np.ndarray,
    size: int,
    cells: np.ndarray,
    states: np.ndarray,
    others: ArrayLike,
    peaks: ArrayLike,
) -> ResonancePath | None:
    """The path of a pole among `states` of one width and evenly spaced centres, or None if it seems to stay.

    Frames of an even `size` are read at `cells` [K] whole cycles. The poles `others` stay where they are, and have
    `peaks` over that of the moving one.
    """
    found = _native.resonance_path(signal, missing, size, cells, states, others, peaks)
    return ResonancePath(*found) if found else None
