"""How loud a signal is: the channels' joint power and its main directions, and a variance that steps in time."""

import numpy as np
from scipy import linalg

from modalfw import _native

_PIECE = 1 << 13  # samples; chosen
_ITERATIONS = 2  # chosen: of a direction ten times as strong as the rest, they miss under 1 % among 1,024 channels


def energy(values: np.ndarray) -> np.ndarray:
    """The squared size of each complex value."""
    return values.real**2 + values.imag**2


def variance_levels(energy: np.ndarray, freedom: float = 1.0, penalty: float = 7.0) -> np.ndarray:
    """The most likely piecewise constant mean of `energy` [T], when each step costs `penalty` nats.

    A value of `energy` is the sum of `freedom` squared complex Gaussian samples.
    """
    return _native.variance_levels(np.ravel(energy), freedom, penalty)


def outer_products(rows: np.ndarray) -> np.ndarray:
    """[S, S] `rows @ rows.conj().T` summed in pieces, without a whole copy of long rows [S, N]."""
    total = np.zeros((len(rows), len(rows)), np.result_type(rows, float))
    for start in range(0, rows.shape[1], _PIECE):
        piece = rows[:, start : start + _PIECE]
        total += piece @ piece.conj().T
    return total


def cross_spectra(spectrum: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """[G, S, S] the real part of the mean of x x^H over the bins x of `spectrum` [S, F] between `edges` [G + 1]."""
    cross = np.empty((len(edges) - 1, len(spectrum) ** 2))
    _native.cross_spectra(spectrum, edges, cross)
    return cross.reshape(len(cross), len(spectrum), len(spectrum))


def leading_directions(rows: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """[count, S] orthonormal rows that span the strongest motion of `rows` [S, N] times `weights` [S].

    By subspace iteration (Halko, Martinsson and Tropp, SIAM Review 53, 2011), whose work is linear in S.
    """
    directions = np.random.default_rng(0).standard_normal((count, len(rows)))
    for _ in range(_ITERATIONS):
        series = (directions.conj() * weights).astype(rows.dtype) @ rows
        directions = linalg.qr(rows @ series.conj().T * weights[:, None], mode="economic", check_finite=False)[0].T
    return directions
