"""How loud a signal is: each channel's floor, the channels' joint power, and a variance that steps in time."""

import numpy as np

from modalfw import _native

_STRETCHES = 16  # of a spectrum, of which the second quietest is a channel's floor; chosen
_PIECE = 1 << 13  # samples; chosen


def channel_scales(spectrum: np.ndarray) -> np.ndarray:
    """[S] each channel's amplitude in a quiet stretch of its spectrum [S, F]. It evens out noise and gain."""
    width = (spectrum.shape[1] - 1) // _STRETCHES
    stretches = spectrum[:, 1 : 1 + width * _STRETCHES].reshape(len(spectrum), _STRETCHES, width)
    parts = stretches.view(stretches.real.dtype)
    power = np.sort(np.einsum("sbk,sbk->sb", parts, parts), axis=1) / width
    return np.sqrt(power[:, 1] + 1e-12 * power[:, -1] + np.finfo(power.dtype).tiny)


def variance_levels(energy: np.ndarray, freedom: float = 1.0, penalty: float = 7.0) -> np.ndarray:
    """The most likely piecewise constant mean of `energy` [T], when each step costs `penalty` nats.

    A value of `energy` is the sum of `freedom` squared complex Gaussian samples.
    """
    energy = np.ascontiguousarray(energy, float).ravel()
    levels = np.empty_like(energy)
    _native.variance_levels(energy.ctypes.data, len(energy), freedom, penalty, levels.ctypes.data)
    return levels


def outer_products(rows: np.ndarray) -> np.ndarray:
    """[S, S] `rows @ rows.conj().T` summed in pieces, without a whole copy of long rows [S, N]."""
    total = np.zeros((len(rows), len(rows)), np.result_type(rows, float))
    for start in range(0, rows.shape[1], _PIECE):
        piece = rows[:, start : start + _PIECE]
        total += piece @ piece.conj().T
    return total
