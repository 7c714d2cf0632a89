"""Stretches of a record, as arrays [n, 2] of each one's start and stop."""

import numpy as np

NONE = np.zeros((0, 2), int)


def covered(stretches: np.ndarray, length: int) -> np.ndarray:
    """[length] True in the stretches, which may overlap."""
    if not len(stretches):
        return np.zeros(length, bool)
    starts, stops = (np.bincount(edges, minlength=length + 1) for edges in stretches.T)
    return np.cumsum(starts - stops)[:length] > 0


def lengths(stretches: np.ndarray) -> np.ndarray:
    return stretches[:, 1] - stretches[:, 0]
