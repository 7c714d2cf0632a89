"""A structure and its shapes, ready to be drawn: centred, of unit size, and seen from where the motion shows."""

import math
from typing import Any

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.result import Result

SWING = 0.11  # the largest displacement, as a share of the structure's size
_FLAT = 0.02  # of the size: an extent or a motion under this does not call for a third dimension
_FACE_ON = {1: (0.0, 0.0), 2: (0.0, math.pi / 2), 0: (math.pi / 2, 0.0)}  # by the axis that points at the eye
_OBLIQUE = (0.55, 0.42)
_GRID = 10_000  # coordinates are sent as whole numbers


def unit_nodes(geometry: Geometry) -> np.ndarray:
    low, high = geometry.nodes.min(0), geometry.nodes.max(0)
    return (geometry.nodes - (low + high) / 2) / ((high - low).max() or 1.0)


def best_view(nodes: np.ndarray, shape: np.ndarray) -> tuple[float, float]:
    """Turn about z and tilt, in radians: face on if the structure and its motion lie in one plane."""
    depth = np.maximum(np.ptp(nodes, axis=0), 0.2 * np.abs(shape).max(0))
    view = next((view for axis, view in _FACE_ON.items() if depth[axis] < _FLAT), None)
    return view or (_OBLIQUE[0] + (math.pi / 2 - 2 * _OBLIQUE[0]) * (depth[1] > 2 * depth[0]), _OBLIQUE[1])


def projection(turn: float, tilt: float) -> np.ndarray:
    """[3, 2] from x, y, z to right and up."""
    right = [math.cos(turn), math.sin(turn), 0]
    return np.transpose([right, [-right[1] * math.sin(tilt), right[0] * math.sin(tilt), math.cos(tilt)]])


def script_data(result: Result, geometry: Geometry) -> dict[str, Any]:
    """What `shapes.js` draws. Its first scene is the structure at rest, with its sensors."""
    nodes = unit_nodes(geometry)
    arrows = np.zeros_like(nodes)
    np.maximum.at(arrows, geometry.sensor_nodes, np.abs(geometry.sensor_directions))
    scenes = [{"view": best_view(nodes, arrows), "measured": geometry.sensor_nodes.tolist()}]
    for mode in result.modes:
        shape = np.zeros_like(nodes) if mode.shape is None else mode.shape
        measured = np.flatnonzero(result.measured_nodes(mode)).tolist()
        scenes.append({"view": best_view(nodes, shape), "measured": measured, "shape": _whole(SWING * shape)})
    return {
        "grid": _GRID,
        "nodes": _whole(nodes),
        "edges": geometry.edges.ravel().tolist(),
        "supports": np.flatnonzero((geometry.fixed & ~geometry.fixed.all(0)).any(1)).tolist(),
        "names": list(result.source["channel_names"]),
        "directions": geometry.sensor_directions.round(3).tolist(),
        "oblique": _OBLIQUE,
        "scenes": scenes,
    }


def _whole(values: np.ndarray) -> list[int]:
    return np.rint(_GRID * values).astype(int).ravel().tolist()
