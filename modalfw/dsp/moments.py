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
    weights, gram, cross = _native.weighted_moments(
        np.vstack([series, channels]), len(series), lags, usable, real, True
    )
    return Moments(weights, gram.real, cross.real) if real else Moments(weights, gram, cross)
