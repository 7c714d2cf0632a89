"""The sensors that leave the shapes least uncertain: Bayesian A-optimal design, by greedy choice and exchange.

Each mode is a sum of R shapes with Gaussian coefficients of covariance P. With G the shapes' inner products, less the
mode's own direction since scale does not count, its expected 1 - MAC is tr(P G). A sensor that reads a' c with the
noise variance n takes w w' off P, and so takes w' G w off that error:

    w = P a / sqrt(a' P a + n)

The same with -n for n takes a sensor away. The layout minimises `criterion`. Sensors are added one by one, and then
each in turn moves to its best place (Fedorov, Theory of Optimal Experiments, 1972).
"""

from typing import NamedTuple

import numpy as np

# All chosen.
NOISE = 1e-4  # the variance of a reading, where a shape has a unit mean square
_LEAST_ERROR = 1e-5  # in 1 - MAC; less is of no use
_MOST_MOVES = 200
_WORTHWHILE = 5e-5  # the least gain of a move; places that differ by less tie, and the first is taken
_TINY = 1e-300


class Prior(NamedTuple):
    """M modes of each of H structures."""

    readings: np.ndarray  # [H, R, C] what each candidate sensor reads of each shape
    inner_products: np.ndarray  # [H, R, R] the mean over the joints
    variances: np.ndarray  # [H, M, R] of any scale
    likeliest: np.ndarray  # [H, M, R] the coefficients of the mode as it is expected
    weights: np.ndarray  # [H, M]

    def of(self, structures: list[int]) -> "Prior":
        return Prior(*(part[structures] for part in self))


def criterion(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[C] from errors [H,M,C]: the mean over the structures of ln(sum of the modes' root errors).

    So every structure counts alike, and within one the worst modes count most, but a hopeless one not alone.
    """
    totals = weights.sum(1)
    sums = (weights[:, None] @ np.sqrt(errors.clip(0) + _LEAST_ERROR))[:, 0]
    return totals @ np.log(sums + _TINY) / (totals.sum() + _TINY)


class Layout:
    """Some of the candidates, and the posterior that they give."""

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self.sensors: list[int] = []
        inner, readings = prior.inner_products, prior.readings
        variances = prior.variances / (prior.variances @ inner.diagonal(0, 1, 2)[..., None] + _TINY)
        self._own = prior.likeliest @ inner  # G is inner - own own'
        self._own /= np.sqrt((self._own * prior.likeliest).sum(2, keepdims=True) + _TINY)
        self._covariance = variances[..., None] * np.eye(variances.shape[2])
        self.errors = (variances * (inner.diagonal(0, 1, 2)[:, None] - self._own**2)).sum(2)  # [H, M]
        self._reading_variances = variances @ readings**2  # [H, M, C] a' P a
        self._reductions = -(((variances * self._own) @ readings) ** 2)  # [H, M, C] a' P G P a
        for mode in range(variances.shape[1]):
            spread = variances[:, mode, :, None] * readings
            self._reductions[:, mode] += (spread * (inner @ spread)).sum(1)

    def criteria(self) -> np.ndarray:
        """[C] with each candidate added; infinite for those that are."""
        left = self.errors[..., None] - self._reductions / (self._reading_variances + NOISE)
        values = criterion(left, self.prior.weights)
        values[self.sensors] = np.inf
        return values

    def add(self, sensor: int) -> None:
        self.sensors.append(sensor)
        self._update(sensor, NOISE)

    def remove(self, sensor: int) -> None:
        self.sensors.remove(sensor)
        self._update(sensor, -NOISE)

    def _update(self, sensor: int, noise: float) -> None:
        readings = self.prior.readings
        column = readings[:, None, :, sensor]
        step = (self._covariance @ column[..., None])[..., 0]
        share = 1 / ((step * column).sum(2, keepdims=True) + noise)
        weighed = step @ self.prior.inner_products - self._own * (self._own * step).sum(2, keepdims=True)
        reduction = share * (weighed * step).sum(2, keepdims=True)
        seen, carried = step @ readings, (self._covariance @ weighed[..., None])[..., 0] @ readings
        self._reductions += share * seen * (reduction * seen - 2 * carried)
        self._reading_variances -= share * seen**2
        self._covariance -= (share * step)[..., None] * step[:, :, None]
        self.errors = self.errors - reduction[..., 0]


def best_layout(prior: Prior, kept: int, count: int) -> tuple[int, ...]:
    """The first `kept` candidates, and others up to `count` in all; in rising order."""
    layout = Layout(prior)
    for sensor in range(count):
        layout.add(sensor if sensor < kept else _first_best(layout.criteria()))
    settled = 0
    for _ in range(_MOST_MOVES):
        if settled == count - kept:
            break
        layout.remove(oldest := layout.sensors[kept])
        criteria = layout.criteria()
        stays = criteria[oldest] <= criteria.min() + _WORTHWHILE
        layout.add(oldest if stays else _first_best(criteria))
        settled = settled + 1 if stays else 1
    return tuple(sorted(layout.sensors))


def _first_best(criteria: np.ndarray) -> int:
    return int(np.argmax(criteria <= criteria.min() + _WORTHWHILE / 2))
