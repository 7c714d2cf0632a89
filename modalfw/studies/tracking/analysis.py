"""A series through its monitor: from the start, or from where a stored run had settled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modalfw.studies.tracking.alerts import Alert
from modalfw.studies.tracking.intake.faults import unreadable_alerts
from modalfw.studies.tracking.judging.history import COLUMNS, FLAGS, MEASURES, History, Trend
from modalfw.studies.tracking.judging.monitor import Monitor, block_size
from modalfw.studies.tracking.judging.placing import place_changes
from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.storage.series import stamps_of
from modalfw.studies.tracking.storage.settled import Settled
from modalfw.studies.tracking.storage.snapshot import Snapshot
from modalfw.tables.labels import loosely

_OPEN = 200  # chosen: the last records, which may still be replaced or reordered at little cost
_WIDE = 0.03  # chosen: a healthy scatter in log frequency beyond which the records may be of several structures


class Analysis:
    """`checkpoint` is the monitor after a number of records, if there are more settled ones than before."""

    def __init__(
        self,
        latest: Sequence[Observation],
        settled: Settled | None,
        healthy: int,
        covariates: Sequence[str],
        drawing: Mapping[str, Any] | None,
    ) -> None:
        stamps, first = stamps_of(latest, settled), len(settled or ())
        if settled:
            self.monitor, position = settled.snapshot.monitor(), first
        else:
            self.monitor, position = (
                Monitor.of(latest[:healthy], stamps[:healthy], list(map(loosely, covariates))),
                healthy,
            )
        monitor, self._healthy, self._count = self.monitor, healthy, first + len(latest)
        self.checkpoint: tuple[int, Snapshot] | None = None
        is_due = True
        while True:
            stop = position + block_size(position)
            if is_due and stop > self._count - _OPEN:
                is_due = False
                if position > first:
                    place_changes(monitor, drawing)
                    self.checkpoint = position, Snapshot.of(replace(monitor, history=monitor.history.thinned()))
            if position >= self._count:
                break
            monitor.judge(latest[position - first : stop - first], stamps[position - first : stop - first])
            position = stop
        place_changes(monitor, drawing)
        self.watched, self.together_percent = monitor.watched()

    def alerts(self, faults: Sequence[Mapping[str, Any]]) -> list[Alert]:
        hz = {mode: one.baseline_hz for mode, one in self.watched.items()}
        found = [episode.alert(hz) for episode in self.monitor.episodes.every]
        found += unreadable_alerts(faults, self._count)
        return sorted(found, key=lambda alert: (alert.index, alert.mode or 0))

    def trends(self, history: History) -> tuple[Trend, ...]:
        return tuple(history.trends(self.watched))

    def table(self, start: int = 0) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The rows of `tracks.csv` from this record on: the record of each, and the columns."""
        history = self.monitor.history
        own = dict(zip(COLUMNS, history.rows(start).T, strict=True))
        positions, names, times = (np.array(one, object) for one in zip(*history.stamps, strict=True))
        places = np.searchsorted(positions.astype(int), own["record"])
        return own["record"], {
            "record": names[places],
            "start_time": times[places],
            "temperature": np.array(history.temperatures)[places],
            "mode": own["mode"].astype(int),
            **{name: own[name] for name in MEASURES},
            "change_percent": 100 * (own["frequency_hz"] / own["expected_hz"] - 1),
            "baseline": own["record"] < self._healthy,
            **{name: own[name] == 1 for name in FLAGS},
            "own_change_percent": own["own_change_percent"],
        }

    @property
    def warnings(self) -> list[str]:
        monitor, found = self.monitor, []
        if self._count == self._healthy:
            found.append("Every record so far is in the baseline, so none was judged.")
        if not monitor.keys:
            found.append("No mode shows in enough of the baseline's records to be watched, so no change can be seen.")
        elif (scatter := np.sqrt(monitor.watches["frequency"].common.variances[-1])) > _WIDE:
            found.append(
                f"All frequencies scatter by {100 * scatter:.0f} % from one healthy record to the next. "
                "If the records are of several structures, give each its own run."
            )
        return found + monitor.tally.warnings(monitor.covariates.names, monitor.asked)
