"""The monitoring report: the alerts with their evidence, and each mode's trend."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modalfw.report.chart import BLUE, GREEN, GREY, ORANGE, PALE, Axis, Band, Chart, Layer, Line, Points, Rules
from modalfw.report.page import write_page
from modalfw.studies.tracking.alerts import Alert, Stamp
from modalfw.studies.tracking.evidence import Exhibits
from modalfw.studies.tracking.judging.baseline import TEMPERATURE
from modalfw.studies.tracking.judging.history import Trend
from modalfw.studies.tracking.observation import moment_of

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking

# All chosen.
_LISTED, _SHOWN = 200, 24  # alerts in the table, and of those with their evidence: the open ones, then the latest
_UNWATCHED = 6  # modes with charts of their own
_NAMED = 300  # records, up to which each point names its own
_LIMIT = 3  # standard deviations that the band spans
_TICK_LETTERS = 18


class Section(NamedTuple):
    trend: Trend
    charts: list[Chart]


def write_report(run: "Tracking", path: str | os.PathLike[str]) -> None:
    monitor, exhibits = run.analysis.monitor, Exhibits(run)
    alerts = sorted(run.alerts, key=lambda alert: (alert.state != "open", -alert.index))[:_LISTED]
    evidence = {alert.id: found for alert in alerts[:_SHOWN] if (found := exhibits.of(alert))}
    history = monitor.history.thinned()
    trends = run.analysis.trends(history)
    plots = _Plots(run, history.stamps, np.array(history.temperatures), [one for one in alerts if one.id in evidence])
    unwatched = sorted((one for one in trends if not one.watched), key=lambda one: np.isnan(one.frequency_hz).sum())
    write_page(
        path,
        "tracking.html",
        run=run,
        monitor=monitor,
        stamps=history.stamps,
        alerts=alerts,
        evidence=evidence,
        together=run.analysis.together_percent,
        overview=list(plots.overview(trends)),
        sections=[
            Section(trend, list(plots.of(trend)))
            for trend in trends
            if trend.watched or trend in unwatched[:_UNWATCHED]
        ],
    )


class _Plots:
    def __init__(self, run: "Tracking", stamps: Sequence[Stamp], temperatures: np.ndarray, alerts: list[Alert]) -> None:
        self._temperatures, self._alerts = temperatures, alerts
        self._uses_temperature = TEMPERATURE in run.analysis.monitor.covariates.names
        self._x, self._axis = _time_axis(stamps)
        self._positions = np.array([stamp.position for stamp in stamps])
        self._names = [stamp.name for stamp in stamps] if len(stamps) <= _NAMED else []
        self._size = 3.0 if len(stamps) < 60 else 1.8 if len(stamps) < 1000 else 1.1
        end = self._at([run.baseline - 0.5] * (run.baseline < len(run)))
        self._baseline_end = Rules(end, GREEN, "end of baseline", dashed=True)

    def overview(self, trends: Sequence[Trend]) -> Iterator[Chart]:
        if trends:
            x, hz = np.tile(self._x, (len(trends), 1)), np.array([trend.frequency_hz for trend in trends])
            watched, alert = (
                np.array([[trend.watched] for trend in trends]),
                np.array([trend.alert for trend in trends]),
            )
            kinds = (~watched, PALE, "not watched"), (watched & ~alert, BLUE, "watched"), (alert, ORANGE, "in alert")
            found = [(chosen & np.isfinite(hz), colour, label) for chosen, colour, label in kinds]
            layers: list[Layer] = [Points(x[at], hz[at], colour, label, size=self._size) for at, colour, label in found]
            yield self._in_time("All modes", "frequency, Hz", hz, layers, self._alerts)
        if np.isfinite(self._temperatures).any():
            layers = [Points(self._x, self._temperatures, GREY, size=self._size)]
            yield self._in_time("Temperature", "temperature", self._temperatures, layers, [])

    def of(self, trend: Trend) -> Iterator[Chart]:
        def chart(
            label: str, y: np.ndarray, flags: np.ndarray, kind: str, *under: Layer, reach: Sequence = ()
        ) -> Chart:
            alerts = [one for one in self._alerts if one.mode == trend.mode and one.kind in kind]
            layers = [*under, *self._measured(self._x, y, flags)]
            return self._in_time(f"Mode {trend.mode}: {label}", label, np.r_[_bulk(y, flags), reach], layers, alerts)

        hz, seen = trend.frequency_hz, np.isfinite(trend.expected_hz)
        if not trend.watched:
            yield chart("frequency, Hz", hz, trend.alert, "")
            return
        expected, limit = trend.expected_hz[seen], _LIMIT * trend.expected_std_hz[seen]
        band = Band(
            self._x[seen], expected - limit, expected + limit, "#dbe9f6", f"expected, \N{PLUS-MINUS SIGN}{_LIMIT} std"
        )
        reach = trend.baseline_hz + (np.median(limit) if len(limit) else 0) * np.array([-1.1, 1.1])
        yield chart("frequency, Hz", hz, trend.alert, "frequency missing", band, reach=reach.tolist())
        least = trend.detectable_percent or 0
        rule = Line(self._x[[0, -1]], np.full(2, -least), GREY, "least fall that shows", dashed=True)
        yield chart("own change, %", trend.own_change_percent, trend.alert, "frequency", rule, reach=[-least, least])
        if np.isfinite(trend.damping_ratio).any():
            yield chart("damping, %", 100 * trend.damping_ratio, trend.damping_alert, "damping", reach=[0])
        if (trend.mac < 1).any():
            yield chart("MAC with the baseline", trend.mac, trend.shape_alert, "shape", reach=[0.99, 1])
        if self._uses_temperature:
            axes = Axis.around("temperature", self._temperatures), Axis.around("frequency, Hz", _bulk(hz, trend.alert))
            yield Chart("Frequency against temperature", *axes, self._measured(self._temperatures, hz, trend.alert))

    def _measured(self, x: np.ndarray, y: np.ndarray, flags: np.ndarray) -> list[Layer]:
        layers: list[Layer] = []
        for chosen, colour, label in ((~flags, BLUE, "record"), (flags, ORANGE, "in alert")):
            rows = np.flatnonzero(chosen & np.isfinite(x + y))
            notes = [self._names[row] for row in rows] if self._names else []
            layers.append(Points(x[rows], y[rows], colour, label, size=self._size, notes=notes))
        return layers

    def _in_time(self, title: str, label: str, reach: np.ndarray, layers: list[Layer], alerts: list[Alert]) -> Chart:
        notes, links = [f"{one.record}: {one.message}" for one in alerts], [f"#alert-{one.id}" for one in alerts]
        starts = Rules(self._at([one.index for one in alerts]), ORANGE, "alert begins", notes=notes, links=links)
        return Chart(
            title,
            self._axis,
            Axis.around(label, reach),
            [*layers, self._baseline_end, starts],
            zoom=len(self._x) > _NAMED / 3,
        )

    def _at(self, positions: Sequence[float]) -> np.ndarray:
        return np.interp(positions, self._positions, self._x)


def _bulk(values: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """The values that an axis must hold: all but a long series' few wildest, unless many are in alert."""
    ordered = np.sort(values[np.isfinite(values)])
    spare = len(ordered) // 200
    return np.r_[ordered[spare : len(ordered) - spare], values[flags & (flags.sum() > spare / 4)]]


def _time_axis(stamps: Sequence[Stamp]) -> tuple[np.ndarray, Axis]:
    """Times on the first record's clock, or else the records in a row, under their names."""
    moments = [moment for stamp in stamps if (moment := moment_of(stamp.time))]
    seconds = np.array([moment.timestamp() for moment in moments])
    if len(moments) == len(stamps) and (np.diff(seconds) >= 0).all() and seconds[0] < seconds[-1]:
        offset = moments[0].utcoffset()
        seconds += offset.total_seconds() if offset else 0
        return seconds, replace(Axis.around(f"start time, from {moments[0]:%Y-%m-%d}", seconds, 0.02), dates=True)
    places = np.array([stamp.position for stamp in stamps], float)
    named = np.unique(np.searchsorted(places, np.linspace(0, places[-1], 100)))
    ticks = [(places[row], _short(stamps[row].name)) for row in named]
    return places, replace(Axis.around("record", places, 0.03), ticks=ticks)


def _short(name: str) -> str:
    """Names in a series differ at their ends."""
    return name if len(name) <= _TICK_LETTERS else f"\N{HORIZONTAL ELLIPSIS}{name[1 - _TICK_LETTERS :]}"
