"""Deciding, record by record, whether a mode has left its baseline. No verdict depends on a later record."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil, copysign, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from modalfw.studies.tracking.baseline import Baseline

_SPANS = (2, 4, 7, 10)  # sightings that are averaged
_FALSE_ALERTS = 3e-4  # for each record, were the errors Gaussian
_LONE_LIMIT = 5.5  # standard deviations at which one record of one mode is enough
_JOINT_LIMIT = 3.8  # and of two modes that move the same way
_MOST_PULL = 3.5  # standard deviations that one record can add to an average
_LEAST_MAC = 0.9  # under this, a lone record may have shown another mode
_QUARANTINE = 10  # records that must follow without an alert, before a record may extend the baseline
_LEAST_ABSENCE = 10  # records


class Reading(NamedTuple):
    """One mode in one record."""

    record: int
    log_frequency: float
    std: float  # relative
    temperature: float  # or NaN
    mismatch: float


@dataclass
class Verdict:
    expected: float  # log frequency
    std: float  # of one healthy record about it
    change: float  # in log frequency, over the last `span` sightings
    score: float  # that change, in standard deviations
    span: int = 1
    alert: bool = False


class Watch:
    """One mode under observation. `verdicts` has an entry for each record that showed it."""

    def __init__(self, readings: list[Reading], healthy: int) -> None:
        self.readings = {reading.record: reading for reading in readings}
        learnt = [reading for reading in readings if reading.record < healthy]
        records, log_frequency, std, temperature, mismatch = np.array(learnt).T
        self.baseline = Baseline(log_frequency, std, temperature)
        self.verdicts = {reading.record: self._alone(reading)[0] for reading in learnt}
        self._usual_mismatch = float(np.median(mismatch))
        self._recent: deque[tuple[float, float]] = deque(maxlen=max(_SPANS))  # residuals and their own variances
        longest_gap = int(np.diff(np.r_[-1, records, healthy]).max()) - 1
        by_chance = ceil(log(1e-5) / log(1 - (len(learnt) + 1) / (healthy + 2)))
        self.longest_absence = max(_LEAST_ABSENCE, 3 * longest_gap, by_chance)

    def judge(self, record: int, limit: float, worst_outlier: float) -> Verdict:
        """`limit` is in standard deviations, for averages. `worst_outlier` is that of any mode in the baseline."""
        reading = self.readings[record]
        verdict, variance, shared = self._alone(reading)
        self.verdicts[record] = verdict
        latest = verdict.change
        self._recent.appendleft((latest, variance))
        verdict.alert = abs(verdict.score) > _LONE_LIMIT and self.is_credible(record, worst_outlier)
        if abs(verdict.score) < 1:
            return verdict
        sign, best = copysign(1, latest), limit
        weight = pull = 0.0
        for span, (residual, own) in enumerate(self._recent, 1):
            bound = _MOST_PULL * sqrt(own + shared)
            weight, pull = weight + 1 / own, pull + min(max(sign * residual, -bound), bound) / own
            score = pull / weight / sqrt(1 / weight + shared)
            if score > best and (span in _SPANS or 1 < span == len(self._recent)):
                change = float(np.median([residual for residual, _ in list(self._recent)[:span]]))
                # A record that is back to normal raises no alert, whatever came before it.
                if sign * latest > sign * change / 2 > 0:
                    best = score
                    if not verdict.alert or score > abs(verdict.score):
                        verdict.change, verdict.score, verdict.span = change, sign * score, span
                    verdict.alert = True
        return verdict

    def is_credible(self, record: int, worst_outlier: float) -> bool:
        """Whether a single record's change is unlike a misidentification."""
        reading = self.readings[record]
        change = abs(reading.log_frequency - self.verdicts[record].expected)
        same_shape = reading.mismatch < min(1 - _LEAST_MAC, 0.02 + 10 * self._usual_mismatch)
        return same_shape and change > 1.5 * worst_outlier

    def _alone(self, reading: Reading) -> tuple[Verdict, float, float]:
        expected, shared = self.baseline.expect(reading.temperature)
        variance = (reading.std**2 + self.baseline.extra_variance) * self.baseline.doubt
        change, std = reading.log_frequency - expected, sqrt(variance + shared)
        return Verdict(expected, std, change, change / std), variance, shared


def judge_all(watches: list[Watch], healthy: int, records: int) -> None:
    """Give every record after the `healthy` ones its verdicts."""
    limit = -float(ndtri(_FALSE_ALERTS / (2 * len(_SPANS) * max(len(watches), 1))))
    worst_outlier = max((watch.baseline.worst_outlier for watch in watches), default=0.0)
    last_alert = -_QUARANTINE
    for record in range(healthy, records):
        seen = [(watch, watch.judge(record, limit, worst_outlier)) for watch in watches if record in watch.readings]
        # Modes that move together bear each other out.
        moved = [
            verdict
            for watch, verdict in seen
            if abs(verdict.score) > _JOINT_LIMIT and watch.is_credible(record, watch.baseline.worst_outlier)
        ]
        for verdict in moved:
            verdict.alert |= sum(other.change * verdict.change > 0 for other in moved) > 1
        if any(verdict.alert for _, verdict in seen):
            last_alert = record
        if last_alert < (cleared := record - _QUARANTINE) and cleared >= healthy:
            for watch in watches:
                reading = watch.readings.get(cleared)
                if (
                    reading
                    and watch.baseline.is_new(reading.temperature)
                    and abs(watch.verdicts[cleared].score) < limit
                ):
                    watch.baseline.extend(reading.log_frequency, reading.std, reading.temperature)


def absences(watch: Watch, records: range, may_hide: Callable[[int, Watch], bool]) -> Iterator[tuple[int, int]]:
    """The records at which the mode has been missing for too long, once for each absence, with its length so far.

    A record in which another mode may hide this one does not count.
    """
    missed = 0
    for record in records:
        if record in watch.readings:
            missed = 0
        elif not may_hide(record, watch):
            missed += 1
            if missed == watch.longest_absence:
                yield record, missed
