"""From the records' modes to a trend for each mode of the structure, and the alerts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp, expm1
from typing import Literal

import numpy as np

from modalfw.studies.tracking.following import Follower, Track
from modalfw.studies.tracking.judging import Reading, Verdict, Watch, absences, judge_all
from modalfw.studies.tracking.observation import FIGURES, Observation

_WATCHED_SHARE = 0.7  # of a short baseline's records must show a mode, for it to be judged
_WATCHED_COUNT, _WATCHED_LEAST_SHARE = 10, 0.25  # or this many, and this share of a long one
_LISTED_SHARE = 0.2  # of the records from a track's first to its last
_WILD_DEGREES = 80.0  # from the baseline's median; further off is a logger's code for a fault
_EPISODE_GAP = 10  # records


@dataclass(frozen=True, eq=False)
class Trend:
    """One mode through the series. Each array has an entry for each record, NaN where the mode was not found.

    A mode is `watched` if the baseline showed it often enough. Only then has it expected values and alerts.
    """

    mode: int  # watched modes come first, numbered from 1 in rising frequency
    watched: bool
    baseline_hz: float  # the median of the baseline; for a mode that is not watched, of all its records
    frequency_hz: np.ndarray
    frequency_std_hz: np.ndarray
    damping_ratio: np.ndarray
    damping_std: np.ndarray
    mac: np.ndarray  # with the mode's shape in the records before
    expected_hz: np.ndarray  # of the healthy structure, at the record's temperature
    expected_std_hz: np.ndarray  # of one healthy record about that
    alert: np.ndarray

    @property
    def change_percent(self) -> np.ndarray:
        return 100 * (self.frequency_hz / self.expected_hz - 1)


@dataclass(frozen=True)
class Alert:
    record: str
    index: int  # of the record in the series, from 0
    start_time: str | None
    mode: int
    kind: Literal["frequency", "missing"]
    baseline_hz: float
    expected_hz: float
    frequency_hz: float | None  # in this record
    change_percent: float | None  # the median over the last `records` that showed the mode
    score: float | None  # that change in standard deviations
    records: int  # that the alert rests on
    message: str


class Analysis:
    """Follows the modes, learns from the first `healthy` records, and judges the rest."""

    def __init__(self, observations: Sequence[Observation], names: Sequence[str], healthy: int) -> None:
        self._observations, self._names, self._healthy = observations, names, healthy
        sensors = dict.fromkeys(sensor for observation in observations for sensor in observation.sensors)
        columns = {sensor: column for column, sensor in enumerate(sensors)}
        self._tables = [observation.table(columns) for observation in observations]
        self.temperatures = _temperatures(observations, healthy)

        watched, others = [], []
        for track in self._followed():
            seen = [sighting.record for sighting in track.sightings]
            learnt = sum(record < healthy for record in seen)
            if learnt >= min(_WATCHED_SHARE * healthy, max(_WATCHED_COUNT, _WATCHED_LEAST_SHARE * healthy)):
                watched.append(track)
            elif len(seen) >= max(min(3, len(observations) / 2), _LISTED_SHARE * (seen[-1] - seen[0])):
                others.append(track)
        watches = {id(track): Watch(self._readings(track), healthy) for track in watched}
        watched.sort(key=lambda track: watches[id(track)].baseline.level)
        judge_all(list(watches.values()), healthy, len(observations))

        self.trends: list[Trend] = []
        self.alerts: list[Alert] = []
        self.uses_temperature = any(watch.baseline.uses_temperature for watch in watches.values())
        for number, track in enumerate(watched + others, 1):
            watch = watches.get(id(track))
            self.trends.append(self._trend(number, track, watch))
            if watch:
                self.alerts += self._alerts(self.trends[-1], watch)
        self.alerts.sort(key=lambda alert: (alert.index, alert.mode))

    def _followed(self) -> list[Track]:
        follower, first, warmth = Follower(), None, 0.0
        for observation, table, temperature in zip(self._observations, self._tables, self.temperatures, strict=True):
            if np.isfinite(temperature):
                first = temperature if first is None else first
                warmth = temperature - first
            follower.add(table, observation.figures[:, FIGURES.index("signal_to_noise_db")], warmth)
        return follower.tracks

    def _readings(self, track: Track) -> list[Reading]:
        return [
            Reading(
                record,
                float(self._tables[record].log_frequency[mode]),
                float(self._tables[record].frequency_std[mode]),
                float(self.temperatures[record]),
                float(mismatch),
            )
            for record, mode, mismatch in track.sightings
        ]

    def _trend(self, number: int, track: Track, watch: Watch | None) -> Trend:
        columns = np.full((7, len(self._observations)), np.nan)
        alert = np.zeros(len(self._observations), bool)
        for record, mode, mismatch in track.sightings:
            columns[:4, record], columns[4, record] = self._observations[record].figures[mode, :4], 1 - mismatch
        for record, verdict in watch.verdicts.items() if watch else ():
            expected = exp(verdict.expected)
            columns[5:, record], alert[record] = (expected, expected * verdict.std), verdict.alert
        usual = exp(watch.baseline.level) if watch else float(np.nanmedian(columns[0]))
        names = (*FIGURES[:4], "mac", "expected_hz", "expected_std_hz")
        return Trend(number, watch is not None, usual, alert=alert, **dict(zip(names, columns, strict=True)))

    def _alerts(self, trend: Trend, watch: Watch) -> Iterator[Alert]:
        subject = f"Mode {trend.mode} ({trend.baseline_hz:.4g} Hz)"

        def alert(index: int, records: int, message: str, expected: float, verdict: Verdict | None = None) -> Alert:
            return Alert(
                record=self._names[index],
                index=index,
                start_time=self._observations[index].start_time,
                mode=trend.mode,
                kind="frequency" if verdict else "missing",
                baseline_hz=trend.baseline_hz,
                expected_hz=exp(expected),
                frequency_hz=float(trend.frequency_hz[index]) if verdict else None,
                change_percent=100 * expm1(verdict.change) if verdict else None,
                score=float(verdict.score) if verdict else None,
                records=records,
                message=f"{subject} {message}.",
            )

        for index in np.flatnonzero(trend.alert).tolist():
            verdict, temperature = watch.verdicts[index], self.temperatures[index]
            message = f"{'fell' if verdict.change < 0 else 'rose'} by {100 * abs(expm1(verdict.change)):.2f} %"
            if verdict.span > 1:
                message += f" over the last {verdict.span} records"
            if watch.baseline.is_new(temperature):
                message += f", at a temperature ({temperature:.3g}) outside the baseline's"
            yield alert(index, verdict.span, message, verdict.expected, verdict)
        for index, missed in absences(watch, range(self._healthy, len(self._observations)), self._may_hide):
            expected = watch.baseline.expect(self.temperatures[index]).log_frequency
            yield alert(index, missed, f"has been missing for {missed} records", expected)

    def _may_hide(self, record: int, watch: Watch) -> bool:
        """Whether another peak lies on the mode's, as when two modes cross."""
        gaps = self._tables[record].log_frequency - watch.baseline.expect(self.temperatures[record]).log_frequency
        dampings = self._observations[record].figures[:, FIGURES.index("damping_ratio")]
        return bool((np.abs(gaps) < np.minimum(dampings, 0.03)).any())


def _temperatures(observations: Sequence[Observation], healthy: int) -> np.ndarray:
    readings = np.array([observation.temperature for observation in observations], float)
    if np.isfinite(readings[:healthy]).any():
        readings[np.abs(readings - np.nanmedian(readings[:healthy])) > _WILD_DEGREES] = np.nan
    return readings


def episodes(alerts: Sequence[Alert]) -> list[list[Alert]]:
    """The alerts in runs: those of one mode that say the same, each soon after the last."""
    found: list[list[Alert]] = []
    current: dict[tuple[int, float], list[Alert]] = {}
    for alert in alerts:
        key = alert.mode, float(np.sign(alert.change_percent or 0))
        if key not in current or alert.index - current[key][-1].index > _EPISODE_GAP:
            current[key] = []
            found.append(current[key])
        current[key].append(alert)
    return found
