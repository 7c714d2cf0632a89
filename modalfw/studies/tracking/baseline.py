"""The healthy frequency of one mode, as a function of temperature, and how far real records scatter about it.

Log frequency is a straight line in temperature plus small bends every two degrees, with a Gaussian prior on each. So
the curve bends where the baseline shows that it does, as at frost, and is the less sure the further it is extrapolated.
"""

from typing import NamedTuple

import numpy as np

_KNOTS = np.arange(0.0, 50.0, 2.0)  # degrees from the baseline's mean
_SLOPE_STD = 0.004  # of frequency, for one degree
_BEND_STDS = (1e-4, 3e-4, 1e-3, 3e-3)  # the change of slope at a knot; the likeliest is chosen
_UNKNOWN_WARMTH = 15.0  # degrees that a record without a reading may be off
# Real structures differ by about this from test to test, with amplitude and load, however sharp each estimate is.
# It counts as three records, so a long baseline outweighs it.
_USUAL_SCATTER, _USUAL_RECORDS = 0.004, 3
_LEAST_BIAS = 5e-4  # averaging never brings the doubt under this
_OUTLIER = 4.0  # standard deviations


class Expectation(NamedTuple):
    log_frequency: float
    bias_variance: float  # of the errors that neighbouring records share


class Baseline:
    """Learnt from the healthy records' log frequencies, their relative standard deviations, and their temperatures."""

    _weights: np.ndarray
    _covariance: np.ndarray

    def __init__(self, log_frequency: np.ndarray, std: np.ndarray, temperature: np.ndarray) -> None:
        measured = np.isfinite(temperature)
        self.uses_temperature = 2 * measured.sum() > len(measured)
        if self.uses_temperature:
            log_frequency, std, temperature = log_frequency[measured], std[measured], temperature[measured]
        else:
            temperature = np.zeros(len(std))
        self.range = float(temperature.min()), float(temperature.max())
        self.centre, self.level = float(temperature.mean()), float(np.median(log_frequency))
        self.worst_outlier = 0.0
        terms, values = self._terms(temperature), log_frequency - self.level

        kept, extra = np.ones(len(values), bool), _USUAL_SCATTER**2
        for _ in range(3):
            freedom = self._fit(terms[kept], values[kept], std[kept] ** 2 + extra)
            residuals = values - terms @ self._weights
            scores = np.abs(residuals) / np.sqrt(std**2 + extra)
            # A few wild records are misidentifications; many are this mode's nature.
            kept = scores <= max(_OUTLIER * 1.48 * np.median(scores), np.sort(scores)[-1 - len(scores) // 12])
            extra = _extra_variance(residuals[kept], std[kept], freedom)
        self.worst_outlier = float(np.abs(residuals[~kept]).max(initial=0))

        noise = std[kept] ** 2 + extra
        self._persistence = _persistence(residuals[kept] / np.sqrt(noise))
        self._lasting = self._persistence * float(np.median(noise))
        self.extra_variance = extra + _USUAL_SCATTER**2 * _USUAL_RECORDS / (_USUAL_RECORDS + freedom)
        self.doubt = 1 + 2 / (freedom + 2)  # for a scatter that is itself estimated
        self._fit(terms[kept], values[kept], self._fit_variance(std[kept]))

    def expect(self, temperature: float) -> Expectation:
        """At this temperature, which may be NaN."""
        shared = self._lasting + _LEAST_BIAS**2
        if not self.uses_temperature:
            temperature = self.centre
        elif np.isnan(temperature):
            temperature = self.centre
            shared += _UNKNOWN_WARMTH**2 * (self._weights[1] ** 2 + self._covariance[1, 1])
        terms = self._terms(np.array([temperature]))[0]
        return Expectation(self.level + terms @ self._weights, terms @ self._covariance @ terms + shared)

    def is_new(self, temperature: float) -> bool:
        """Whether the baseline saw no such temperature."""
        return bool(self.uses_temperature and (temperature < self.range[0] or temperature > self.range[1]))

    def extend(self, log_frequency: float, std: float, temperature: float) -> None:
        """Learn from a healthy record at a new temperature."""
        terms = self._terms(np.array([temperature]))[0]
        pull = self._covariance @ terms
        spread = terms @ pull + self._fit_variance(std)
        self._weights = self._weights + pull * (log_frequency - self.level - terms @ self._weights) / spread
        self._covariance -= np.outer(pull, pull / spread)

    def _fit_variance(self, std: np.ndarray | float) -> np.ndarray | float:
        """Records whose errors persist teach less."""
        return (std**2 + self.extra_variance) * (1 + self._persistence) / (1 - self._persistence)

    def _terms(self, temperature: np.ndarray) -> np.ndarray:
        warmth = temperature[:, None] - self.centre
        ones = np.ones_like(warmth)
        if not self.uses_temperature:
            return ones
        return np.hstack([ones, warmth, np.maximum(warmth - _KNOTS, 0), np.maximum(-warmth - _KNOTS - 2, 0)])

    def _fit(self, terms: np.ndarray, values: np.ndarray, variance: np.ndarray | float) -> float:
        """Set the weights and their covariance, and return the degrees of freedom that are left."""
        weighted = terms.T / variance
        information, pull, fits = weighted @ terms, weighted @ values, []
        for rank, bend in enumerate(_BEND_STDS):
            prior = np.r_[1.0, _SLOPE_STD, np.full(2 * len(_KNOTS), bend)][: len(pull)]
            scales = np.outer(prior, prior)
            system = information * scales + np.eye(len(pull))
            covariance = np.linalg.inv(system) * scales
            fits.append(((pull @ covariance @ pull - np.linalg.slogdet(system)[1]) / 2 - rank, covariance))
        self._covariance = max(fits, key=lambda fit: fit[0])[1]
        self._weights = self._covariance @ pull
        return max(len(values) - float((self._covariance * information).sum()), 0.0)


def _extra_variance(residuals: np.ndarray, std: np.ndarray, freedom: float) -> float:
    """What must be added to the stated variances for them to explain the residuals."""
    candidates = np.geomspace(1e-4, 0.3, 120) ** 2
    misfit = (residuals**2 / (std**2 + candidates[:, None])).sum(1)
    return float(candidates[np.count_nonzero(misfit[:-1] > max(freedom, 0.5))])


def _persistence(scores: np.ndarray) -> float:
    """The share of the scatter that lasts from one record to the next two."""
    if len(scores) < 8:
        return 0.0
    lagged = (scores[1:] @ scores[:-1] + scores[2:] @ scores[:-2]) / 2
    return float(np.clip(lagged / (scores @ scores + 1e-12), 0, 0.9))
