"""Where on the structure a change most likely is."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.pairing import ModeTable
from modalfw.data.result_json import geometry_from_dict
from modalfw.studies.tracking.judging.monitor import Monitor
from modalfw.studies.tracking.judging.shapes import ShapeWatch

_LASTING = 0.1  # chosen: the share of the healthy variance that no number of records averages out


def geometry_of(drawing: Mapping[str, Any] | None, sensors: list[str]) -> Geometry | None:
    """With these sensors, if it has them all."""
    if not drawing or not sensors or not set(sensors) <= set(drawing["sensors"]):
        return None
    return geometry_from_dict(drawing, drawing["sensors"]).pick([drawing["sensors"].index(name) for name in sensors])


def place_changes(monitor: Monitor, drawing: Mapping[str, Any] | None) -> None:
    """Give a place to each alert whose `state` has changed. Alerts that began together share one."""
    waiting = [episode for episode in monitor.episodes.every if episode.state]
    geometry, shapes = geometry_of(drawing, monitor.sensors) if waiting else None, monitor.shapes
    places: dict[int, tuple[float, ...] | None] = {}
    for episode in waiting:
        if geometry and shapes and episode.state:
            near = next((first for first in places if abs(first - episode.first.position) < 10), episode.first.position)
            if near not in places:
                places[near] = _place(geometry, np.log(monitor.baseline_hz), shapes, *episode.state)
            episode.place = places[near]
        episode.state = None


def _place(
    geometry: Geometry, log_frequency: np.ndarray, watch: ShapeWatch, figures: np.ndarray, shapes: np.ndarray
) -> tuple[float, ...] | None:
    from modalfw.mechanics import locate_change

    changes, stds, counts = figures
    rows = np.isfinite(changes) & np.isfinite(shapes + watch.reference).any(1)
    share, healthy = np.sqrt(_LASTING + 1 / counts.clip(1)), np.sqrt(1 / watch.counts)
    peaks, shape_stds = np.nanmax(np.abs(watch.reference[rows]), 1, keepdims=True, initial=1e-9), watch.usual_stds()
    before = log_frequency, stds * healthy[:, 0], watch.reference, shape_stds * healthy
    after = log_frequency + changes, stds * share, shapes, shape_stds * share[:, None]
    tables = (
        ModeTable(one[0][rows], one[1][rows], one[2][rows] / peaks, one[3][rows] / peaks) for one in (before, after)
    )
    place = locate_change(geometry, *tables)
    return None if place is None else tuple(place.round(3).tolist())
