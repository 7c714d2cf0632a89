"""The drawing of a structure, and where its sensors sit."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from modalfw.base.arrays import indices, read_only, real_array, table
from modalfw.base.errors import InputError

AXES = "xyz"
_LAST_NODE_NUMBER = 999_999_999  # UFF gives a number ten columns, with no separator


@dataclass(frozen=True, eq=False)
class Geometry:
    """Read-only arrays, zero-based. `Record` builds and checks them."""

    nodes: np.ndarray  # [N, 3] metres
    edges: np.ndarray  # [E, 2] node numbers
    fixed: np.ndarray  # [N, 3] True where a translation is restrained
    sensor_nodes: np.ndarray  # [S]
    sensor_directions: np.ndarray  # [S, 3] unit vectors
    constraints: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # [C, 4]; see `mechanics.constraints`
    node_numbers: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # [N] in other tools, for export; or []

    @classmethod
    def checked(
        cls,
        channel_names: Sequence[str],
        nodes: Any,
        edges: Any,
        fixed: Any,
        sensor_nodes: Any,
        sensor_directions: Any,
        constraints: Any = None,
        node_numbers: Any = None,
    ) -> "Geometry":
        """Validate a user's geometry. The two sensor fields go in channel order, or are mappings by channel name."""
        required = {"nodes": nodes, "sensor_nodes": sensor_nodes, "sensor_directions": sensor_directions}
        if absent := [name for name, value in required.items() if value is None]:
            raise InputError(f"The geometry lacks {' and '.join(absent)}.")
        sensor_nodes = _in_channel_order("sensor_nodes", sensor_nodes, channel_names)
        edges, sensor_nodes = _by_position(nodes, [] if edges is None else edges, sensor_nodes)
        nodes = table("nodes", nodes, 3)
        if not len(nodes):
            raise InputError("The geometry has no nodes.")
        known = f"the geometry has nodes 0 to {len(nodes) - 1}"

        edges = indices("edges", table("edges", edges, 2))
        for edge, end in np.argwhere((edges < 0) | (edges >= len(nodes))):
            raise InputError(f"Edge {edge} ends on node {edges[edge, end]}, but {known}.")

        fixed = np.zeros(nodes.shape, bool) if fixed is None else table("fixed", fixed, 3, len(nodes)) != 0

        placed = real_array("sensor_nodes", sensor_nodes)
        if placed.size != len(channel_names):
            raise InputError(f"sensor_nodes has {placed.size} entries for {len(channel_names)} channels.")
        placed = indices("sensor_nodes", placed.ravel())
        for sensor in np.flatnonzero((placed < 0) | (placed >= len(nodes))).tolist():
            raise InputError(f"Sensor {channel_names[sensor]!r} is on node {placed[sensor]}, but {known}.")

        directions = _in_channel_order("sensor_directions", sensor_directions, channel_names)
        if isinstance(directions, list | tuple) and any(isinstance(one, str) for one in directions):
            directions = [unit_vector("A sensor", one) for one in directions]
        directions = table("sensor_directions", directions, 3, len(channel_names))
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        for sensor in np.flatnonzero(lengths == 0).tolist():
            raise InputError(f"Sensor {channel_names[sensor]!r} has the direction (0, 0, 0).")

        ties = table("constraints", [] if constraints is None else constraints, 4)
        numbers = indices("constraints", ties[:, :3])
        for row in np.flatnonzero((numbers < 0).any(1) | (numbers[:, 1] >= len(nodes)) | (numbers[:, 2] > 2)):
            raise InputError(f"Row {row} of constraints is not an equation, a node and an axis from 0 to 2; {known}.")

        own = indices("node_numbers", real_array("node_numbers", [] if node_numbers is None else node_numbers).ravel())
        if len(own) and not (len(own) == len(nodes) and are_node_numbers(own.tolist())):
            raise InputError(f"node_numbers must be {len(nodes)} different numbers from 1 to {_LAST_NODE_NUMBER:,}.")
        return cls(*map(read_only, (nodes, edges, fixed, placed, directions / lengths, ties, own)))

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


GEOMETRY_FIELDS = tuple(one.name for one in fields(Geometry))


def are_node_numbers(numbers: Sequence[int]) -> bool:
    return len(set(numbers)) == len(numbers) and all(0 < number <= _LAST_NODE_NUMBER for number in numbers)


def unit_vector(title: str, direction: Any) -> list[float]:
    """From an axis such as `z` or `-x`, or from three numbers."""
    if isinstance(direction, str):
        if axis := re.fullmatch(r"([+-]?)([xyz])([+-]?)", direction.replace(" ", "").lower()):
            return [(-1.0 if "-" in axis[1] + axis[3] else 1.0) if name == axis[2] else 0.0 for name in AXES]
    elif (vector := real_array(f"{title}'s direction", direction)).shape == (3,) and 0 < abs(vector).max() < np.inf:
        return (vector / np.linalg.norm(vector)).tolist()
    raise InputError(f"{title} has the direction {direction!r:.40}; give an axis such as z or -x, or three numbers.")


def _by_position(nodes: Any, *references: Any) -> Sequence[Any]:
    """References to the rows of a data frame of nodes may be the labels of its index."""
    labels = list(nodes.index) if hasattr(nodes, "iloc") else []
    if labels == list(range(len(labels))):
        return references
    arrays = [np.array(reference, object) for reference in references]
    items = [item for array in arrays for item in array.flat]
    numbers = {label: number for number, label in enumerate(labels)}
    as_labels = all(isinstance(item, Hashable) and item in numbers for item in items)
    as_positions = all(item in range(len(labels)) for item in items)
    if as_labels and as_positions and any(labels.index(item) != item for item in items):
        raise InputError("Node numbers may be positions or the labels of the nodes' index; reset that index.")
    if not as_labels or as_positions:
        for item in (item for item in items if isinstance(item, str) and item not in numbers):
            raise InputError(f"There is no node {item!r} in the nodes' index.")
        return references
    return [np.reshape([numbers[item] for item in array.flat], array.shape) for array in arrays]


def by_channel(name: str, value: Any) -> Any:
    """A data frame or series that is indexed by channel names becomes a mapping."""
    if hasattr(value, "iloc") and any(isinstance(label, str) for label in value.index):
        rows = table(name, value, 3) if value.ndim == 2 and value.shape[1] > 1 else np.ravel(value)
        return dict(zip(value.index, rows, strict=True))
    return value


def _in_channel_order(name: str, value: Any, channel_names: Sequence[str]) -> Any:
    if not isinstance(value := by_channel(name, value), Mapping):
        return value
    for channel in value:
        if channel not in channel_names:
            raise InputError(f"{name} names the channel {channel!r}, but the record has {', '.join(channel_names)}.")
    for channel in channel_names:
        if channel not in value:
            raise InputError(f"{name} lacks the channel {channel!r}.")
    return [value[channel] for channel in channel_names]
