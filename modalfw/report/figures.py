"""A result's plots as Matplotlib figures. They are made without pyplot, which would keep them and pick a back end."""

import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from modalfw.base.errors import InputError
from modalfw.data.mode import Mode
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.report import plots
from modalfw.report.chart import BLUE, ORANGE, PALE, Band, Chart, Line, Points, Rules
from modalfw.report.drawing import SWING, best_view, projection, unit_nodes
from modalfw.report.evidence import Evidence
from modalfw.report.second_opinion import second_opinion
from modalfw.report.tables import sensor_macs

_COLUMNS = 3
_NUMBERED_CELLS = 14
_LETTER = 0.01  # of a plot's width
_HEADING_ROWS = 3


class _Shown(Figure):
    """A notebook shows it, whether or not pyplot was ever imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def spectra(result: Result, record: Record) -> Figure:
    evidence = Evidence(result, record)
    return chart_figure(plots.spectra_chart(evidence, plots.modal_band(evidence)))


def stabilisation(result: Result, record: Record) -> Figure:
    evidence = Evidence(result, record)
    return chart_figure(plots.stabilisation_chart(evidence, second_opinion(evidence.cleaned.signals, evidence.modes)))


def shapes(result: Result) -> Figure:
    columns = min(_mode_count(result), _COLUMNS)
    rows = math.ceil(len(result.modes) / columns)
    figure = _Shown((4 * columns, 2.6 * rows + 0.4), layout="constrained")
    for number, mode in enumerate(result.modes, 1):
        axes = figure.add_subplot(rows, columns, number)
        if not _draw_structure(axes, result, mode):
            _draw_chart(axes, plots.sensor_shape_chart(mode, result.source["channel_names"]))
        axes.set_title(f"Mode {number}: {mode.frequency_hz:.4g} Hz, {100 * mode.damping_ratio:.2f} %", size="medium")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def mac_matrix(result: Result) -> Figure:
    count, values = _mode_count(result), sensor_macs(result)
    figure = _Shown((6, 5), layout="constrained")
    axes = figure.add_subplot(title="MAC of the sensor shapes", xlabel="Mode", ylabel="Mode")
    figure.colorbar(axes.imshow(values, "Blues", vmin=0, vmax=1, extent=(0.5, count + 0.5, count + 0.5, 0.5)))
    numbers = range(1, count + 1, 1 + count // 21)
    axes.set(xticks=numbers, yticks=numbers)
    for (row, column), value in np.ndenumerate(values) if count <= _NUMBERED_CELLS else ():
        ink = "white" if value > 0.6 else "black"
        axes.text(column + 1, row + 1, f"{value:.2f}", ha="center", va="center", color=ink, size="small")
    return figure


def chart_figure(chart: Chart) -> Figure:
    figure = _Shown((10, 4.2), layout="constrained")
    _draw_chart(figure.add_subplot(), chart)
    figure.suptitle(chart.title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=8, frameon=False, fontsize="small")
    return figure


def _draw_chart(axes: Axes, chart: Chart) -> None:
    for layer in (layer for layer in chart.layers if len(layer.x)):
        style: dict[str, Any] = {"color": layer.colour, "label": layer.label or None}
        if isinstance(layer, Line):
            axes.plot(layer.x, layer.y, "--" if layer.dashed else "-", lw=layer.width, **style)
        elif isinstance(layer, Band):
            axes.fill_between(layer.x, layer.low, layer.high, **style)
        elif isinstance(layer, Points):
            marker, fill = "x" if layer.marker == "cross" else "o", "full" if layer.marker == "dot" else "none"
            axes.plot(layer.x, layer.y, marker, ms=1.5 * layer.size, fillstyle=fill, **style)
        else:
            place = axes.get_xaxis_transform()
            axes.vlines(layer.x, 0, 1, linestyles="--" if layer.dashed else "-", lw=1, transform=place, **style)
    for at, row, text, colour in _headings(chart):
        axes.text(at, 1.01 + 0.05 * row, text, transform=axes.get_xaxis_transform(), ha="center", color=colour)
    axes.set(xscale="log" if chart.x.log else "linear", yscale="log" if chart.y.log else "linear")
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    for own, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        own.set_label_text(axis.label, parse_math=False)
        if axis.ticks is not None:
            own.set_ticks([at for at, _ in axis.ticks], [text for _, text in axis.ticks], parse_math=False)
    axes.grid(alpha=0.25)


def _headings(chart: Chart) -> Iterator[tuple[float, int, str, str]]:
    """The rules' texts as x, row, text and colour, each in the lowest row with room; one without is left out."""
    rules = [layer for layer in chart.layers if isinstance(layer, Rules)]
    texts = sorted((x, text, one.colour) for one in rules for x, text in zip(one.x, one.texts, strict=False))
    free = [-np.inf] * _HEADING_ROWS
    for x, text, colour in texts:
        half, at = _LETTER * (len(text) + 0.7) / 2, float(chart.x.share(x))
        row = next((row for row, start in enumerate(free) if start <= at - half), None)
        if row is not None and chart.x.holds(x):
            free[row] = at + half
            yield x, row, text, colour


def _draw_structure(axes: Axes, result: Result, mode: Mode) -> bool:
    """False if the mode has no shape on a structure."""
    if result.geometry is None or mode.shape is None:
        return False
    nodes, edges, measured = unit_nodes(result.geometry), result.geometry.edges, result.measured_nodes(mode)
    flatten = projection(*best_view(nodes, mode.shape))
    rest, moved = nodes @ flatten, (nodes + SWING * mode.shape) @ flatten
    axes.add_collection(LineCollection(list(rest[edges]), colors=PALE, linewidths=0.7, label="At rest"))
    axes.add_collection(LineCollection(list(moved[edges]), colors=BLUE, linewidths=1.2))
    size = 3.5 if len(nodes) < 200 else 1
    axes.plot(*moved[~measured].T, "o", ms=size, mec=BLUE, mfc="white", mew=0.8, label="Inferred")
    axes.plot(*moved[measured].T, "o", ms=6, color=ORANGE, label="Measured")
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()
    return True


def _mode_count(result: Result) -> int:
    if not result.modes:
        raise InputError("The result has no modes to draw; plot_spectra shows what the record holds.")
    return len(result.modes)
