"""The page of a comparison."""

from pathlib import Path
from typing import Any

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.io.drawings.drawing import structure
from modalfw.io.modes.mode_set import MOST_DRAWN
from modalfw.report.chart import BLUE, PALE, PURPLE, SKY, Axis, Band, Chart, Layer, Line, Points
from modalfw.report.drawing import Scene
from modalfw.report.page import write_page
from modalfw.studies.comparison.changes import LIMIT, Overlay
from modalfw.studies.comparison.outcome import Comparison
from modalfw.studies.comparison.points import field_at

_MOST_SHOWN = 60  # chosen: pairs with a picture, and rows or columns of the cross-MAC
_MOST_NAMED = 100  # chosen: points in a chart that names each


def write_report(comparison: Comparison, stored: dict[str, Any], path: Path) -> None:
    drawing = _Drawing.of(comparison)
    pictures = []
    for match, pair in zip(comparison.pairing.matches[:_MOST_SHOWN], stored["pairs"], strict=False):
        if pair["mac"] is not None:
            overlay = Overlay.of(match, comparison.shared)
            title = f"Modes {comparison.first.numbers[match.first]} and {comparison.second.numbers[match.second]}"
            scene = drawing and drawing.scene(overlay, title)
            pictures.append({"pair": pair, "chart": _shapes(comparison, overlay, title), "scene": scene})
    paired = [(pair.first, pair.second) for pair in comparison.pairs]
    rows, columns = (
        sorted(([pair[side] for pair in paired] + unpaired)[:_MOST_SHOWN])
        for side, unpaired in enumerate([comparison.unpaired_first, comparison.unpaired_second])
    )
    values: dict[str, Any] = {"pictures": pictures, "paired": set(paired), "rows": rows, "columns": columns}
    write_page(path, "comparison.html", **stored, **values, changes=paired and _changes(comparison), limit=LIMIT)


def _changes(comparison: Comparison) -> Chart:
    pairs = comparison.pairs
    hertz = comparison.first.frequency_hz[[pair.first for pair in pairs]]
    changes = np.array([pair.frequency_change_percent for pair in pairs])
    limits = LIMIT * np.array([pair.frequency_change_std_percent for pair in pairs], float)
    x = Axis.around("First's frequency, Hz", hertz)
    layers: list[Layer] = [Line(np.array([x.low, x.high]), np.zeros(2), PALE)]
    if np.isfinite(limits).any():
        bars = np.column_stack([changes - limits, changes + limits, limits * np.nan]).ravel()
        layers.append(Line(hertz.repeat(3), bars, SKY, f"± {LIMIT:g} standard deviations", 3))
    notes = [f"{frequency:.5g} Hz: {change:+.2f} %" for frequency, change in zip(hertz, changes, strict=True)]
    layers.append(Points(hertz, changes, size=4, notes=notes))
    y = Axis.around("Change, %", np.r_[0, changes, changes - limits, changes + limits])
    return Chart("Change in frequency", x, y, layers)


def _shapes(comparison: Comparison, overlay: Overlay, title: str) -> Chart:
    """Both shapes point by point; or one against the other, where the points are many."""
    count = overlay.shapes.shape[1]
    if count > _MOST_NAMED:
        first, second = overlay.shapes[:, _sample(count, 5 * _MOST_NAMED)]
        x, y = (Axis.around(name, overlay.shapes) for name in ("First", "Second"))
        ends = np.array([x.low, x.high])
        return Chart(title, x, y, [Line(ends, ends, PALE), Points(first, second, size=1.5)])
    at, (first, second) = np.arange(count), overlay.shapes
    names = [str(comparison.shared.point(point)["name"]) for point in range(count)]
    notes = [f"{name}: {one:.3f}, then {other:.3f}" for name, one, other in zip(names, first, second, strict=True)]
    limits = LIMIT * np.nan_to_num(overlay.std)
    layers: list[Layer] = [Band(at, first - limits, first + limits, label="Uncertainty")] if limits.any() else []
    layers += [Line(at, first, BLUE, "First"), Line(at, second, PURPLE, "Second", dashed=True)]
    layers += [Points(at, first, notes=notes), Points(at, second, PURPLE, marker="ring")]
    x = Axis("Shared point", -0.5, count - 0.5, ticks=[(point, name[:14]) for point, name in enumerate(names)])
    return Chart(title, x, Axis.around("Shape", np.r_[0, first - limits, first + limits, second]), layers)


