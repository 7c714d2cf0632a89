"""A chart as `charts.js` takes it. The browser draws it at the size that it has there, so text never shrinks."""

from dataclasses import fields
from typing import Any

import numpy as np

from modalfw.report.chart import Axis, Chart, Layer

# Coordinates are sent as whole steps across and up: fine enough for the deepest zoom, or else for print.
_ZOOM_GRID, _PLAIN_GRID = (1_000_000, 20_000), (10_000, 2_000)


def chart_data(chart: Chart) -> dict[str, Any]:
    across, up = _ZOOM_GRID if chart.zoom else _PLAIN_GRID

    def layer_data(layer: Layer) -> dict[str, Any]:
        data = {field.name: getattr(layer, field.name) for field in fields(layer)}
        for name, values in data.items():
            if name == "x":
                data[name] = _steps(across * chart.x.share(values))
            elif name in ("y", "low", "high"):
                data[name] = _steps(up * chart.y.share(values))
            elif name in ("texts", "notes", "links"):
                data[name] = list(map(str, values))
        return {"kind": type(layer).__name__, **data}

    return {
        "x": _axis_data(chart.x, across),
        "y": _axis_data(chart.y, up),
        "zoom": chart.zoom,
        "layers": [layer_data(layer) for layer in chart.layers if len(layer.x)],
    }


def _axis_data(axis: Axis, grid: int) -> dict[str, Any]:
    return {
        "label": axis.label,
        "ends": [float(axis.low), float(axis.high)],
        "log": bool(axis.log),
        "dates": axis.dates,
        "ticks": None if axis.ticks is None else [(float(at), str(text)) for at, text in axis.ticks],
        "grid": grid,
    }


def _steps(values: np.ndarray) -> list[int | None]:
    """Each value less the last known one, which takes few digits; None for NaN."""
    known, steps = np.isfinite(values), np.full(len(values), None)
    steps[known] = np.diff(np.rint(values[known]).astype(int), prepend=0).tolist()
    return list(steps)
