"""What the modes do together: a one-factor model with Student's errors.

    error[t, m] = level[m] + loading[m] * (level[common] + common[t]) + own[t, m]

The common part is what temperature and traffic do to all modes. It is estimated in each record by reweighted least
squares, with the weights (v + 1) / (v variance + error^2) of Student's distribution. A mode's own part is what the
others' estimate leaves of it. The last entry of each array of M + 1 is of the common part. Constants are chosen.
"""

from dataclasses import dataclass

import numpy as np

from modalfw.studies.tracking.judging.limits import excess, mean_of, median_of

_TAILS = 4.0  # v
_LOADING_STD = 0.5  # about 1
_ALIKE = 4  # records that count as one, when loadings are learnt
_DAMPED = 0.7  # of a step in the loadings, as they all move at once
_UNSURE = 0.25  # of the common level, which the own levels may follow as well
_LONG = 100  # records, from which a trend can be told from scatter


@dataclass
class CommonPart:
    levels: np.ndarray  # [M+1]
    variances: np.ndarray  # [M+1] beyond the stated ones
    loadings: np.ndarray  # [M]
    reaches: np.ndarray  # [M+1] of the levels
    least_variance: float

    @property
    def level(self) -> np.ndarray:
        """[M]"""
        return self.levels[:-1] + self.loadings * self.levels[-1]

    def split(
        self, errors: np.ndarray, stated: np.ndarray, doubt: np.ndarray, suspects: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[records, M+1] thrice: the own and common parts, their scatter, and the variance of their bias.

        `errors` [records, M] are from the `level`, with `stated` variances and the `doubt` of what was expected. The
        `suspects` [M] have no say in the others' own parts.
        """
        seen, loadings, prior = np.isfinite(errors), self.loadings, self.variances[-1]
        known, noise = np.where(seen, errors, 0), self.variances[:-1] + np.where(seen, stated, 0)

        def weighed(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights = used / noise
            for _ in range(5):
                common = (weights * known) @ loadings / (weights @ loadings**2 + 1e-30)
                weights = used * (_TAILS + 1) / (_TAILS * noise + (known - common[:, None] * loadings) ** 2)
            return weights, common

        weights, common = weighed(seen)
        shares = (seen / noise) * loadings**2
        information = shares.sum(1) + 1e-30
        common_doubt = (shares * doubt / (loadings**2).clip(0.1)).sum(1) / information
        if suspects is not None and suspects.any():
            weights, shares = weighed(seen & ~suspects)[0], shares * ~suspects
        others = _rest(weights * known * loadings) / (
            _rest(weights * loadings**2) + 1 / (prior + common_doubt[:, None])
        )
        return (
            np.column_stack([errors - loadings * others, np.where(seen.any(1), common, np.nan)]),
            np.column_stack(
                [np.sqrt(noise + loadings**2 / (_rest(shares) + 1 / prior)), np.sqrt(prior + 1 / information)]
            ),
            np.column_stack([doubt, common_doubt]),
        )

    def learn(self, residuals: np.ndarray, stated: np.ndarray, learning: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One step towards healthy records, for the parts [M+1] that are `learning`. Returns all, with scatters."""
        errors, has_others = residuals - self.level, len(self.loadings) > 1
        parts, stds, _ = self.split(errors, stated, np.zeros(errors.shape))
        shifts = np.nan_to_num(median_of(parts)) * learning
        parts -= shifts
        trends = _trends(parts[:, :-1], stds[:, :-1]) * has_others
        parts[:, :-1] -= trends
        errors -= shifts[:-1] + self.loadings * shifts[-1] + trends
        common = float(np.clip(self.levels[-1] + shifts[-1], -self.reaches[-1], self.reaches[-1]))
        reaches = self.reaches[:-1] + _UNSURE * abs(common)
        self.levels = np.r_[(self.levels + shifts / 2 * has_others)[:-1].clip(-reaches, reaches), common]

        usual = median_of(np.where(np.isfinite(parts), stds, np.nan)) ** 2
        wanted = self.variances + (excess(parts / stds) - 1) * np.minimum(usual, 4 * self.variances)
        wanted = np.fmax(wanted, np.maximum(self.variances / 3, self.least_variance))
        self.variances = np.where(learning, wanted, self.variances)

        # Each loading moves to where the mode's own part no longer follows the others.
        own, others = parts[:, :-1], (errors - parts[:, :-1]) / np.where(self.loadings, self.loadings, 1)
        weights = (_TAILS + 1) / (_TAILS * stds[:, :-1] ** 2 + own**2) * len(errors) / _ALIKE
        pull = mean_of(weights * own * others) + (1 - self.loadings) / _LOADING_STD**2
        self.loadings += _DAMPED * learning[:-1] * pull / (mean_of(weights * others**2) + 1 / _LOADING_STD**2)
        if learning.all():  # only the product of the loadings and the common part has a size
            size = np.sqrt(np.mean(self.loadings**2))
            self.loadings /= size
            self.levels[-1] *= size
            self.variances[-1] *= size**2
        return parts, stds


def _rest(values: np.ndarray) -> np.ndarray:
    """[records, M] the sum over the other modes."""
    return values.sum(1, keepdims=True) - values


def _trends(errors: np.ndarray, stds: np.ndarray) -> np.ndarray:
    """[records, M] straight lines through the errors, which a slow decline leaves and which are no scatter."""
    times = np.where(np.isfinite(errors), np.linspace(-1, 1, len(errors))[:, None], np.nan)
    times -= mean_of(times)
    slopes = mean_of(times * errors.clip(-3 * stds, 3 * stds)) / mean_of(times**2, 1).clip(0.1)
    return np.nan_to_num(slopes * times) * (len(errors) >= _LONG)
