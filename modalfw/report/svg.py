"""Drawing a chart as inline SVG, which needs no script, prints sharply and keeps its text as text."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np
from markupsafe import Markup, escape

from modalfw.report.chart import Axis, Band, Chart, Layer, Line, Points, Rules

_LEFT, _RIGHT = 66, 14
_LETTER = 7.6  # pixels, about the width of a digit
_ROW = 13  # the height of a row of texts above the plot
_DASHES = ' stroke-dasharray="5 4"'


def draw(chart: Chart, width: int = 940, height: int = 300) -> Markup:
    """The chart under its legend. The size sets the proportions; the picture fills the width that it is given."""
    layers = [layer for layer in chart.layers if len(layer.x)]
    texts = list(chart.headings(_LETTER / (width - _LEFT - _RIGHT)))
    top = 8 + _ROW * len({row for _, row, _, _ in texts})
    bottom = 40 if chart.x.label else 4 if chart.x.ticks == () else 22
    plot = _Plot(chart.x, chart.y, width - _LEFT - _RIGHT, height - top - bottom)
    headings = "".join(
        _text(plot.across(x), -5 - _ROW * row, text, f' class="strong" fill="{colour}"')
        for x, row, text, colour in texts
    )
    keys = "".join(
        f"<span>{_key(layer)}{escape(layer.label)}</span>"
        for layer in layers
        if layer.label and chart.x.holds(layer.x).any()
    )
    return Markup(
        (f'<div class="legend">{keys}</div>' if keys else "")
        + f'<svg class="chart" viewBox="{-_LEFT} {-top} {width} {height}" role="img" '
        f'aria-label="{escape(chart.title)}">{"".join(plot.axes())}'
        f'<svg width="{plot.width}" height="{plot.height}">{"".join(map(plot.layer, layers))}</svg>{headings}</svg>'
    )


def ticks(axis: Axis, most: int) -> Sequence[tuple[float, str]]:
    """The axis's own ticks, or at most about `most` round numbers."""
    if axis.ticks is not None:
        return axis.ticks
    if axis.log:
        decades = 10.0 ** np.arange(math.floor(math.log10(axis.low)), math.ceil(math.log10(axis.high)) + 1)
        values = np.outer(decades, [1, 2, 5] if 3 * (len(decades) - 2) <= most else [1]).ravel()
    else:
        least = (axis.high - axis.low) / max(most, 2)
        step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(least))) >= least)
        values = step * np.arange(math.ceil(axis.low / step), math.floor(axis.high / step) + 1)
    return [(value, f"{value:.7g}".replace("-", "\N{MINUS SIGN}")) for value in values if axis.holds(value)]


class _Plot:
    """The area inside the axes, in pixels from its top left corner."""

    def __init__(self, x: Axis, y: Axis, width: int, height: int) -> None:
        self.x, self.y, self.width, self.height = x, y, width, height

    def across(self, values: np.ndarray | float) -> np.ndarray:
        return (self.width * self.x.share(values)).round(1)

    def down(self, values: np.ndarray | float) -> np.ndarray:
        return (self.height * (1 - self.y.share(values))).round(1)

    def axes(self) -> Iterator[str]:
        for value, text in ticks(self.x, self.width // 60):
            yield f'<path class="grid" d="M{self.across(value)} 0v{self.height}"/>'
            yield _text(self.across(value), self.height + 16, text)
        for value, text in ticks(self.y, max(self.height // 26, 5)):
            yield f'<path class="grid" d="M0 {self.down(value)}h{self.width}"/>'
            yield _text(-6, self.down(value) + 4, text, ' class="end"')
        yield f'<rect class="frame" width="{self.width}" height="{self.height}"/>'
        yield _text(self.width / 2, self.height + 35, self.x.label)
        yield _text(-self.height / 2, 13 - _LEFT, self.y.label, ' transform="rotate(-90)"')

    def layer(self, layer: Layer) -> str:
        x = self.across(layer.x)
        if isinstance(layer, Line):
            y = self.down(layer.y)
            return _line(layer, "".join(_path(x[run], y[run]) for run in _runs(x + y)))
        if isinstance(layer, Band):
            low, high = self.down(layer.low), self.down(layer.high)
            outlines = [(np.r_[x[run], x[run][::-1]], np.r_[high[run], low[run][::-1]]) for run in _runs(low + high)]
            return _band(layer, "".join(_path(*outline) + "z" for outline in outlines))
        if isinstance(layer, Rules):
            rules = zip_longest(x.tolist(), layer.notes)
            return "".join(_noted(_line(layer, f"M{at} 0v{self.height}"), note) for at, note in rules)
        y = self.down(layer.y)
        shown = np.flatnonzero(np.isfinite(x + y) & (x >= 0) & (x <= self.width)).tolist()
        places = list(zip(x.tolist(), y.tolist(), strict=True))
        if layer.notes:
            marks = [_noted(_marks(layer, [places[i]]), layer.notes[i]) for i in shown]
        else:
            marks = [_marks(layer, [places[i] for i in shown])]
        style = f' class="small" fill="{layer.colour}"'
        return "".join(marks + [_text(x[i], y[i] - 8, layer.texts[i], style) for i in shown if layer.texts])


def _runs(values: np.ndarray) -> list[slice]:
    """The stretches of finite values."""
    edges = np.flatnonzero(np.diff(np.r_[False, np.isfinite(values), False])).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _path(x: np.ndarray, y: np.ndarray) -> str:
    steps = np.diff([x, y]).T.round(1).ravel().tolist() or [0, 0]
    return f"M{x[0]:g} {y[0]:g}l" + " ".join(f"{step:g}" for step in steps)


def _line(layer: Line | Rules, path: str) -> str:
    width = layer.width if isinstance(layer, Line) else 1.1
    return f'<path fill="none" stroke="{layer.colour}" stroke-width="{width}"{_DASHES * layer.dashed} d="{path}"/>'


def _band(layer: Band, path: str) -> str:
    return f'<path fill="{layer.colour}" stroke="{layer.colour}" stroke-width=".6" d="{path}"/>'


def _marks(layer: Points, places: Sequence[tuple[float, float]]) -> str:
    r, d = layer.size, 2 * layer.size
    if layer.marker == "cross":
        path = "".join(f"M{x - r:g} {y - r:g}l{d} {d}m0 {-d}l{-d} {d}" for x, y in places)
    elif layer.marker == "ring":
        path = "".join(f"M{x - r:g} {y:g}a{r} {r} 0 1 0 0 -.01z" for x, y in places)
    else:
        path = "".join(f"M{x:g} {y:g}h0" for x, y in places)
    width = d if layer.marker == "dot" else min(1.5, r / 2)
    return f'<path class="marks" stroke="{layer.colour}" stroke-width="{width}" d="{path}"/>'


def _key(layer: Layer) -> str:
    if isinstance(layer, Points):
        sample = _marks(layer, [(11, 7)])
    elif isinstance(layer, Band):
        sample = _band(layer, "M2 3h18v8H2z")
    else:
        sample = _line(layer, "M11 0v14" if isinstance(layer, Rules) else "M0 7h22")
    return f'<svg width="22" height="14" aria-hidden="true">{sample}</svg>'


def _noted(drawing: str, note: str | None) -> str:
    return f"<g><title>{escape(note)}</title>{drawing}</g>" if note else drawing


def _text(x: np.ndarray | float, y: np.ndarray | float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{attributes}>{escape(text)}</text>' if text else ""
