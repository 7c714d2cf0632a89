"""The geometry that a person writes, in TOML, JSON or Python. Its fields may also be the arrays of a record."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.base.arrays import real_array, table
from modalfw.base.errors import InputError
from modalfw.base.units import quantity_of, size_of
from modalfw.data.geometry import AXES, GEOMETRY_FIELDS, Geometry, by_channel, unit_vector
from modalfw.io.drawings.drawing import Drawing, Sensor, as_node_numbers, check_text_size, distinct_edges, structure
from modalfw.io.npz import load_arrays
from modalfw.mechanics.constraints import constraint_rows, rigid_floor
from modalfw.tables.choice import listed

_WRITTEN = ("unit", "nodes", "lines", "supports", "rigid_floors", "sensors", "ground")
_ARRAYS = (*GEOMETRY_FIELDS, "channel_names")
_SENSOR_FIELDS = ("sensor_nodes", "sensor_directions")
_DUPLICATE_OF = {"lines": "edges", "supports": "fixed", "sensors": "sensor_nodes", "rigid_floors": "constraints"}


def from_file(path: Path) -> Drawing:
    if path.suffix.lower() == ".npz":
        return from_mapping(load_arrays(path, _ARRAYS)[0])
    check_text_size(path.stat().st_size)
    form = path.suffix[1:].upper()
    try:
        text = path.read_text("utf-8-sig")
        fields = tomllib.loads(text) if form == "TOML" else json.loads(text, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not {form} in UTF-8: {str(error)[:150]}.") from error
    if not isinstance(fields, dict):
        raise InputError(f"A geometry is an object with the fields {', '.join(_WRITTEN)}.")
    return from_mapping(fields)


def from_mapping(given: Mapping[str, Any]) -> Drawing:
    fields = {str(key).strip().lower(): value for key, value in given.items() if value is not None}
    for key in sorted(fields.keys() - {*_WRITTEN, *_ARRAYS}):
        raise InputError(f"A geometry has no field {key!r}; its fields are {', '.join(_WRITTEN)}.")
    for key, other in _DUPLICATE_OF.items():
        if key in fields and other in fields:
            raise InputError(f"The geometry has both {key} and {other}; keep one.")
    if "nodes" not in fields:
        raise InputError("The geometry lacks nodes.")
    fields |= {key: by_channel(key, fields[key]) for key in fields.keys() & _SENSOR_FIELDS}
    if not isinstance(fields["nodes"], Mapping) and not fields.keys() & {*_WRITTEN} - {"nodes"}:
        return _from_arrays(fields)

    nodes = _Nodes(fields["nodes"], fields.get("unit", "m"))
    lines = [
        pair for line in nodes.groups("lines", fields.get("lines", fields.get("edges"))) for pair in pairwise(line)
    ]
    floors = nodes.groups("rigid_floors", fields.get("rigid_floors"))
    ties = constraint_rows(equation for floor in floors for equation in rigid_floor(nodes.points, floor))
    fixed = _supports(fields["supports"], nodes) if "supports" in fields else fields.get("fixed")
    numbers = fields.get("node_numbers", as_node_numbers(nodes.names))
    drawn = structure(nodes.points, distinct_edges(lines), fixed, fields.get("constraints", ties), numbers)
    placed = _entries("sensors", fields["sensors"]) if "sensors" in fields else _array_sensors(fields)
    sensors = [_sensor(name, place, nodes) for name, place in placed]
    ground = [str(name).strip() for name in np.ravel(fields.get("ground", []))]
    for name in sorted({*ground} - {sensor.name for sensor in sensors}):
        raise InputError(f"ground names {name!r}, but the sensors are {listed([sensor.name for sensor in sensors])}.")
    return Drawing(drawn, sensors, nodes.names if nodes.named else (), ground=ground)


class _Nodes:
    """Points by name, or in a list and then known by their positions from 0."""

    def __init__(self, nodes: Any, unit: Any) -> None:
        if quantity_of(str(unit)) != "length":
            raise InputError(f"The unit must be a length such as m, mm, in or ft, not {unit!r}.")
        self.named = isinstance(nodes, Mapping)
        if self.named:
            for name, point in nodes.items():
                if real_array(f"Node {name!r}", point).shape != (3,):
                    hint = "; lines and unit go above [nodes]" if name in _WRITTEN else ""
                    raise InputError(f"Node {name!r} must be three numbers [x, y, z], not {point!r:.60}{hint}.")
        self.points = table("nodes", list(nodes.values()) if self.named else nodes, 3) * (size_of(unit) or 1)
        self.names = [str(name).strip() for name in (nodes if self.named else range(len(self.points)))]
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def number(self, name: Any, user: str) -> int:
        key = str(int(name) if isinstance(name, float) and name.is_integer() else name).strip()
        if key not in self._numbers:
            raise InputError(f"{user} names the node {key!r:.40}, but the nodes are {listed(self.names)}.")
        return self._numbers[key]

    def groups(self, field: str, value: Any) -> list[list[int]]:
        groups = [] if value is None else value.to_numpy() if hasattr(value, "to_numpy") else value
        if not _is_list(groups) or not all(_is_list(group) and len(group) > 1 for group in groups):
            raise InputError(f'{field} must be lists of two nodes or more, such as [["A", "B", "C"]].')
        return [[self.number(name, field) for name in group] for group in groups]


def _from_arrays(fields: dict[str, Any]) -> Drawing:
    if not fields.keys() & _SENSOR_FIELDS:
        return Drawing(structure(*map(fields.get, ("nodes", "edges", "fixed", "constraints", "node_numbers"))))
    names = _sensor_names(fields)
    whole = Geometry.checked(
        [name or f"ch{number}" for number, name in enumerate(names, 1)], **{k: fields.get(k) for k in GEOMETRY_FIELDS}
    )
    sensors = map(Sensor, names, whole.sensor_nodes.tolist(), whole.sensor_directions.tolist())
    unnamed = [key for key in _SENSOR_FIELDS if not isinstance(fields[key], Mapping)]
    mixed = len(unnamed) == 1 and "channel_names" not in fields
    in_order = {key: getattr(whole, key) for key in unnamed if mixed}
    return Drawing(whole.pick(np.zeros(0, int)), list(sensors), in_channel_order=in_order)


def _sensor_names(fields: Mapping[str, Any]) -> list[str]:
    for key in ("channel_names", *_SENSOR_FIELDS):
        if isinstance(fields.get(key), Mapping) or (key == "channel_names" and key in fields):
            return [str(name) for name in (fields[key] if isinstance(fields[key], Mapping) else np.ravel(fields[key]))]
    return [""] * np.array(fields.get("sensor_nodes", ()), object).size


def _array_sensors(fields: Mapping[str, Any]) -> list[tuple[str, Any]]:
    names = _sensor_names(fields)
    columns = []
    if len({isinstance(fields.get(key), Mapping) for key in _SENSOR_FIELDS}) > 1 and "channel_names" not in fields:
        raise InputError("Give sensor_nodes and sensor_directions both by channel name, or both in channel order.")
    for key in _SENSOR_FIELDS:
        value = fields.get(key, ())
        columns.append([value.get(name) for name in names] if isinstance(value, Mapping) else value)
        if not _is_list(columns[-1]) or len(columns[-1]) != len(names):
            raise InputError(f"{key} must have one entry for each of the {len(names)} sensors.")
    return list(zip(names, zip(*columns, strict=True), strict=True))


def _sensor(name: str, place: Any, nodes: _Nodes) -> Sensor:
    title = f"Sensor {name!r}" if name else "A sensor"
    if isinstance(place, Mapping):
        place = {str(key).strip().lower(): value for key, value in place.items()}
        if place.keys() == {"node", "direction"}:
            place = place["node"], place["direction"]
    if not _is_list(place) or len(place) != 2:
        raise InputError(f'{title} must be a node and a direction, such as {{ node = "B", direction = "-z" }}.')
    return Sensor(name.strip(), nodes.number(place[0], title), unit_vector(title, place[1]))


def _supports(supports: Any, nodes: _Nodes) -> np.ndarray:
    fixed = np.zeros(nodes.points.shape, bool)
    for name, axes in [(node, AXES) for node in supports] if _is_list(supports) else _entries("supports", supports):
        if not isinstance(axes, str) or not re.fullmatch(r"[xyz][xyz, ]*", axes.lower()):
            raise InputError(f'The support at {name!r} must list the axes that it holds, such as "xyz", not {axes!r}.')
        fixed[nodes.number(name, "A support")] = [axis in axes.lower() for axis in AXES]
    return fixed


def _entries(field: str, value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        raise InputError(f"{field} must be a table by name, not {value!r:.60}.")
    for key in sorted(value.keys() & {"lines", "rigid_floors", "unit"}):
        raise InputError(f"{key} is under [{field}]; move it above the first table.")
    return [(str(name), entry) for name, entry in value.items()]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    for key, uses in Counter(key for key, _ in pairs).most_common(1):
        if uses > 1:
            raise InputError(f"It defines {key!r} {uses} times.")
    return dict(pairs)
