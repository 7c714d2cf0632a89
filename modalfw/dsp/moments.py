"""Lagged covariances of a series, weighted against a load that comes and goes.

With x_n the window that starts at sample n, p_n its past half, and y_n the channels' first sample after that half:

    gram = sum over n of a_n conj(x_n) x_n'        cross = sum over n of a_n conj(p_n) y_n'

The weight a_n is the inverse of the largest innovation variance in the window's future, as in weighted least squares.
So a free decay between two bursts is not drowned by them. `csrc/cpu/moments.cpp` says how the weights are found.
"""

from typing import NamedTuple

import numpy as np

from modalfw import _native


class Moments(NamedTuple):
    """Sums over windows. A window is a row of L past samples of R values, then L future ones, in order of time."""

    weights: np.ndarray  # [windows] at most 1
    gram: np.ndarray  # [2 L R, 2 L R] of weight times conj(window) times window
    cross: np.ndarray  # [L R, S] of weight times conj(past) times the channels' first future sample


def weighted_moments(series: np.ndarray, channels: np.ndarray, lags: int, usable: np.ndarray) -> Moments:
    """Of `series` [R, N], and against `channels` [S, N]. Only windows marked `usable` [N - 2 lags + 1] count."""
    real = not np.iscomplexobj(series)
    series, channels = (np.ascontiguousarray(part, np.complex64) for part in (series, channels))
    usable, (width, length) = np.ascontiguousarray(usable, bool), series.shape
    if min(lags, width, len(usable)) < 1 or channels.shape[1:] != (length,) or usable.shape != (length - 2 * lags + 1,):
        raise ValueError("series, channels and usable do not fit each other and the lags")
    past = lags * width
    weights, gram, cross = (
        np.empty(len(usable)),
        np.empty((2 * past,) * 2, complex),
        np.empty((len(channels), past), complex),
    )
    _native.weighted_moments(
        series.ctypes.data,
        width,
        channels.ctypes.data,
        len(channels),
        length,
        lags,
        usable.ctypes.data,
        1 if real else 2,
        weights.ctypes.data,
        gram.ctypes.data,
        cross.ctypes.data,
    )
    return Moments(weights, gram.real.copy(), cross.real.T) if real else Moments(weights, gram, cross.conj().T)
