"""A set of modes from any source, with its shapes at sensors, on nodes, or both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modalfw.data.geometry import AXES, Geometry
from modalfw.data.result import Result
from modalfw.tables.labels import loosely

MOST_DRAWN = 2000  # chosen: the nodes of a drawing that a page still shows whole
_PLACE = re.compile(r"(.*?[^:\s_.+-])[\s:_.]*([+-]?)(?:(?<![a-z])[udt])?([xyz])([+-]?)")
_NODE_NUMBER = re.compile(r"(?:node|n)?[\s_]*0*(\d+)(?:[.,]0)?")


class Nodes(NamedTuple):
    names: np.ndarray | None  # [N] text, as `node_name` gives it
    positions: np.ndarray | None  # [N,3]
    in_metres: bool = True  # or in a unit that the file does not state
    edges: np.ndarray = np.zeros((0, 2), int)

    @classmethod
    def of(cls, geometry: Geometry, names: Sequence[str] = ()) -> "Nodes":
        known = [node_name(name) for name in names] or geometry.node_numbers
        return cls(np.array(known).astype(str) if len(known) else None, geometry.nodes, True, geometry.edges)

    @property
    def size(self) -> float:
        """The diagonal of the box around them."""
        return 0.0 if self.positions is None else float(np.linalg.norm(np.ptp(self.positions, axis=0)))


class Sensors(NamedTuple):
    names: Sequence[str]
    values: np.ndarray  # [M,S] real or complex; NaN where a mode has none
    stds: np.ndarray | None = None  # [M,S]
    nodes: np.ndarray | None = None  # [S] among the set's nodes
    directions: np.ndarray | None = None  # [S,3]


@dataclass(frozen=True, eq=False)
class ModeSet:
    """A figure that its source does not give is NaN."""

    name: str
    numbers: np.ndarray  # [M] what the source calls each mode
    frequency_hz: np.ndarray  # [M]
    damping_ratio: np.ndarray  # [M]
    frequency_std_hz: np.ndarray | None = None
    damping_std: np.ndarray | None = None
    nodes: Nodes | None = None
    sensors: Sensors | None = None  # if there are any, they are what is known, and the fields only inferred
    fields: np.ndarray | None = None  # [M,N,3], or [M,N,1] along an axis that is not stated; real or complex
    measured: np.ndarray | None = None  # [M,N] False where the fields are inferred
    doubts: Sequence[Sequence[str]] = ()  # for each mode, if for any
    notes: Sequence[str] = ()
    file: Path | None = None

    @classmethod
    def of(cls, result: Result) -> "ModeSet":
        modes, names, geometry = result.modes, result.source["channel_names"], result.geometry
        values, stds = np.full((2, len(modes), len(names)), np.nan)
        for row, mode in enumerate(modes):
            values[row] = mode.sensor_shape
            stds[row] = np.nan if mode.sensor_shape_std is None else mode.sensor_shape_std
        values[:, list(result.source.get("ground_channels", ()))] = np.nan
        figures = [(mode.frequency_hz, mode.damping_ratio, mode.frequency_std_hz, mode.damping_std) for mode in modes]
        hertz, damping, hertz_std, damping_std = np.array(figures, float).reshape(-1, 4).T
        found = cls(
            result.source["name"],
            np.arange(1, len(modes) + 1),
            *(hertz, damping, hertz_std, damping_std),
            sensors=Sensors(names, values, stds),
            doubts=[mode.doubts for mode in modes],
        )
        if not geometry:
            return found.at_places(result.source.get("places"))
        shapes = [mode.shape for mode in modes if mode.shape is not None]
        return replace(found.on(geometry), fields=np.array(shapes) if 0 < len(shapes) == len(modes) else None)

    def on(self, geometry: Geometry, node_names: Sequence[str] = ()) -> "ModeSet":
        """With its sensors placed by a geometry that has one for each."""
        assert self.sensors
        sensors = self.sensors._replace(nodes=geometry.sensor_nodes, directions=geometry.sensor_directions)
        return replace(self, nodes=Nodes.of(geometry, node_names), sensors=sensors, fields=None)

    def at_places(self, places: Sequence[str] | None = None) -> "ModeSet":
        """With its sensors on numbered nodes, if their places or else their names all read like `12+Z`."""
        assert self.sensors
        for labels in filter(None, (places, self.sensors.names)):
            matches = [match for label in labels if (match := _PLACE.fullmatch(loosely(label)))]
            if len(matches) == len(labels):
                names, nodes = np.unique([node_name(match[1]) for match in matches], return_inverse=True)
                signs = [[-1.0 if "-" in match[2] + match[4] else 1.0] for match in matches]
                directions = np.eye(3)[[AXES.index(match[3]) for match in matches]] * signs + 0.0
                sensors = self.sensors._replace(nodes=nodes, directions=directions)
                return replace(self, nodes=Nodes(names, None), sensors=sensors)
        return self


def node_name(label: str) -> str:
    """`N012`, `Node 12` and `12.0` are all `12`."""
    label = " ".join(label.casefold().split())
    return match[1] if (match := _NODE_NUMBER.fullmatch(label)) else label
