"""What an alert rests on: its worst record's spectrum and shapes, beside the baseline's."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modalfw.data.mode import mac
from modalfw.report.chart import GREEN, ORANGE, Axis, Chart, Layer, Line, Points, Rules
from modalfw.report.drawing import Scene
from modalfw.studies.tracking.alerts import Alert
from modalfw.studies.tracking.judging.placing import geometry_of
from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.spectrum import curve

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking

_NEAR = 1.12  # the factor on frequency that a close view reaches beyond a mode's two places
_SHAPES = 2  # of an alert that is of no one mode


class Evidence(NamedTuple):
    charts: list[Chart]
    scene: Scene | None
    note: str


class Exhibits:
    def __init__(self, run: "Tracking") -> None:
        self._run, self._monitor = run, run.analysis.monitor
        self._typical = run.observation(self._monitor.typical)
        self._episodes = {episode.id for episode in self._monitor.episodes.every}
        self._geometry = geometry_of(run.drawing, self._monitor.sensors)

    def of(self, alert: Alert) -> Evidence | None:
        """None for an input that could not be used."""
        if alert.id not in self._episodes:
            return None
        one, charts = self._run.observation(alert.worst_index), []
        if alert.baseline_hz:
            ends = [alert.baseline_hz, alert.frequency_hz or alert.baseline_hz]
            near = Axis("frequency, Hz", min(ends) / _NEAR, max(ends) * _NEAR)
            charts.append(self._spectra(f"Spectrum near mode {alert.mode}", one, near))
        charts.append(self._spectra("Spectrum", one, None))
        modes = [alert.mode - 1] if alert.mode else range(min(len(self._monitor.keys), _SHAPES))
        charts += filter(None, (self._shapes(one, mode, alert) for mode in modes))
        scene = None
        if self._geometry and alert.place:
            scene = Scene(
                self._geometry, "Where the change most likely is", sensors=self._monitor.sensors, place=alert.place
            )
        note = ""
        if not (one.spectrum and self._typical.spectrum):
            drawn = any(_spectrum(record)[0].size for record in (one, self._typical))
            note = "The run was given modes and no signals, so " + (
                "curves are drawn from the modes." if drawn else "it can show only their frequencies."
            )
        return Evidence(charts, scene, note)

    def _spectra(self, title: str, one: Observation, band: Axis | None) -> Chart:
        is_measured = bool(one.spectrum and self._typical.spectrum)
        curves = [
            curve(record.spectrum) if record.spectrum and is_measured else _spectrum(record)
            for record in (self._typical, one)
        ]
        found = [np.array([mode.baseline_hz for mode in self._run.analysis.watched.values()]), one.figures[:, 0]]
        if is_whole := band is None:
            every = np.concatenate([*found, *(hz for hz, _ in curves), [] if any(map(len, found)) else [1.0]])
            band = Axis("frequency, Hz", every.min() / 1.03, every.max() * 1.03, log=True)
        assert band
        layers: list[Layer] = []
        levels = [np.zeros(0)]
        for (hz, db), modes, colour, label in zip(
            curves, found, (GREEN, ORANGE), ("baseline", "this record"), strict=True
        ):
            shown = np.abs(band.share(hz) - 0.5) < 0.55
            levels.append(db[shown])
            modes = modes[band.holds(modes)]
            texts = [] if is_whole else [f"{one:.4g}" for one in modes]
            notes = [f"{one:.5g} Hz in {label.replace('baseline', 'the baseline')}" for one in modes]
            layers.append(Line(hz[shown], db[shown], colour, label))
            layers.append(Rules(modes, colour, "" if shown.any() else label, colour == GREEN, texts, notes))
        level = (
            Axis.around("density, dB", np.concatenate(levels)) if any(map(len, levels)) else Axis("", 0, 1, ticks=())
        )
        return Chart(title, band, level, layers, zoom=is_whole)

    def _shapes(self, one: Observation, mode: int, alert: Alert) -> Chart | None:
        watch, sensors = self._monitor.shapes, self._monitor.sensors
        if not watch or np.isnan(watch.reference[mode : mode + 1]).all():
            return None
        peak, places = np.nanmax(np.abs(watch.reference[mode])), np.arange(len(sensors), dtype=float)
        drawn = [(watch.reference[mode] / peak, GREEN, "baseline")]
        if alert.kind != "missing" and len(one.figures) and set(one.sensors) & set(sensors):
            columns = {name: column for column, name in enumerate(dict.fromkeys([*sensors, *one.sensors]))}
            table = one.table(columns)
            shapes = table.shapes[:, : len(sensors)]
            gaps = np.abs(table.log_frequency - np.log(alert.frequency_hz or self._monitor.baseline_hz[mode]))
            if not alert.frequency_hz:
                gaps = gaps - 0.03 * mac(np.nan_to_num(shapes), np.nan_to_num(watch.reference[mode : mode + 1]))[:, 0]
            drawn.append((watch.aligned(shapes[gaps.argmin()])[mode] / peak, ORANGE, "this record"))
        layers: list[Layer] = []
        for values, colour, label in drawn:
            notes = [f"{name}: {value:.2f} in {label}" for name, value in zip(sensors, values, strict=True)]
            layers += [
                Line(places, values, colour, label, dashed=colour == GREEN),
                Points(places, values, colour, notes=notes),
            ]
        axis = Axis("sensor", -0.5, len(sensors) - 0.5, ticks=list(zip(places, sensors, strict=True)))
        reach = np.r_[0, *(values for values, _, _ in drawn)]
        return Chart(f"Shape of mode {mode + 1}", axis, Axis.around(f"shape of mode {mode + 1}", reach), layers)


def _spectrum(one: Observation) -> tuple[np.ndarray, np.ndarray]:
    """Resonances with the modes' frequencies and dampings, at their heights over a background of 0 dB."""
    hz, _, damping, _, height_db = one.figures[one.figures[:, 2] > 0].T[..., None]
    if not len(hz):
        return np.zeros(0), np.zeros(0)
    lines = np.unique(
        np.r_[np.geomspace(hz.min() / 1.5, hz.max() * 1.5, 300), (hz * (1 + damping * np.arange(-3, 3.1, 0.5))).ravel()]
    )
    lines = lines[lines > 0]
    ratio = (lines / hz) ** 2
    peaks = 10 ** (np.where(np.isnan(height_db), 20, height_db) / 10) * 4 * damping**2 * ratio
    return lines, 10 * np.log10(1 + (peaks / ((1 - ratio) ** 2 + 4 * damping**2 * ratio)).sum(0))
