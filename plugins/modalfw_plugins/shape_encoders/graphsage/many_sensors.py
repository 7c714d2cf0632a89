"""Shapes from hundreds of sensors. The posterior's work grows with the cube of their number, so it gets only some."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modalfw import Geometry, Mode
from modalfw.stages import Imputer

MOST_SENSORS = 100  # chosen: four times the most that the network was trained with

Infer = Callable[[Geometry, tuple[Mode, ...], np.ndarray], tuple[np.ndarray, np.ndarray]]


def from_some_sensors(
    infer: Infer, imputer: Imputer, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What `infer` gives for an even choice of the sensors, plus the imputed rest of what all of them read."""
    measured = np.array([mode.sensor_shape for mode in modes])
    some = _far_apart(geometry, np.abs(measured).argmax(1)[: MOST_SENSORS // 2].tolist())
    stds = [None if mode.sensor_shape_std is None else mode.sensor_shape_std[some] for mode in modes]
    fewer = tuple(
        replace(mode, complex_shape=shape[some], sensor_shape_std=std)
        for mode, shape, std in zip(modes, measured, stds, strict=True)
    )
    shapes, least_macs = infer(geometry.pick(some), fewer, imputed)
    read = geometry.at_sensors(shapes)
    scales = (read * measured).sum(1, keepdims=True) / ((read * read).sum(1, keepdims=True) + 1e-300)
    return scales[..., None] * shapes + imputer.impute(geometry, measured - scales * read), least_macs


def _far_apart(geometry: Geometry, first: list[int]) -> np.ndarray:
    """The `first` sensors, then each time the furthest from those chosen. Another direction counts as far away."""
    places = geometry.nodes[geometry.sensor_nodes] / (np.ptp(geometry.nodes, axis=0).max() or 1)
    points, distances = np.hstack([places, np.abs(geometry.sensor_directions)]), np.full(len(places), np.inf)
    for step in range(MOST_SENSORS):
        chosen = first[step] if step < len(first) else distances.argmax()
        distances = np.minimum(distances, ((points - points[chosen]) ** 2).sum(1))
        distances[chosen] = -1
    return np.flatnonzero(distances < 0)
