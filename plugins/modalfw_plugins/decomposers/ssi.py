"""Covariance-driven stochastic subspace identification, with automatic clustering.

For x[k+1] = A x[k] + w[k] and y[k] = C x[k] + v[k], the covariances of y are R_i = C A^(i-1) G. So their block Hankel
matrix H, of the future against the past, factors into the observability matrix O = [C; C A; C A^2; ...] and another.
With L_f and L_p the Cholesky factors of the future's and the past's own covariances:

    L_f^-1 H L_p^-T = U S V'        O = L_f U S^1/2        O less its last block row, times A = O less its first

S holds the canonical correlations. The first n columns of O give the model of order n. An eigenvalue m of its A is the
pole fs ln m, and C times the eigenvector is the shape. See Peeters and De Roeck, "Reference-based stochastic subspace
identification for output-only modal analysis", 1999, and for the weighting (canonical variate analysis) Van Overschee
and De Moor, Subspace Identification for Linear Systems, 1996. The ridge and the several rates are additions.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from modalfw import Decomposition, Rejected, Setup, Signals, option
from modalfw.stages import Stabilisation
from modalfw_plugins.classic.levels import Level, levels, noise_scales
from modalfw_plugins.classic.screening import MAX_DAMPING, screened
from modalfw_plugins.classic.stabilisation import Poles, clustered

_ORDER_STEP = 2  # derived: a mode is a pair of poles

# All chosen. A pair in brackets is the range of a default.
_MOST_CHANNELS = 12
_HANKEL_SIZE, _BLOCK_ROWS, _LEAST_BLOCK_ROWS = 200, (12, 30), 4
_LOWEST_ORDER, _MAX_ORDER, _SAMPLES_AN_ORDER = 4, (40, 60), 100
_STABLE_SHARE = 0.45  # of the model orders
_LISTED_SHARE = _STABLE_SHARE / 2  # a cluster with less is not even listed as rejected
_CLUSTERED_DAMPING = 0.3  # poles beyond this only model the background
_FREQUENCY_CHANGE, _DAMPING_CHANGE, _LEAST_MAC = 0.01, 0.1, 0.98  # from one order to the next, in the diagram
_RIDGE = 0.01  # of the mean variance; it keeps the weighting from magnifying empty bands


@dataclass(frozen=True)
class Options:
    block_rows: int | None = option(None, "Of the Hankel matrix; by default 12 to 30.", above=0)
    max_order: int | None = option(None, "The largest model; by default 40 to 60.", above=0)
    max_damping: float = option(MAX_DAMPING, "The largest damping ratio of a mode.", above=0)


class Ssi:
    def __init__(self, setup: Setup) -> None:
        self.options = setup.parse(Options)

    def decompose(self, signals: Signals) -> Decomposition:
        scales = noise_scales(signals)
        clusters, diagram = [], []
        for level in levels(signals, scales, _MOST_CHANNELS):
            poles, orders = self._poles(level)
            clusters += clustered(poles, orders, level.to_sensors)
            diagram.append((poles.order, poles.frequency_hz, _stable(poles)))
        clusters.sort(key=lambda mode: -(mode.confidence or 0))
        stable, rejected = [], []
        for mode in clusters:
            if (share := mode.confidence or 0) >= _STABLE_SHARE:
                stable.append(mode)
            elif share >= _LISTED_SHARE:
                reason = f"it is stable in only {share:.0%} of the model orders"
                rejected.append(Rejected(mode.frequency_hz, reason, mode.damping_ratio))
        found = screened(signals, scales, stable, rejected, self.options.max_damping)
        return replace(found, stabilisation=Stabilisation(*map(np.concatenate, zip(*diagram, strict=True))))

    def _poles(self, level: Level) -> tuple[Poles, int]:
        """The poles of all model orders, and the number of orders."""
        channels, length = level.values.shape
        rows = self.options.block_rows or int(np.clip(_HANKEL_SIZE // channels, *_BLOCK_ROWS))
        rows = max(min(rows, length // (2 * channels)), _LEAST_BLOCK_ROWS)  # what a short record can bear
        observability = _observability(level.values, rows)
        top = min(
            self.options.max_order or int(np.clip(length // _SAMPLES_AN_ORDER, *_MAX_ORDER)), (rows - 1) * channels
        )
        orders = range(min(_LOWEST_ORDER, top), top + 1, _ORDER_STEP)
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
    own, below = np.nonzero(poles.order[:, None] == poles.order + _ORDER_STEP)
    near = np.abs(poles.frequency_hz[below] / poles.frequency_hz[own] - 1) < _FREQUENCY_CHANGE
    near &= np.abs(poles.damping_ratio[below] / poles.damping_ratio[own] - 1) < _DAMPING_CHANGE
    own, below = own[near], below[near]
    unit = poles.shapes / np.linalg.norm(poles.shapes, axis=1, keepdims=True)
    alike = np.abs((unit[own] * unit[below].conj()).sum(1)) ** 2 > _LEAST_MAC
    return np.isin(np.arange(len(unit)), own[alike])
