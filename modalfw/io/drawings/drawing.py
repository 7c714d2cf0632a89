"""A geometry before it meets a record, and the matching of its sensors to the record's channels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.geometry import AXES, Geometry, are_node_numbers
from modalfw.data.record import Record, default_names
from modalfw.tables.choice import listed
from modalfw.tables.labels import loosely

_LARGEST_M = 5000  # chosen: no structure is larger, so beyond this a file without a unit is in millimetres
_SURELY_M = 200  # chosen: below this, millimetres would make a structure too small to survey
MAX_FILE_BYTES = 100_000_000  # of a geometry as text, also inside a workbook
_PLACE = re.compile(r"(?:.*:)?([^:]*?[^:\s_.+-])[\s:_.]*([+-]?)([xyz])([+-]?)")
_NUMBERED = re.compile(r"ch([1-9]\d*)")


class Sensor(NamedTuple):
    name: str  # empty if it goes by position
    node: int
    direction: Sequence[float]


@dataclass(frozen=True, eq=False)
class Drawing:
    structure: Geometry  # without sensors
    sensors: Sequence[Sensor] = ()
    node_names: Sequence[str] = ()  # what the file calls each node; a channel `12-Z` is then on node `12`
    node_axes: np.ndarray | None = None  # [N,3,3] each node's own x, y and z, as rows
    setups: Sequence[Mapping[str, str]] = ()  # for each: its sensors' names by the name of each column, in order
    notes: Sequence[str] = ()
    in_channel_order: Mapping[str, Any] = field(default_factory=dict)  # a sensor field that does not go by name
    ground: Sequence[str] = ()  # the sensors that measure the supports' motion

    def put_on(self, record: Record) -> Record:
        """The record with this geometry in place of its own."""
        names, notes = list(record.channel_names), list(self.notes)
        if self.setups and (self._are_columns(names) or not all(map(self._named, names))):
            names = self._setup_names(record, notes)
        geometry = self.geometry_of(names, record.places, notes)
        sensors = self._sensors_of(names, record.places, None) if self.ground else ()
        ground = [index for index, sensor in enumerate(sensors) if sensor.name in self.ground] or record.ground_channels
        warnings = [*record.warnings, *notes]
        return record.replace(channel_names=names, ground_channels=ground, warnings=warnings, **vars(geometry))

    def geometry_of(
        self, channels: Sequence[str], places: Sequence[str] | None = None, notes: list[str] | None = None
    ) -> Geometry:
        """With a sensor for each channel: by name, by node and direction, or by position if one side has no names."""
        sensors = self._sensors_of(channels, places, notes)
        return Geometry.checked(channels, **self._fields_with(sensors) | dict(self.in_channel_order))

    def with_sensors(self, sensors: Sequence[Sensor]) -> Geometry:
        return Geometry.checked([sensor.name for sensor in sensors], **self._fields_with(sensors))

    def _fields_with(self, sensors: Sequence[Sensor]) -> dict[str, Any]:
        return vars(self.structure) | {
            "sensor_nodes": [sensor.node for sensor in sensors],
            "sensor_directions": [sensor.direction for sensor in sensors],
        }

    def _sensors_of(
        self, channels: Sequence[str], places: Sequence[str] | None, notes: list[str] | None
    ) -> list[Sensor]:
        numbers = {loosely(name): number for number, name in enumerate(self.node_names)}
        found = [
            self._named(channel) or self._placed(place, numbers) or self._placed(channel, numbers)
            for channel, place in zip(channels, places or [""] * len(channels), strict=True)
        ]
        sensors = [sensor for sensor in found if sensor]
        if not sensors and self.sensors and (_only_numbered(channels) or self._only_numbered):
            sensors = self._by_position(channels)
            if notes is not None and not self._only_numbered:
                notes.append(f"The channels have no names; took them in turn for {listed([s.name for s in sensors])}.")
        elif len(sensors) < len(channels):
            missing = found.index(None)
            raise self._unplaced(channels[missing], places[missing] if places else "", sensors)
        return sensors

    @property
    def _only_numbered(self) -> bool:
        names = [sensor.name for sensor in self.sensors]
        return not any(names) or names == default_names(len(names))

    def _are_columns(self, channels: Sequence[str]) -> bool:
        """Whether these only number a whole setup's columns, though a workbook may also call its sensors ch1, ch2."""
        return list(channels) == default_names(len(channels)) and len(channels) in map(len, self.setups)

    def _named(self, channel: str) -> Sensor | None:
        exact = (sensor for sensor in self.sensors if sensor.name == channel)
        loose = (sensor for sensor in self.sensors if sensor.name and loosely(sensor.name) == loosely(channel))
        return next(exact, None) or next(loose, None)

    def _placed(self, place: str, numbers: Mapping[str, int]) -> Sensor | None:
        match = _PLACE.fullmatch(loosely(place))
        if not match or match[1] not in numbers:
            return None
        node, axis = numbers[match[1]], AXES.index(match[3])
        direction = (np.eye(3) if self.node_axes is None else self.node_axes[node])[axis]
        if not np.isfinite(direction).all():
            raise InputError(f"The axes of node {match[1]} are spherical or undefined; export it in global axes.")
        return Sensor(place, node, (direction * (-1 if "-" in match[2] + match[4] else 1) + 0.0).tolist())

    def _by_position(self, channels: Sequence[str]) -> list[Sensor]:
        if len(channels) == len(self.sensors):
            return list(self.sensors)
        numbers = [int(match[1]) for channel in channels if (match := _NUMBERED.fullmatch(channel))]
        picked = len(numbers) == len(channels) and list(channels) != default_names(len(channels))
        if picked and max(numbers) <= len(self.sensors):
            return [self.sensors[number - 1] for number in numbers]
        raise InputError(
            f"The geometry has {len(self.sensors)} sensors for {len(channels)} channels, and no names to match them by."
        )

    def _unplaced(self, channel: str, place: str, used: Sequence[Sensor]) -> InputError:
        start = f"The geometry has no sensor for the channel {channel!r}"
        if spare := [repr(sensor.name) for sensor in self.sensors if sensor not in used]:
            return InputError(f"{start}, and the record has no channel {listed(spare)}; is one misspelt?")
        if place:
            return InputError(f"{start}, and no node for its place {place}.")
        if not self.sensors:
            return InputError(f"{start}; list the sensors, or name each channel by node and direction, as in 12+Z.")
        return InputError(f"{start}; add one, or leave the channel out with --channels.")

    def _setup_names(self, record: Record, notes: list[str]) -> list[str]:
        """A workbook lists each setup's columns. The setup is told by their names, their number, or the file's name."""
        channels = record.channel_names
        columns = {loosely(column): sensor for setup in self.setups for column, sensor in setup.items()}
        named = any(loosely(channel) in columns or self._named(channel) for channel in channels)
        if named and not self._are_columns(channels):
            return [columns.get(loosely(channel), channel) for channel in channels]  # any other is reported later
        fitting = [number for number, setup in enumerate(self.setups, 1) if len(setup) == len(channels)]
        stated = re.findall(r"setup\D?(\d+)", record.name, re.IGNORECASE) or re.findall(r"\d+", record.name)
        if len(self.setups) > 1 and len(stated) == 1 and (len(fitting) > 1 or "setup" in record.name.lower()):
            fitting = [number for number in fitting if number == int(stated[0])]
        if len(fitting) != 1:
            sizes = ", ".join(str(len(setup)) for setup in self.setups)
            raise InputError(
                f"Cannot tell which of the workbook's setups (of {sizes} channels) these {len(channels)} channels are; "
                "name them as the workbook does, or put the setup's number in the file's name, as in setup-2."
            )
        names = list(self.setups[fitting[0] - 1].values())
        if names != list(channels) or len(self.setups) > 1:
            notes.append(f"Took the channels in turn for the workbook's setup {fitting[0]}: {listed(names)}.")
        return names


