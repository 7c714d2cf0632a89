"""Lagged covariances of a series, weighted against a load that comes and goes."""

from typing import NamedTuple

import numpy as np

from modalfw import _native


class Moments(NamedTuple):
    """Sums over windows. A window is a row of L past samples of R values, then L future ones, in order of time."""

    weights: np.ndarray  # [windows] at most 1
    gram: np.ndarray  # [2 L R, 2 L R] of weight times conj(window) times window
    cross: np.ndarray  # [L R, S] of weight times conj(past) times the channels' first future sample


def weighted_moments(series: np.ndarray, channels: np.ndarray, lags: int, usable: np.ndarray) -> Moments:
    """Moments of `series` [R, N], and against `channels` [S, N]. Only windows marked `usable` [N - 2 lags + 1] count.

    A window's weight is the inverse of the largest innovation variance in its future, found by alternating a
    one-step predictor and the level of its errors. So a free decay between two bursts is not drowned by them.
    """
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
