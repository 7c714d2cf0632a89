"""The paper's figures, and one for the ablations."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from cases import VERTICAL, Case
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image
from scipy.signal import welch
from scoring import matched, vertical

from modalfw import Mode
from modalfw.data.mode import mac
from modalfw.training import History
from tables import MEASURES, Row

_COLOURS = {"training": "C0", "unseen": "C1"}


def save(figure: Figure, path: Path) -> None:
    """As a PNG with a palette, which is a third of the size."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


def loss_curves(histories: Mapping[str, History]) -> Figure:
    """A row for each run, and a column for each term."""
    terms = list(next(iter(histories.values())).epochs[-1].training)
    figure, grid = _grid(len(histories), len(terms), 2.4)
    for (label, history), row in zip(histories.items(), grid, strict=True):
        epochs = history.epochs[1:]
        for term, axes in zip(terms, row, strict=True):
            for part in ("validation", "training"):
                values = [getattr(epoch, part).get(term, np.nan) for epoch in epochs]
                colour = _COLOURS.get(part, _COLOURS["unseen"])
                axes.semilogy([epoch.number for epoch in epochs], values, colour, lw=0.8, label=part)
            axes.set_title(term, size=10)
            axes.set_xlabel("epoch")
        row[0].set_ylabel(label)
    grid[0, -1].legend(loc="lower left", fontsize=8, frameon=False)
    return figure


def decomposition(case: Case, modes: Sequence[Mode]) -> Figure:
    """A row for each mode that the network gave: its response, its spectrum and its shape."""
    figure, grid = _grid(max(len(modes), 1), 3, 1.05, sharex="col")
    fs, numbers = case.record.fs, {mode: index + 1 for index, mode in matched(case, modes).items()}
    for mode, (in_time, in_frequency, in_space) in zip(modes, grid, strict=False):
        assert mode.response is not None
        used = np.flatnonzero(mode.response)
        response = mode.response[used[0] : used[-1] + 1]
        in_time.plot((used[0] + np.arange(len(response))) / fs, response, lw=0.5)
        in_time.set_ylabel(f"mode {numbers[mode]}" if mode in numbers else "no match", size=9)
        frequencies, power = welch(response, fs, nperseg=min(256, len(response)), nfft=2048)
        in_frequency.plot(frequencies, power / power.max(), lw=1)
        in_frequency.vlines(case.frequency_hz, 0, 1, "k", ":", lw=0.8)
        in_frequency.set_xlim(0, 25)
        label = f"{mode.frequency_hz:.2f} Hz\n{100 * mode.damping_ratio:.1f} %"
        in_frequency.text(0.99, 0.9, label, ha="right", va="top", size=8, transform=in_frequency.transAxes)
        _draw(in_space, case, vertical(mode), "C0")
    for axes, title in zip(grid[0], ("response", "spectrum; true modes dotted", "shape; sensors marked"), strict=True):
        axes.set_title(title, size=10)
    grid[-1, 0].set_xlabel("s")
    grid[-1, 1].set_xlabel("Hz")
    return figure


def shapes(found: Mapping[str, tuple[Case, Sequence[Mode]]]) -> Figure:
    """True shapes in grey under the identified ones, a column for each record."""
    figure, grid = _grid(len(next(iter(found.values()))[0].shapes), len(found), 1.4)
    for (name, (case, modes)), column in zip(found.items(), grid.T, strict=True):
        pairs = matched(case, modes)
        for index, (true, axes) in enumerate(zip(case.shapes, column, strict=True)):
            true, outcome = true / np.abs(true).max(), "no match"
            _draw(axes, case, true, "0.7")
            if index in pairs:
                shape = vertical(pairs[index])
                _draw(axes, case, shape * (shape @ true) / (shape @ shape), _COLOURS[name])
                outcome = f"found {pairs[index].frequency_hz:.2f} Hz, MAC {mac(true, shape):.2f}"
            axes.set_title(f"{name}, mode {index + 1} at {case.frequency_hz[index]:.2f} Hz: {outcome}", size=9)
    return figure


def box_plots(rows: Sequence[Row]) -> Figure:
    """The errors of the matched modes, by method and mode."""
    figure, grid = _grid(3, len(rows), 2.0, sharex=True, sharey="row")
    for row, column in zip(rows, grid.T, strict=True):
        for shift, (name, scores) in zip((-0.2, 0.2), row.scores.items(), strict=True):
            for errors, axes in zip(scores.errors.T, column, strict=True):
                style = {
                    "boxprops": {"facecolor": _COLOURS[name]},
                    "medianprops": {"color": "k"},
                    "flierprops": {"ms": 2},
                }
                known, places = [mode[np.isfinite(mode)] for mode in errors], np.arange(1, len(errors) + 1)
                axes.boxplot(
                    known, positions=places + shift, widths=0.3, patch_artist=True, manage_ticks=False, **style
                )
                axes.set_xticks(places)
        column[0].set_title(row.label, size=10)
        column[-1].set_xlabel("mode")
    for axes, measure in zip(grid[:, 0], MEASURES[1:], strict=True):
        axes.set_ylabel(measure)
        axes.set_yscale("linear" if measure == "MAC" else "log")
    _legend(figure)
    return figure


def ablations(rows: Sequence[Row]) -> Figure:
    """Each variant's means, with one standard error to either side."""
    figure, (panels,) = _grid(1, len(MEASURES), 4.0, sharey=True)
    places = np.arange(len(rows))
    for shift, name in zip((-0.15, 0.15), _COLOURS, strict=True):
        means = np.array([row.scores[name].means for row in rows]).T
        spreads = np.array([row.scores[name].standard_errors for row in rows]).T
        for axes, measure, mean, spread in zip(panels, MEASURES, means, spreads, strict=True):
            axes.errorbar(mean, places + shift, xerr=spread, fmt="o", ms=3, color=_COLOURS[name])
            axes.set_xlabel(measure)
            axes.grid(axis="y", color="0.9")
    panels[0].set_yticks(places, [row.label for row in rows])
    panels[0].invert_yaxis()
    _legend(figure)
    return figure


def _grid(rows: int, columns: int, row_inches: float, **sharing: str | bool) -> tuple[Figure, np.ndarray]:
    figure = Figure((11, rows * row_inches + 0.4), dpi=90, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)  # type: ignore[call-overload]


def _legend(figure: Figure) -> None:
    handles = [Patch(color=colour, label=name) for name, colour in _COLOURS.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=2, frameon=False)


def _draw(axes: Axes, case: Case, shape: np.ndarray, colour: str) -> None:
    """The structure from the side, moved by a vertical shape of about unit size."""
    geometry = case.record.geometry
    assert geometry
    points = geometry.nodes[:, [0, VERTICAL]] + np.outer(shape, [0, 0.1 * np.ptp(geometry.nodes[:, 0])])
    axes.add_collection(LineCollection(list(points[geometry.edges]), colors=colour, linewidths=0.8))
    axes.plot(*points[geometry.sensor_nodes].T, "o", ms=3, color=colour)
    axes.set_axis_off()
