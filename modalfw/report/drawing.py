"""A structure and its shapes, ready to be drawn: centred, of unit size, and seen from where the motion shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modalfw.data.geometry import Geometry

SWING = 0.11  # the largest displacement, as a share of the structure's size
_FLAT = 0.02  # of the size: an extent or a motion under this does not call for a third dimension
_FACE_ON = {1: (0.0, 0.0), 2: (0.0, math.pi / 2), 0: (math.pi / 2, 0.0)}  # by the axis that points at the eye
_OBLIQUE = (0.55, 0.42)
_TALL = (0.28, 0.47)  # the least and greatest height of a wide view, over its width
_GRID = 10_000  # coordinates are sent as whole numbers


@dataclass(frozen=True, eq=False)
class Scene:
    """A view of a structure that the reader can turn and enlarge. A template shows it as `{{ scene | view }}`.

    Scenes that share one `Geometry` object share its bytes in the page.
    """

    geometry: Geometry
    title: str  # over the enlarged view, and for screen readers
    shape: np.ndarray | None = None  # [N, 3] of any scale, which swings; NaN counts as 0
    other: np.ndarray | None = None  # [N, 3] a second shape laid over it, in the sign and scale that fit it best
    labels: tuple[str, str] = ("First", "Second")  # of the two shapes
    measured: Sequence[int] | np.ndarray = ()  # nodes that are drawn filled; the rest are called inferred
    sensors: Sequence[str] = ()  # a name for each of the geometry's sensors, to draw them with their directions
    place: Sequence[float] | np.ndarray | None = None  # [3] metres, which is ringed
    place_label: str = "Most likely place"
    shading: np.ndarray | None = None  # [N] from 0 to 1: a halo on each node, such as where two shapes differ
    shading_label: str = ""


def scene_data(scene: Scene) -> dict[str, Any]:
    """What `shapes.js` draws on the structure."""
    geometry, nodes = scene.geometry, unit_nodes(scene.geometry)
    data: dict[str, Any] = {"measured": np.asarray(scene.measured, int).tolist(), "shapes": [], "sensors": []}
    motion = np.zeros_like(nodes)
    if scene.shape is not None:
        shapes = [np.nan_to_num(scene.shape)]
        if scene.other is not None:
            other = np.nan_to_num(scene.other)
            shared = np.isfinite(scene.shape + scene.other)
            own, theirs = shapes[0][shared], other[shared]
            shapes.append(other * math.copysign(np.linalg.norm(own) / (np.linalg.norm(theirs) or 1), own @ theirs))
        scaled = np.array(shapes) / (np.abs(shapes).max() or 1)
        motion, data["shapes"] = np.abs(scaled).max(0), [_whole(SWING * shape) for shape in scaled]
    if len(scene.sensors):
        if scene.shape is None:
            np.maximum.at(motion, geometry.sensor_nodes, np.abs(geometry.sensor_directions))
        placed = geometry.sensor_nodes.tolist(), geometry.sensor_directions.round(3).tolist()
        data["sensors"] = list(zip(scene.sensors, *placed, strict=True))
        data["measured"] = data["measured"] or placed[0]
    if scene.place is not None:
        data["place"] = _whole(unit_nodes(geometry, np.asarray(scene.place, float)))
    if scene.shading is not None:
        data["shading"] = np.nan_to_num(scene.shading).clip(0, 1).round(2).tolist()
    view = best_view(nodes, motion)
    width, height = np.ptp(nodes @ projection(*view), axis=0) + 2 * SWING
    return data | {"view": view, "tall": round(float(np.clip(height / width, *_TALL)), 2)}


def structure_data(geometry: Geometry) -> dict[str, Any]:
    return {
        "grid": _GRID,
        "nodes": _whole(unit_nodes(geometry)),
        "edges": geometry.edges.ravel().tolist(),
        "supports": support_nodes(geometry),
        "oblique": _OBLIQUE,
    }


def support_nodes(geometry: Geometry) -> list[int]:
    """Those with a restraint that not every node has."""
    return list(np.flatnonzero((geometry.fixed & ~geometry.fixed.all(0)).any(1)).tolist())


def unit_nodes(geometry: Geometry, points: np.ndarray | None = None) -> np.ndarray:
    """The nodes, or other points in metres, with the structure centred and of size 1."""
    low, high = geometry.nodes.min(0), geometry.nodes.max(0)
    return ((geometry.nodes if points is None else points) - (low + high) / 2) / ((high - low).max() or 1.0)


def best_view(nodes: np.ndarray, shape: np.ndarray) -> tuple[float, float]:
    """Turn about z and tilt, in radians: face on if the structure and its motion lie in one plane."""
    depth = np.maximum(np.ptp(nodes, axis=0), 0.2 * np.abs(shape).max(0))
    view = next((view for axis, view in _FACE_ON.items() if depth[axis] < _FLAT), None)
    return view or (_OBLIQUE[0] + (math.pi / 2 - 2 * _OBLIQUE[0]) * (depth[1] > 2 * depth[0]), _OBLIQUE[1])


def projection(turn: float, tilt: float) -> np.ndarray:
    """[3, 2] from x, y, z to right and up."""
    right = [math.cos(turn), math.sin(turn), 0]
    return np.transpose([right, [-right[1] * math.sin(tilt), right[0] * math.sin(tilt), math.cos(tilt)]])


def _whole(values: np.ndarray) -> list[int]:
    return np.rint(_GRID * values).astype(int).ravel().tolist()