def _only_numbered(channels: Sequence[str]) -> bool:
    return all(_NUMBERED.fullmatch(channel) or channel.isdigit() for channel in channels)


def structure(
    nodes: Any, edges: Any = None, fixed: Any = None, constraints: Any = None, node_numbers: Any = None
) -> Geometry:
    return Geometry.checked((), nodes, edges, fixed, [], [], constraints, node_numbers)


def in_metres(drawn: Geometry) -> tuple[Geometry, list[str]]:
    """A structure from a file that states no unit, and a warning unless that can only be metres."""
    size = np.ptp(drawn.nodes, axis=0).max()
    unit = "millimetres" if size > _LARGEST_M else "metres"
    if size > _LARGEST_M:
        drawn = structure(drawn.nodes / 1000, drawn.edges, drawn.fixed, drawn.constraints, drawn.node_numbers)
    note = f"The geometry states no unit and measures {size:g}, so its unit was taken for {unit}."
    return drawn, [note] if size > _SURELY_M else []


def as_node_numbers(names: Sequence[str]) -> list[int]:
    """The nodes' names as numbers that other tools accept; none, unless all of them are."""
    numbers = [int(name) if name.isdecimal() and len(name) < 20 else 0 for name in names]
    return numbers if are_node_numbers(numbers) else []


def distinct_edges(lines: Sequence[Sequence[int]], faces: Sequence[Sequence[int]] = ()) -> list[Sequence[int]]:
    """Each line once, and the sides of faces where they reach a node that no line does."""
    reached = {node for line in lines for node in line}
    edges = [*lines, *(side for side in faces if not reached.issuperset(side))]
    first: dict[frozenset[int], Sequence[int]] = {}
    for edge in edges:
        first.setdefault(frozenset(edge), edge)
    return [edge for ends, edge in first.items() if len(ends) == 2]


def check_text_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"It holds {size / 1e6:,.0f} MB, and the limit for a geometry is {MAX_FILE_BYTES / 1e6:g} MB.")
