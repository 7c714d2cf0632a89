"""What the surroundings do to healthy modes: a Bayesian regression on temperature and other covariates.

A log frequency or log damping is a straight line in each covariate, plus small bends at even steps, with a Gaussian
prior on each. So the curve bends where the baseline shows that it does, as at frost, and is the less sure the further
it is extrapolated (Rasmussen and Williams, Gaussian Processes for Machine Learning, section 2.1).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from modalfw.studies.tracking.judging.limits import excess, median_of

TEMPERATURE, LEVEL, SHIFT = "temperature", "vibration level", "shift of the other modes"
# All chosen. The priors are for log frequency, and for one step of a covariate.
_STEPS = {TEMPERATURE: 2.0, LEVEL: 0.5, SHIFT: 0.002}  # degrees, and nepers; else half of a standard deviation
_KNOTS = {TEMPERATURE: 25}  # on each side
_OTHER_KNOTS = 6
_SLOPE_STD = 0.008
_BEND_STDS = (2e-4, 6e-4, 2e-3, 6e-3)  # the change of slope at a knot; the likeliest is taken
_OTHER_SCALES = (0.02, 0.2, 1.0)  # on both priors, since another covariate may well do nothing
_UNKNOWN_DEGREES = 15.0  # that a record without a reading may be off
_WILD_STEPS = 40.0  # from the baseline's median; further off is a logger's code for a fault
_OUTLIER = 4.0  # standard deviations


@dataclass
class Covariates:
    """Those that most of the baseline has, as the terms of the regression."""

    names: list[str]
    centres: np.ndarray
    steps: np.ndarray
    ranges: np.ndarray  # [2, C] of the baseline, in steps

    @classmethod
    def of(cls, readings: Mapping[str, np.ndarray]) -> "Covariates":
        scales: dict[str, tuple[float, float]] = {}
        for name, values in readings.items():
            known = values[np.isfinite(values)]
            if 2 * len(known) > len(values):
                centre = float(np.median(known))
                if step := _STEPS.get(name) or _step(np.abs(known - centre)):
                    scales[name] = centre, step
        centres, steps = np.reshape([*scales.values()], (-1, 2)).T
        found = cls([*scales], centres, steps, np.zeros((2, 0)))
        scaled = np.nan_to_num(found.scaled(readings))
        found.ranges = np.array([scaled.min(0), scaled.max(0)])
        return found

    def scaled(self, readings: Mapping[str, np.ndarray]) -> np.ndarray:
        """[records, C] in steps from the centre. The readings may hold further ones, and always the temperature."""
        own = np.reshape([readings[name] for name in self.names], (-1, len(readings[TEMPERATURE])))
        scaled = (own.T - self.centres) / self.steps
        return np.where(np.abs(scaled) <= _WILD_STEPS, scaled, np.nan)

    def are_new(self, scaled: np.ndarray) -> np.ndarray:
        """[records, C] where the baseline saw no such value."""
        return (scaled < self.ranges[0]) | (scaled > self.ranges[1])

    def terms(self, scaled: np.ndarray) -> np.ndarray:
        """[records, P] a constant, the slopes, and the bends. A missing reading counts as the centre."""
        known = np.nan_to_num(scaled)
        terms = [np.ones((len(known), 1)), known]
        for name, column in zip(self.names, known.T[..., None], strict=True):
            knots = np.arange(_KNOTS.get(name, _OTHER_KNOTS))
            terms += [np.maximum(column - knots, 0), np.maximum(-column - knots - 1, 0)]
        return np.hstack(terms)

    def unknown(self, scaled: np.ndarray) -> np.ndarray:
        """[records, C] the variance of each missing reading."""
        spreads = np.where([name == TEMPERATURE for name in self.names], _UNKNOWN_DEGREES / self.steps, 3.0)
        return np.isnan(scaled) * spreads**2

    def prior(self, bend: float, other: float) -> np.ndarray:
        """[P] standard deviations."""
        scales = np.where([name == TEMPERATURE for name in self.names], 1, other)
        knots = [2 * _KNOTS.get(name, _OTHER_KNOTS) for name in self.names]
        return np.r_[1.0, _SLOPE_STD * scales, np.repeat(bend * scales, np.array(knots, int))]


@dataclass
class Baseline:
    """One regression for each of M modes."""

    covariates: Covariates
    weights: np.ndarray  # [M,P]
    covariances: np.ndarray  # [M,P,P]
    noises: np.ndarray  # [M] the variance that a record is weighed with
    freedom: np.ndarray  # [M] degrees of freedom that the fit has left

    @classmethod
    def fit(cls, covariates: Covariates, scaled: np.ndarray, values: np.ndarray, scale: float) -> "Baseline":
        """`values` is [records, M]. They vary `scale` times as much as log frequencies do."""
        terms, complete = covariates.terms(scaled), np.isfinite(scaled).all(1)
        others = _OTHER_SCALES if set(covariates.names) - {TEMPERATURE} else _OTHER_SCALES[:1]
        priors = [
            (scale * covariates.prior(bend, other), rank + other_rank)
            for rank, bend in enumerate(_BEND_STDS if covariates.names else _BEND_STDS[:1])
            for other_rank, other in enumerate(others)
        ]
        fits = []
        for column in values.T:
            rows = np.isfinite(column)
            rows = rows & complete if (rows & complete).any() else rows
            fits.append(_robust_fit(terms[rows], column[rows], priors, (1e-3 * scale) ** 2))
        size = terms.shape[1]
        shapes = (-1, size), (-1, size, size), -1, -1
        return cls(covariates, *(np.reshape([fit[part] for fit in fits], shape) for part, shape in enumerate(shapes)))

    def expect(self, scaled: np.ndarray) -> np.ndarray:
        """[records, M]"""
        return self.covariates.terms(scaled) @ self.weights.T

    def doubt(self, scaled: np.ndarray) -> np.ndarray:
        """[records, M] the variance of `expect` against its value at the centre."""
        terms, slopes = self.covariates.terms(scaled)[:, 1:], np.arange(1, 1 + scaled.shape[1])
        squares = self.weights[:, slopes] ** 2 + self.covariances[:, slopes, slopes]
        return ((terms @ self.covariances[:, 1:, 1:]) * terms).sum(2).T + self.covariates.unknown(scaled) @ squares.T

    def extend(self, scaled: np.ndarray, values: np.ndarray) -> None:
        """Learn from those of these healthy records whose covariates are new, by Kalman's update."""
        new = self.covariates.are_new(scaled).any(1) & np.isfinite(scaled).all(1)
        for terms, row in zip(self.covariates.terms(scaled[new]), values[new], strict=True):
            pulls, errors = self.covariances @ terms, row - self.weights @ terms
            spreads = pulls @ terms + self.noises
            gains = pulls * ((errors**2 < _OUTLIER**2 * spreads) / spreads)[:, None]
            self.weights += gains * np.nan_to_num(errors)[:, None]
            self.covariances -= gains[:, :, None] * pulls[:, None]


