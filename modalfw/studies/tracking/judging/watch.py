"""Whether the modes' frequencies, or their dampings, have left their healthy state.

The covariates are taken out, and what is left is split into each mode's own part and a common one, with limits on each.
All is learnt again from the latest healthy records, so it follows the seasons. No record from near a lasting alert is
taken in, and the levels may move only so far from the baseline, so neither a step nor a slow decline is swallowed.
No verdict depends on a later record.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modalfw.studies.tracking.judging.baseline import TEMPERATURE, Baseline, Covariates
from modalfw.studies.tracking.judging.common_part import CommonPart
from modalfw.studies.tracking.judging.limits import Limits, fired, median_of
from modalfw.studies.tracking.judging.memory import HOLDING, REFERENCE, Memory
from modalfw.studies.tracking.judging.steps import stepped

# Tuned with the constants of `limits`: the factors on the common limits without a temperature, as a jam soon passes.
_UNEXPLAINED = np.array([2, 2, 2, 2, 1.5, 1])[:, None]
_JOINT = 0.7  # chosen: the factor on the limit for one record, where two modes pass it
_USUAL_RECORDS = 3  # chosen: that the usual scatter counts as, so a long baseline outweighs it
_LEAST_LOADING = 0.3  # chosen: of a mode that a common change is laid to
_FIRST_STEPS = 12


class Quantity(NamedTuple):
    """Sizes in the logarithm. Those of frequency are tuned with the constants of `limits`, and the others chosen."""

    scale: float  # against frequency, for the regression's priors
    usual_scatter: float  # real structures differ by about this from test to test, however sharp each estimate is
    least_bias: float  # averaging never brings the doubt under this, if the temperature is known
    unexplained_bias: float  # and if it is not
    own_drift: float  # that a mode's level may follow; and the common level, if the temperature is known
    seasons: float  # that the common level may follow otherwise
    rise: float  # the factor on the limits for a rise over several records
    likely: int  # the sign of most real changes, or 0
    first_rule: int


FREQUENCY = Quantity(1.0, 0.004, 5e-4, 1.2e-3, 0.004, 0.05, 1.5, -1, 0)
DAMPING = Quantity(20.0, 0.2, 0.05, 0.05, 0.2, 0.4, 1.0, 0, 2)


class Verdicts(NamedTuple):
    """Each is [records, M]."""

    expected: np.ndarray
    std: np.ndarray  # of one healthy record about that
    own: np.ndarray  # the change that the other modes do not share
    own_std: np.ndarray
    together: np.ndarray  # whether the mode moves with a common change that is beyond its limits
    fires: np.ndarray  # as `limits.fired` gives them
    holds: np.ndarray  # the same at the lower limits that keep an alert open


class _Readings(NamedTuple):
    """Each is [records, M]."""

    expected: np.ndarray
    errors: np.ndarray
    stated: np.ndarray  # variances
    doubt: np.ndarray  # the variance of what is expected


@dataclass
class Watch:
    """M modes under observation. Values and their `stated` variances are [records, M], and covariates are `scaled`."""

    quantity: Quantity
    baseline: Baseline
    common: CommonPart
    limits: Limits  # of the M own parts, then of the common one
    memory: Memory  # of the values, their variances, the covariates, and whether a shape was amiss
    counts: np.ndarray  # [M] degrees of freedom behind the variances

    @classmethod
    def of(
        cls, quantity: Quantity, covariates: Covariates, values: np.ndarray, stated: np.ndarray, scaled: np.ndarray
    ) -> "Watch":
        baseline, count = Baseline.fit(covariates, scaled, values, quantity.scale), values.shape[1]
        spreads = 1.48 * np.nan_to_num(median_of(np.abs(values - baseline.expect(scaled))))
        spreads, least = np.r_[spreads, median_of(spreads)], (quantity.least_bias / 2) ** 2
        reaches = np.full(count + 1, quantity.own_drift)
        reaches[-1] = quantity.own_drift if TEMPERATURE in covariates.names else quantity.seasons
        if len(values) > REFERENCE:  # it may have wandered further than a level usually does
            reaches += np.r_[spreads[:-1] / 2, 2 * spreads[-1]]
        common = CommonPart(np.zeros(count + 1), spreads**2 / 2 + least, np.ones(count), reaches, least)
        memory = Memory.of([values, stated, scaled, np.zeros(values.shape, bool)])
        watch = cls(quantity, baseline, common, Limits.of(count + 1), memory, baseline.freedom.copy())
        watch._learn(np.ones(count, bool), 0, _FIRST_STEPS)
        return watch

    def learn(self, flagged: np.ndarray, in_alert: np.ndarray) -> None:
        """After a block whose records [records, M] were `flagged`, and which leaves these modes [M] `in_alert`."""
        cleared, learning = self.memory.advance(flagged, in_alert)
        if cleared:
            values, _, scaled, _ = (array[-cleared:] for array in self.memory.healthy())
            self.baseline.extend(scaled, values)
            self.counts += np.isfinite(values).sum(0)
            self._learn(learning, cleared, 1)

    def judge(
        self, values: np.ndarray, stated: np.ndarray, scaled: np.ndarray, amiss: np.ndarray, in_alert: np.ndarray
    ) -> Verdicts:
        """Of the next block. One record is not enough where its shape is `amiss`, as it may show another mode."""
        start, (values, stated, scaled, amiss) = self.memory.add([values, stated, scaled, amiss])
        readings, suspects, pieces = self._readings(values, stated, scaled), in_alert.copy(), []
        while start < len(values):
            verdicts = self._verdicts(readings, amiss, suspects, start)
            # A changed mode misleads about the others, so the likeliest is set aside and they are judged again.
            rows = np.flatnonzero(((verdicts.fires != 0) & ~verdicts.together & ~suspects).any(1))
            count = rows[0] if len(rows) else len(values) - start
            pieces.append([part[:count] for part in verdicts])
            start += count
            if len(rows):
                recent = slice(start + 1 - np.abs(verdicts.fires[count]).max(), start + 1)
                errors, variances, doubt = (array[recent] for array in readings[1:])
                parts, stds, _ = self.common.split(errors, variances, doubt, suspects)
                moved = np.nan_to_num(median_of((parts[:, :-1] + errors) / stds[:, :-1]))
                suspects[np.where(suspects, -1, np.maximum(-moved, moved / self.quantity.rise)).argmax()] = True
        return Verdicts(*map(np.vstack, zip(*pieces, strict=True)))

    def fitted(self, values: np.ndarray, stated: np.ndarray, scaled: np.ndarray) -> tuple[np.ndarray, ...]:
        """For the baseline's own records, the first three of the verdicts."""
        readings = self._readings(values, stated, scaled)
        parts, stds, bias = self._split(readings)
        return readings.expected, self._total(stds, bias), parts[:, :-1]

    def detectable(self) -> tuple[list[float], float]:
        """The least lasting fall that shows, in per cent: in each mode alone, and in all together."""
        values, stated, scaled, _ = self.memory.healthy()
        usual = np.where(np.isfinite(values), stated, np.nan), self.baseline.doubt(scaled)
        stated, doubt = (np.nan_to_num(median_of(array))[None] for array in usual)
        _, stds, bias = self._split(_Readings(stated, np.zeros(stated.shape), stated, doubt))
        least = (self._limits(np.ones(stds.shape, bool), stds, bias)[:, 0] + self.limits.margins(stds[0])).min(0)
        *alone, together = (-100 * np.expm1(-least)).tolist()
        return alone, together

    @property
    def _knows_temperature(self) -> bool:
        return TEMPERATURE in self.baseline.covariates.names

    def _readings(self, values: np.ndarray, stated: np.ndarray, scaled: np.ndarray) -> _Readings:
        expected = self.baseline.expect(scaled) + self.common.level
        return _Readings(expected, values - expected, stated, self.baseline.doubt(scaled))

    def _verdicts(self, readings: _Readings, amiss: np.ndarray, suspects: np.ndarray, first: int) -> Verdicts:
        parts, stds, bias = self._split(readings, suspects)
        limits, loadings = self._limits(parts < 0, stds, bias), self.common.loadings
        lone = limits[0, :, :-1]
        lone[amiss] = np.inf
        limits[0, amiss.sum(1) > np.isfinite(readings.errors).sum(1) / 2, -1] = np.inf
        for sign in (-1, 1):  # modes that move together bear each other out
            moved = sign * parts[:, :-1] > _JOINT * lone
            lone[moved & (moved.sum(1, keepdims=True) > 1)] *= _JOINT
        fires = holds = fired(parts, limits, first, self.quantity.likely)
        if suspects.any() or fires.any():
            holds = fired(parts, HOLDING * limits, first, self.quantity.likely)
        if self.quantity.likely:
            steps = stepped(parts, stds * self.limits.sides[0], limits[-1], first)
            fires, holds = (np.where(one, one, steps) for one in (fires, holds))
        shared = loadings * parts[first:, -1:]
        follows = (readings.errors[first:] * shared > shared**2 / 2) & (np.abs(loadings) > _LEAST_LOADING)
        together, signs = follows & (holds[:, -1:] != 0), np.sign(loadings).astype(int)
        fires, holds = (
            np.where(follows & (one[:, -1:] != 0), signs * one[:, -1:], one[:, :-1]) for one in (fires, holds)
        )
        every = readings.expected, self._total(stds, bias), parts[:, :-1], stds[:, :-1]
        expected, std, own, own_std = (array[first:] for array in every)
        return Verdicts(expected, std, own, own_std, together, fires, holds)

    def _split(self, readings: _Readings, suspects: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """As `CommonPart.split`, widened for a scatter that is itself estimated, and for what no baseline shows."""
        parts, stds, bias = self.common.split(readings.errors, readings.stated, readings.doubt, suspects)
        counts, quantity = np.r_[self.counts, self.counts.max()], self.quantity
        usual = quantity.usual_scatter**2 * _USUAL_RECORDS / (_USUAL_RECORDS + counts)
        usual[-1] /= 2
        least = quantity.least_bias if self._knows_temperature else quantity.unexplained_bias
        variances = (stds**2 + usual) * (1 + 2 / (counts + 2))
        return parts, np.sqrt(variances), bias + variances / (counts.clip(0, REFERENCE) + 1) + least**2

    def _total(self, stds: np.ndarray, bias: np.ndarray) -> np.ndarray:
        return np.sqrt(stds[:, :-1] ** 2 + self.common.loadings**2 * self.common.variances[-1] + bias[:, :-1])

    def _limits(self, falls: np.ndarray, stds: np.ndarray, bias: np.ndarray) -> np.ndarray:
        limits = self.limits.at(falls, stds, bias)
        limits[1:] *= np.where(falls, 1, self.quantity.rise)
        limits[..., :-1] = np.maximum(limits[..., :-1], self.limits.shared_floor(slice(-1))[:, None, None])
        limits[: self.quantity.first_rule] = np.inf
        if self.quantity == FREQUENCY and not self._knows_temperature:
            limits[..., -1] *= _UNEXPLAINED
        return limits

    def _learn(self, learning: np.ndarray, passed: int, steps: int) -> None:
        values, stated, scaled, _ = self.memory.healthy()
        complete = np.isfinite(scaled).all(1, keepdims=True)
        residuals = np.where(complete | ~complete.any(), values, np.nan) - self.baseline.expect(scaled)
        learning = np.r_[learning, learning.any()]
        for _ in range(steps):
            parts, stds = self.common.learn(residuals, stated, learning)
        self.limits.learn(parts, stds, learning, passed)
