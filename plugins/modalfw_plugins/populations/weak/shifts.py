"""The posterior of the modes' frequencies in one record, on a grid.

Mode k lies at s = c + d from its expected log frequency. The shift c is common to all modes, as from temperature. Its
own d is within its scatter, unless the structure has changed. Then it may be anything, so a mode that has moved keeps
its own frequency. The mode may also be absent.
With the record's Bayes factor B(s) for a peak at s,

    p(record | c) = product over k of (absent + (1 - absent) sum over s of B(s) p(s - c))

Each mode is then judged under the c and the state that the other modes give (its cavity distribution).
"""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from modalfw_plugins.populations.weak.listening import CELL, REACH

# All chosen.
_FINER = 4
STEP = CELL / _FINER
GRID = STEP * np.arange(-_FINER * REACH, _FINER * REACH + 1)
_ABSENT, _MOVE = 0.1, 0.03  # a prior chance, and Cauchy's scale for a move
_MOVED = np.array([0, 0.1, 0.5])[:, None, None]  # a mode's chance to have moved: if the structure is sound, or not
_STATES = np.array([0.94, 0.04, 0.02])[:, None]  # their prior
_WIDER, _WIDER_SHARE = 2.0, 0.05  # real scatter has tails: this share of it is so many times as wide
_FREEDOM = 4  # of Student's distribution for c


class Shifts:
    """`evidence` [K, GRID] is ln B. The prior of c has its centre at `usual`, and the scale `spread`."""

    def __init__(self, evidence: np.ndarray, scatter: np.ndarray, usual: float, spread: float) -> None:
        level = evidence.max(1, keepdims=True).clip(0)
        self._peaks, absent = np.exp(evidence - level), _ABSENT / (1 - _ABSENT) * np.exp(-level.clip(None, 600))
        self._kernels = [_kernel(one) for one in scatter]
        stays = self._scattered(self._peaks)
        either = np.log((1 - _MOVED) * stays + _MOVED * (self._peaks @ _moves()) + absent)  # [states, K, c]
        prior = -(_FREEDOM + 1) / 2 * np.log1p(((GRID - usual) / max(spread, STEP)) ** 2 / _FREEDOM)
        joint = np.log(_STATES) + prior + either.sum(1)
        self.common = float(_normalised(joint[:, None]).sum((0, 1)) @ GRID)
        cavities = _normalised(joint[:, None] - either)
        self._cavities, moving = ((1 - _MOVED) * cavities).sum(0), (_MOVED * cavities).sum(0)
        posterior = self._peaks * (self._scattered(self._cavities) + moving @ _moves())
        self.presence = np.log(posterior.sum(1) + 1e-300) + level[:, 0]  # [K] the log Bayes factor of each mode
        self.means, self.stds = _moments(posterior)
        # The same if the mode is known to have moved, and so leans on no other.
        self.own_means, self.own_stds = _moments(self._peaks * (cavities.sum(0) @ _moves()))
        sound, *changed = np.logaddexp.reduce(joint, 1)
        self.changed = float(np.logaddexp.reduce(changed) - sound)  # log odds

    def own_parts(self) -> np.ndarray:
        """[K, GRID] the likelihood of each d."""
        return np.array([np.correlate(*pair, "same") for pair in zip(self._peaks, self._cavities, strict=True)])

    def _scattered(self, curves: np.ndarray) -> np.ndarray:
        return np.array([np.convolve(*pair, "same") for pair in zip(curves, self._kernels, strict=True)])


@cache
def refinement(count: int, finer: int = _FINER) -> np.ndarray:
    """[count, finer (count - 1) + 1] takes a smooth curve to a finer grid."""
    return CubicSpline(np.arange(count), np.eye(count), axis=1)(np.linspace(0, count - 1, finer * (count - 1) + 1))


def _moments(posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = posterior.sum(1) + 1e-300
    means = posterior @ GRID / total
    return means, np.sqrt((posterior * (GRID - means[:, None]) ** 2).sum(1) / total + STEP**2 / 12)


def _kernel(scatter: float) -> np.ndarray:
    spans = (GRID[np.abs(GRID) <= 8 * _WIDER * scatter] / scatter) ** 2
    kernel = (1 - _WIDER_SHARE) * np.exp(-spans / 2) + _WIDER_SHARE / _WIDER * np.exp(-spans / (2 * _WIDER**2))
    return kernel / kernel.sum()


@cache
def _moves() -> np.ndarray:
    return STEP / (np.pi * _MOVE) / (1 + ((GRID - GRID[:, None]) / _MOVE) ** 2)


def _normalised(logs: np.ndarray) -> np.ndarray:
    """Over the first and the last axis."""
    weights = np.exp(logs - logs.max((0, 2), keepdims=True))
    return weights / weights.sum((0, 2), keepdims=True)