def _step(distances: np.ndarray) -> float:
    """About half a standard deviation, from the readings' distances to their median, whatever the wildest tenth are."""
    return 0.6 * float(distances.clip(0, np.quantile(distances, 0.9) or np.inf).mean())


def _robust_fit(
    terms: np.ndarray, values: np.ndarray, priors: list[tuple[np.ndarray, int]], least: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The weights under the likeliest prior, their covariance, a record's variance, and the degrees of freedom left."""
    if not len(values):
        return np.full(terms.shape[1], np.nan), np.zeros((terms.shape[1],) * 2), 1.0, 0.0
    centre = float(median_of(values))
    values, kept, noise = values - centre, np.ones(len(values), bool), 16 * least
    for _ in range(4):
        information, pull, fits = terms[kept].T @ terms[kept] / noise, values[kept] @ terms[kept] / noise, []
        for prior, rank in priors:
            scales = np.outer(prior, prior)
            system = information * scales + np.eye(len(pull))
            covariance = np.linalg.inv(system) * scales
            fits.append(((pull @ covariance @ pull - np.linalg.slogdet(system)[1]) / 2 - rank, covariance))
        covariance = max(fits, key=lambda fit: fit[0])[1]
        weights, freedom = covariance @ pull, max(kept.sum() - float((covariance * information).sum()), 0.0)
        errors = values - terms @ weights
        variance = (1.48 * float(median_of(np.abs(errors)))) ** 2 + 1e-3 * least
        variance *= float(excess(errors / np.sqrt(variance))) * kept.sum() / max(freedom, 0.5)
        kept = errors**2 <= _OUTLIER**2 * variance
        # Records whose errors persist teach less.
        scores = np.where(kept, errors, 0)
        persistence = np.clip(scores[1:] @ scores[:-1] / (scores @ scores + 1e-30), 0, 0.9) * (len(scores) >= 8)
        noise = (variance + least * 48 / (3 + freedom)) * (1 + persistence) / (1 - persistence)
    weights[0] += centre
    return weights, covariance, noise, freedom
