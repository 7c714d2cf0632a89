"""The drawing of a structure, and where its sensors sit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modalfw.arrays import indices, read_only, real_array, table
from modalfw.errors import InputError

AXES = "xyz"


@dataclass(frozen=True, eq=False)
class Geometry:
    """Read-only arrays, zero-based. `Record` builds and checks them."""

    nodes: np.ndarray  # [N, 3] metres
    edges: np.ndarray  # [E, 2] node numbers
    fixed: np.ndarray  # [N, 3] True where a translation is restrained
    sensor_nodes: np.ndarray  # [S]
    sensor_directions: np.ndarray  # [S, 3] unit vectors

    @classmethod
    def checked(
        cls, channel_names: Sequence[str], nodes: Any, edges: Any, fixed: Any, sensor_nodes: Any, sensor_directions: Any
    ) -> "Geometry":
        """Validate a user's geometry. The two sensor fields go in channel order, or are mappings by channel name."""
        required = {"nodes": nodes, "sensor_nodes": sensor_nodes, "sensor_directions": sensor_directions}
        if absent := [name for name, value in required.items() if value is None]:
            raise InputError(f"The geometry lacks {' and '.join(absent)}.")
        nodes = table("nodes", nodes, 3)
        if not len(nodes):
            raise InputError("The geometry has no nodes.")
        known = f"the geometry has nodes 0 to {len(nodes) - 1}"

        edges = indices("edges", table("edges", [] if edges is None else edges, 2))
        for edge, end in np.argwhere((edges < 0) | (edges >= len(nodes))):
            raise InputError(f"Edge {edge} ends on node {edges[edge, end]}, but {known}.")

        fixed = np.zeros(nodes.shape, bool) if fixed is None else table("fixed", fixed, 3, len(nodes)) != 0

        placed = real_array("sensor_nodes", _in_channel_order("sensor_nodes", sensor_nodes, channel_names))
        if placed.size != len(channel_names):
            raise InputError(f"sensor_nodes has {placed.size} entries for {len(channel_names)} channels.")
        placed = indices("sensor_nodes", placed.ravel())
        for sensor in np.flatnonzero((placed < 0) | (placed >= len(nodes))).tolist():
            raise InputError(f"Sensor {channel_names[sensor]!r} is on node {placed[sensor]}, but {known}.")

        directions = _in_channel_order("sensor_directions", sensor_directions, channel_names)
        directions = table("sensor_directions", directions, 3, len(channel_names))
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        for sensor in np.flatnonzero(lengths == 0).tolist():
            raise InputError(f"Sensor {channel_names[sensor]!r} has the direction (0, 0, 0).")
        return cls(*map(read_only, (nodes, edges, fixed, placed, directions / lengths)))

    def pick(self, sensors: Sequence[int] | np.ndarray) -> "Geometry":
        """The same structure with only these sensors."""
        return replace(
            self,
            sensor_nodes=read_only(self.sensor_nodes[sensors]),
            sensor_directions=read_only(self.sensor_directions[sensors]),
        )

    def at_sensors(self, field: np.ndarray) -> np.ndarray:
        """What the sensors read of displacement fields: [..., N, 3] to [..., S]."""
        return (field[..., self.sensor_nodes, :] * self.sensor_directions).sum(-1)

    @property
    def observed_axes(self) -> np.ndarray:
        """[3] True for each of x, y and z along which some sensor has a component."""
        return (np.abs(self.sensor_directions) > 1e-6).any(0)


def _in_channel_order(name: str, value: Any, channel_names: Sequence[str]) -> Any:
    if not isinstance(value, Mapping):
        return value
    for channel in value:
        if channel not in channel_names:
            raise InputError(f"{name} names the channel {channel!r}, but the record has {', '.join(channel_names)}.")
    for channel in channel_names:
        if channel not in value:
            raise InputError(f"{name} lacks the channel {channel!r}.")
    return [value[channel] for channel in channel_names]