class _Drawing:
    """The leading side's nodes. Where a side is known only at its sensors, just those are drawn."""

    def __init__(self, comparison: Comparison, positions: np.ndarray) -> None:
        self.shared = shared = comparison.shared
        assert shared.nodes and shared.sensors and shared.sensors.nodes is not None
        assert shared.sensors.directions is not None
        self.sets = comparison.first, comparison.second
        self.whole = bool(shared.match) and all(one.fields is not None for one in self.sets)
        self.point_nodes, self.directions = shared.sensors.nodes[shared.used], shared.sensors.directions[shared.used]
        leader = self.sets[shared.lead]
        every = np.flatnonzero(shared.match.near >= 0) if self.whole and shared.match else self.point_nodes
        measured = self.point_nodes if leader.sensors or leader.measured is not None else every[:0]
        every = np.unique(every)
        self.nodes = np.union1d(every[_sample(len(every), MOST_DRAWN)], measured[_sample(len(measured), MOST_DRAWN)])
        self.measured = np.flatnonzero(np.isin(self.nodes, measured))
        edges = shared.nodes.edges[np.isin(shared.nodes.edges, self.nodes).all(1)]
        self.geometry: Geometry = structure(positions[self.nodes], self.nodes.searchsorted(edges))
        self.points = np.flatnonzero(np.isin(self.point_nodes, self.nodes))
        self.rows = self.nodes.searchsorted(self.point_nodes[self.points])
        self.fields = list(map(self._fields, (0, 1))) if self.whole else []

    @classmethod
    def of(cls, comparison: Comparison) -> "_Drawing | None":
        """On the leading side's positions, or else on those of its namesakes in the other."""
        shared = comparison.shared
        other = (comparison.second, comparison.first)[shared.lead].nodes
        if not shared.nodes or not shared.sensors or shared.sensors.directions is None:
            return None
        if shared.sensors.directions.shape[1] < 3:
            return None
        if shared.nodes.positions is not None:
            return cls(comparison, shared.nodes.positions)
        if shared.match and other and other.positions is not None:
            return cls(comparison, other.positions[shared.match.near])
        return None

    def scene(self, overlay: Overlay, title: str) -> Scene:
        first, second = (self._motion(overlay, side) for side in (0, 1))
        gaps = np.zeros(len(self.nodes))
        np.fmax.at(gaps, self.rows, np.abs(np.diff(overlay.shapes[:, self.points], axis=0)[0]))
        shading = (gaps / max(gaps.max(), 0.1)) ** 2
        return Scene(
            self.geometry, title, first, second, measured=self.measured, shading=shading, shading_label="Differs most"
        )

    def _fields(self, side: int) -> np.ndarray:
        fields = self.sets[side].fields
        assert fields is not None and self.shared.match
        fields = fields[:, self.nodes] if side == self.shared.lead else field_at(fields, self.shared.match, self.nodes)
        return fields if fields.shape[2] == 3 else fields * np.abs(self.directions[0])

    def _motion(self, overlay: Overlay, side: int) -> np.ndarray:
        """[N,3] the side's field, combined and scaled as it is at the points."""
        values, directions = np.nan_to_num(overlay.shapes[side, self.points]), self.directions[self.points]
        if not self.whole:
            motion = np.zeros((len(self.nodes), 3))
            np.add.at(motion, self.rows, values[:, None] * directions)
            return motion
        fields = self.fields[side][overlay.modes[side]]
        at_points = np.nan_to_num(fields[:, self.rows] * directions).sum(-1)
        return np.tensordot(np.linalg.lstsq(at_points.T, values, rcond=None)[0], fields, 1).real


def _sample(count: int, most: int) -> np.ndarray:
    """Not every nth, which would alias a regular mesh."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
