"""A sudden fall that lasts. Healthy values wander as far as a small step goes, but they take their time.

A jump is the median of n values less that of the 2 n before. It must pass the limit of the longest runs rule, and n is
as few values as the scatter s from one record to the next allows: a jump has the standard deviation 1.53 s / sqrt(n).
For some records after a jump, a lower limit holds for values that also stay so far under those before it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Tuned with the constants of `limits`.
_SURE, _FEWEST, _MOST = 3.5, 3, 12  # standard deviations of a jump, and the bounds of n
_LEAST = 0.006  # of a jump in log frequency
_LOWER = 0.7  # the factor on the limit, after a jump
_OWN_RULE, _COMMON_RULE = (8, 12), (16, 20)  # j of k; a jam moves all modes at once, but soon passes
_GRACE = 4  # records beyond k, for which a jump counts
_OUTLIER = 2.0  # standard deviations upwards, from which a value says nothing about a fall
_JUMP_STD = 1.53  # derived: sqrt(pi / 2 * (1 + 1 / 2))
_SCATTER = 1.05  # derived: s over the median size of a Gaussian's differences


def stepped(errors: np.ndarray, stds: np.ndarray, limits: np.ndarray, first: int) -> np.ndarray:
    """As `limits.fired`. The arrays are [records, F], and their last column is the part that the modes share."""
    found, low = np.zeros(errors[first:].shape, int), errors < -_LOWER * limits
    for column in np.flatnonzero(low[max(first - _COMMON_RULE[1], 0) :].sum(0) >= _OWN_RULE[0]).tolist():
        needed, span = _OWN_RULE if column < errors.shape[1] - 1 else _COMMON_RULE
        rows = np.flatnonzero(errors[:, column] < _OUTLIER * stds[:, column])
        values, limit, earlier = errors[rows, column], limits[rows, column], int(rows.searchsorted(first))
        if earlier < 3 * _MOST:
            continue
        noise = _SURE * _JUMP_STD * _SCATTER * np.median(np.abs(np.diff(values[:earlier])))
        count = int(np.clip(np.ceil((noise / limit[earlier - 1]) ** 2), _FEWEST, _MOST))
        before, after = (_medians(values, size) for size in (2 * count, count))
        before = np.r_[np.full(count, np.nan), before[:-count]]
        jumped = after - before < -np.maximum(limit, max(noise / np.sqrt(count), _LEAST))
        latest = np.maximum.accumulate(np.arange(len(rows)) * jumped)
        firing = (np.arange(len(rows)) - latest < span + _GRACE) & (latest > 0) & (rows >= first)
        firing &= np.convolve(low[rows, column], np.ones(span))[: len(rows)] >= needed
        firing &= (_medians(values, needed) < before[latest] - _LOWER * limit) & (values < -_LOWER * limit / 2)
        found[rows[firing] - first, column] = -needed
    return found


def _medians(values: np.ndarray, count: int) -> np.ndarray:
    """Of each value with those before it."""
    return np.r_[np.full(count - 1, np.nan), np.median(sliding_window_view(values, count), 1)]
