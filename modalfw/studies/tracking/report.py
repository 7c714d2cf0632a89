"""The monitoring report: alerts, and each mode's trend."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modalfw.report.chart import BLUE, GREEN, GREY, ORANGE, PALE, Axis, Band, Chart, Layer, Line, Points, Rules
from modalfw.report.page import write_page
from modalfw.studies.tracking.trends import Trend, episodes

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking

_MOST_POINTS = 3000  # of healthy records in a chart; alerts are all drawn
_LISTED_WARNINGS = 50
_LIMIT = 3  # standard deviations that the band spans


class Section(NamedTuple):
    trend: Trend
    found: int
    charts: list[Chart]


def write_report(run: "Tracking", path: str | os.PathLike[str]) -> None:
    plots = _Plots(run)
    repeated = defaultdict(list)
    for name, observation in zip(run.records, run.observations, strict=True):
        for warning in observation.warnings:
            repeated[warning].append(name)
    write_page(
        path,
        "tracking.html",
        run=run,
        episodes=episodes(run.alerts),
        overview=list(plots.overview()),
        sections=[Section(trend, int(np.isfinite(trend.frequency_hz).sum()), plots.of(trend)) for trend in run.trends],
        record_warnings=list(repeated.items())[:_LISTED_WARNINGS],
        further_warnings=max(len(repeated) - _LISTED_WARNINGS, 0),
    )


class _Plots:
    def __init__(self, run: "Tracking") -> None:
        self._run, self._temperatures = run, run.analysis.temperatures
        self._x, self._axis = _time_axis(run)
        self._thinned = slice(None, None, 1 + len(self._x) // _MOST_POINTS)
        self._size = 3.0 if len(self._x) < 60 else 1.8 if len(self._x) < 1000 else 1.1
        between = self._x[run.baseline - 1 : run.baseline + 1]
        self._baseline_end = Rules(np.full(len(between) - 1, between.mean()), GREEN, "end of baseline", dashed=True)

    def overview(self) -> Iterator[Chart]:
        if trends := self._run.trends:
            x, hz = np.tile(self._x, (len(trends), 1)), np.array([trend.frequency_hz for trend in trends])
            watched, alert = np.array([trend.watched for trend in trends]), np.array([trend.alert for trend in trends])
            layers: list[Layer] = [
                Points(x[rows, self._thinned].ravel(), hz[rows, self._thinned].ravel(), colour, label, size=self._size)
                for rows, colour, label in ((~watched, PALE, "not watched"), (watched, BLUE, "watched"))
            ]
            layers += [Points(x[alert], hz[alert], ORANGE, "alert", size=self._size + 0.8), self._baseline_end]
            yield Chart("All modes", self._axis, Axis.around("frequency, Hz", hz), layers)
        if np.isfinite(self._temperatures).any():
            yield self._in_time("temperature", self._temperatures, [self._points(self._temperatures, GREY)])

    def of(self, trend: Trend) -> list[Chart]:
        hz, damping = trend.frequency_hz, 100 * trend.damping_ratio
        measured = self._measured(trend, self._x, hz)
        charts = [self._in_time("frequency, Hz", hz, measured)]
        if trend.watched:
            seen = np.flatnonzero(np.isfinite(hz))[self._thinned]
            limit = 100 * _LIMIT * (trend.expected_std_hz / trend.expected_hz)[seen]
            band = Band(self._x[seen], -limit, limit, "#dbe9f6", f"{_LIMIT} std")
            layers: list[Layer] = [band, *self._measured(trend, self._x, trend.change_percent)]
            reach = np.r_[trend.change_percent, np.median(limit) * np.array([-1.2, 1.2])]
            charts.append(self._in_time("change from expected, %", reach, layers))
        charts.append(self._in_time("damping, %", np.r_[damping, 0], [self._points(damping, GREY)]))
        if trend.watched and self._run.analysis.uses_temperature:
            order = np.flatnonzero(np.isfinite(hz + self._temperatures))
            order = order[np.argsort(self._temperatures[order])][self._thinned]
            expected = Line(self._temperatures[order], trend.expected_hz[order], GREEN, "expected")
            axes = Axis.around("temperature", self._temperatures), Axis.around("frequency, Hz", hz)
            layers = [*self._measured(trend, self._temperatures, hz), expected]
            charts.append(Chart("Frequency against temperature", *axes, layers))
        return charts

    def _measured(self, trend: Trend, x: np.ndarray, y: np.ndarray) -> list[Layer]:
        names = self._run.records if len(x) <= 400 else ()
        return [
            Points(x[self._thinned], y[self._thinned], BLUE, "record", size=self._size, notes=names),
            Points(x[trend.alert], y[trend.alert], ORANGE, "alert", "ring", self._size + 1.5),
        ]

    def _points(self, values: np.ndarray, colour: str) -> Points:
        return Points(self._x[self._thinned], values[self._thinned], colour, "record", size=self._size)

    def _in_time(self, label: str, reach: np.ndarray, layers: list[Layer]) -> Chart:
        return Chart(label.capitalize(), self._axis, Axis.around(label, reach), [*layers, self._baseline_end])


def _time_axis(run: "Tracking") -> tuple[np.ndarray, Axis]:
    """Dates as the first record states them, or else the records' numbers."""
    moments = [observation.moment for observation in run.observations if observation.moment]
    if not run.is_dated or moments[0] == moments[-1]:
        numbers = np.arange(1.0, len(run.records) + 1)
        ticks = [(number, f"{number:g}") for number in numbers.tolist()] if len(numbers) < 10 else None
        return numbers, replace(Axis.around("record", numbers, 0.03), ticks=ticks)

    from matplotlib import dates

    days, zone = dates.date2num(moments), moments[0].tzinfo
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)
    places = locator.tick_values(moments[0], moments[-1])
    places = [place for place in places if days[0] <= place <= days[-1]]
    texts = dates.ConciseDateFormatter(locator, zone).format_ticks(places)
    axis = Axis.around(f"start time, from {moments[0]:%Y-%m-%d}", days, 0.02)
    return days, replace(axis, ticks=list(zip(places, texts, strict=True)))
