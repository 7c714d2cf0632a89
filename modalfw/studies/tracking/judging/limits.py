"""When values have left their healthy level: runs rules, as on a control chart.

A rule fires if j of the last k values lie beyond its limit on one side. Counting makes it deaf to outliers. A value
has the scatter s on its side, shares the part r of that variance with its k neighbours, and has a bias of variance b:

    limit = sqrt(q^2 (1 - r) s^2 + z^2 (r s^2 + b))

Independent Gaussian values pass q in j of k cases with the chance `_CHANCE`, which is a quantile of Beta(j, k - j + 1).
Real values have heavier tails, so the short rules also keep clear of the worst that healthy records have shown.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

# Tuned on every other month of the Guanhe bridge's year, and on `benchmarks/monitoring.py` with other seeds.
SPANS = np.array([1, 2, 4, 10, 22, 48])  # k
NEEDED = np.array([1, 2, 4, 7, 9, 24])  # j
_NEARLY_ALL = np.array([1, 2, 4, 10, 20, 42])  # j on a side where spells of outliers are likelier than a change
_CHANCE = 1e-5
_LONE = 5.5  # q for one record
_LASTING = 4.0  # z
_SHORT = 3  # the rules that keep clear of outliers
_OUTLIER, _CLEARANCE = 3.0, 1.5  # standard deviations, and the factor on the worst
_FORGETTING = 5000  # records, in which the worst outlier fades by the factor e
_EVEN_SIDES = 50  # values that the belief in an even scatter counts as
_CLIP = 1.5  # standard deviations; a third of the values may be outliers
_CLIPPED_SQUARE = 0.7785  # derived: the mean square of a clipped Gaussian

_QUANTILES = np.r_[_LONE, -ndtri(betaincinv(NEEDED, SPANS - NEEDED + 1, _CHANCE))[1:]][:, None]
_SURE = ndtri(betaincinv(NEEDED, SPANS - NEEDED + 1, 0.9))[:, None]  # beyond the limit, for firing nine times in ten
_PROMPT = SPANS[:, None] <= 24


@dataclass
class Limits:
    """For F quantities side by side. Arrays of values are [records, F], with NaN where a record has none."""

    sides: np.ndarray  # [2, F] the factors on s, for falls and for rises
    shares: np.ndarray  # [2, rules, F] r
    extremes: np.ndarray  # [rules, F]

    @classmethod
    def of(cls, count: int) -> "Limits":
        return cls(np.ones((2, count)), np.zeros((2, len(SPANS), count)), np.zeros((len(SPANS), count)))

    def learn(self, errors: np.ndarray, stds: np.ndarray, learning: np.ndarray, passed: int) -> None:
        """From healthy errors, for the quantities that are `learning`. `passed` counts the new records."""
        seen = np.isfinite(errors)
        scores = np.where(seen, errors / stds, 0)
        falls = scores < 0
        clipped = (scores / np.where(falls, *self.sides)).clip(-_CLIP, _CLIP)
        squares, counts = _by_side(clipped**2 / _CLIPPED_SQUARE, falls), _by_side(seen, falls)
        sides = np.sqrt((squares * self.sides**2 + _EVEN_SIDES) / (counts + _EVEN_SIDES))
        self.sides = np.where(learning & (len(scores) > _EVEN_SIDES), sides.clip(0.4, 2.5), self.sides)
        sums = np.zeros((3, len(scores) + 1, scores.shape[1]))
        np.cumsum([clipped, clipped**2, seen], 1, out=sums[:, 1:])
        for rule, span in enumerate(SPANS.clip(2, max(len(scores) // 4, 2)) if len(scores) >= 8 else ()):
            total, own, count = sums[:, span :: span // 2] - sums[:, : -span : span // 2]
            shares = _by_side(total**2 - own, total < 0) / (count * (count - 1) / 2).sum(0).clip(1) / _CLIPPED_SQUARE
            self.shares[:, rule] = np.where(learning, shares.clip(0, 0.95), self.shares[:, rule])
        self.extremes *= np.exp(-passed / _FORGETTING)
        runs = np.where(np.abs(scores) > _OUTLIER, errors, 0)
        runs = np.array([runs, -runs])
        for rule in range(_SHORT):
            self.extremes[rule] = np.maximum(self.extremes[rule], runs.max((0, 1), initial=0))
            runs = np.minimum(runs[:, SPANS[rule] :], runs[:, : -SPANS[rule]])

    def at(self, falls: np.ndarray, stds: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """[rules, records, F] on the side where each value lies."""
        factors = (_QUANTILES**2 * (1 - self.shares) + _LASTING**2 * self.shares) * self.sides[:, None] ** 2
        gaussian = np.sqrt(np.where(falls, *factors[:, :, None]) * stds**2 + _LASTING**2 * bias)
        return np.maximum(gaussian, _CLEARANCE * self.extremes[:, None])

    def shared_floor(self, quantities: slice) -> np.ndarray:
        """[rules] since a misidentification may befall any mode, and may last a little longer than those so far."""
        worst = self.extremes[:, quantities].max(1)
        floor = worst * np.where(SPANS == 1, _CLEARANCE, 1)
        floor[1:_SHORT] = np.maximum(floor[1:_SHORT], worst[: _SHORT - 1] / 2)
        return floor

    def margins(self, stds: np.ndarray) -> np.ndarray:
        """[rules, F] how far beyond its limit a lasting fall must lie, to show within 24 records nine times in ten."""
        shares = self.shares[0]
        return np.where(_PROMPT, np.sqrt(_SURE**2 * (1 - shares) + 1.28**2 * shares) * stds * self.sides[0], np.inf)


def _by_side(values: np.ndarray, falls: np.ndarray) -> np.ndarray:
    below = (values * falls).sum(0)
    return np.array([below, values.sum(0) - below])


def fired(errors: np.ndarray, limits: np.ndarray, first: int, likely: int = 0) -> np.ndarray:
    """[records from `first`, F] the j of the shortest rule that fires, with the errors' sign, or 0.

    A record that is back to normal fires none, whatever came before it. Only the `likely` sign, if there is one,
    gets the rules as they stand; other changes must show in nearly all records.
    """
    found = np.zeros(errors[first:].shape, int)
    sizes = np.abs(errors)
    beyond = sizes > limits
    rules, columns = np.nonzero((beyond.sum(1) >= NEEDED[:, None]) & beyond[:, max(first - SPANS[-1], 0) :].any(1))
    for rule, column in zip(rules[::-1].tolist(), columns[::-1].tolist(), strict=True):
        rows = np.flatnonzero(sizes[:, column] >= 0)
        signs = np.sign(errors[rows, column]).astype(int)
        counts = np.cumsum(beyond[rule, rows, column] & (signs == [[-1], [1]]), 1)
        counts[:, SPANS[rule] :] -= counts[:, : -SPANS[rule]].copy()
        needed = np.where(signs == likely, NEEDED[rule], _NEARLY_ALL[rule])
        firing = (np.where(signs < 0, *counts) >= needed) & (rows >= first)
        firing &= sizes[rows, column] > limits[rule, rows, column] / 2
        found[rows[firing] - first, column] = (needed * signs)[firing]
    return found


def excess(scores: np.ndarray) -> np.ndarray:
    """[F] the factor by which the variance of these scores exceeds 1, by Huber's clipped squares."""
    return mean_of(np.minimum(scores**2, _CLIP**2), _CLIPPED_SQUARE) / _CLIPPED_SQUARE


def mean_of(values: np.ndarray, default: float = 0.0) -> np.ndarray:
    """Along the first axis, without NaN."""
    seen = np.isfinite(values)
    count = seen.sum(0)
    return np.where(count, np.where(seen, values, 0).sum(0) / count.clip(1), default)


def median_of(values: np.ndarray) -> np.ndarray:
    """Along the first axis, without NaN; NaN if there is nothing else. Ten times as fast as NumPy's."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    ordered, count = np.sort(values, 0), (~np.isnan(values)).sum(0, keepdims=True)
    return (np.take_along_axis(ordered, (count - 1) // 2, 0) + np.take_along_axis(ordered, count // 2, 0))[0] / 2
