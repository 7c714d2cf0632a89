"""Covariance-driven stochastic subspace identification, with automatic clustering.

The block Hankel matrix of output covariances factors into observability and controllability matrices. The shift
structure of the first gives a state matrix for each model order, and its eigenvalues are the poles.
"""

import numpy as np
from scipy import linalg

from modalfw import Decomposition, Mode, Rejected, Setup, Signals
from modalfw.data.mode import mac
from modalfw_plugins.classic.levels import Level, levels, noise_scales
from modalfw_plugins.classic.screening import MAX_DAMPING, screened
from modalfw_plugins.classic.stabilisation import Poles, clustered
from modalfw_plugins.options import positive_options

_MOST_CHANNELS = 12
_HANKEL_SIZE, _BLOCK_ROWS = 200, (12, 30)
_LOWEST_ORDER, _MAX_ORDER, _SAMPLES_AN_ORDER = 4, (40, 60), 100
_STABLE_SHARE = 0.45  # of the model orders
_CLUSTERED_DAMPING = 0.3  # poles beyond this only model the background
_FREQUENCY_CHANGE, _DAMPING_CHANGE, _LEAST_MAC = 0.01, 0.1, 0.98  # from one order to the next, in the diagram
_RIDGE = 0.01  # of the mean variance; it keeps the weighting from magnifying empty bands


class Ssi:
    def __init__(self, setup: Setup) -> None:
        options = positive_options("ssi", setup, block_rows=int, max_order=int, max_damping=float)
        self.block_rows: int | None = options.get("block_rows")
        self.max_order: int | None = options.get("max_order")
        self.max_damping: float = options.get("max_damping", MAX_DAMPING)

    def decompose(self, signals: Signals) -> Decomposition:
        scales = noise_scales(signals)
        clusters = [mode for level in levels(signals, scales, _MOST_CHANNELS) for mode in self._clusters(level)]
        clusters.sort(key=lambda mode: -(mode.confidence or 0))
        stable, rejected = [], []
        for mode in clusters:
            if (share := mode.confidence or 0) >= _STABLE_SHARE:
                stable.append(mode)
            elif share >= _STABLE_SHARE / 2:
                reason = f"it is stable in only {share:.0%} of the model orders"
                rejected.append(Rejected(mode.frequency_hz, reason, mode.damping_ratio))
        return screened(signals, scales, stable, rejected, self.max_damping)

    def stabilisation(self, signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the diagram: each pole's model order, its frequency in Hz, and whether it is stable."""
        found = [self._poles(level)[0] for level in levels(signals, noise_scales(signals), _MOST_CHANNELS)]
        parts = [(poles.order, poles.frequency_hz, _stable(poles)) for poles in found]
        order, frequency_hz, stable = map(np.concatenate, zip(*parts, strict=True))
        return order, frequency_hz, stable

    def _clusters(self, level: Level) -> list[Mode]:
        return clustered(*self._poles(level), level.to_sensors)

    def _poles(self, level: Level) -> tuple[Poles, int]:
        """The poles of all model orders, and the number of orders."""
        channels, length = level.values.shape
        rows = self.block_rows or int(np.clip(_HANKEL_SIZE // channels, *_BLOCK_ROWS))
        rows = max(min(rows, length // (2 * channels)), 4)  # what a short record can bear
        observability = _observability(level.values, rows)
        top = min(self.max_order or int(np.clip(length // _SAMPLES_AN_ORDER, *_MAX_ORDER)), (rows - 1) * channels)
        orders = range(min(_LOWEST_ORDER, top), top + 1, 2)
        return _poles(observability[:, :top], orders, level), len(orders)


def _observability(values: np.ndarray, rows: int) -> np.ndarray:
    """[rows * R, rows * R], its columns by falling canonical correlation between past and future."""
    channels, length = values.shape
    covariances = np.array([values[:, lag:] @ values[:, : length - lag].T for lag in range(2 * rows)]) / length
    both_ways = np.concatenate([covariances[:0:-1].transpose(0, 2, 1), covariances])

    def blocks(lags: np.ndarray) -> np.ndarray:
        return both_ways[lags + 2 * rows - 1].transpose(0, 2, 1, 3).reshape(rows * channels, -1)

    row, column = np.indices((rows, rows))
    ridge = _RIDGE * np.trace(covariances[0]) / channels * np.eye(rows * channels)
    future, past = (linalg.cholesky(blocks(lags) + ridge, lower=True) for lags in (row - column, column - row))
    weighted = linalg.solve_triangular(future, blocks(row + column + 1), lower=True)
    left, correlations, _ = np.linalg.svd(linalg.solve_triangular(past, weighted.T, lower=True).T)
    return future @ left * np.sqrt(correlations)


def _poles(observability: np.ndarray, orders: range, level: Level) -> Poles:
    """The damped poles in the level's band. One QR factorisation serves the least squares of every order."""
    channels = len(level.values)
    basis, triangle = np.linalg.qr(observability[:-channels])
    shifted = basis.T @ observability[channels:]
    parts = []
    for order in orders:
        roots, vectors = np.linalg.eig(linalg.solve_triangular(triangle[:order, :order], shifted[:order, :order]))
        vectors, poles = vectors[:, roots.imag > 0], np.log(roots[roots.imag > 0]) * level.fs
        frequency_hz, damping = np.abs(poles) / (2 * np.pi), -poles.real / np.abs(poles)
        kept = level.covers(frequency_hz) & (damping > 0) & (damping < _CLUSTERED_DAMPING)
        shapes = (observability[:channels, :order] @ vectors[:, kept]).T
        parts.append((np.full(kept.sum(), order), frequency_hz[kept], damping[kept], shapes))
    return Poles(*map(np.concatenate, zip(*parts, strict=True)))


def _stable(poles: Poles) -> np.ndarray:
    """[K] True where the order below has a pole of much the same frequency, damping and shape."""
    return (
        (np.subtract.outer(poles.order, poles.order) == 2)
        & (np.abs(poles.frequency_hz / poles.frequency_hz[:, None] - 1) < _FREQUENCY_CHANGE)
        & (np.abs(poles.damping_ratio / poles.damping_ratio[:, None] - 1) < _DAMPING_CHANGE)
        & (mac(poles.shapes, poles.shapes) > _LEAST_MAC)
    ).any(1)
