"""One measurement of one structure."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from modalfw.base.arrays import checked_rate, read_only, real_array
from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError
from modalfw.base.units import in_one_unit
from modalfw.data.geometry import Geometry
from modalfw.tables.choice import picked, wanted_channels
from modalfw.tables.dates import later_time
from modalfw.tables.objects import is_labelled, object_arguments
from modalfw.tables.rates import at_rate

MAX_CHANNELS = 1024


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Record:
    """Accelerations [samples, channels] at `fs` Hz, validated once and immutable. NaN marks a missing sample.

    The geometry is optional: `nodes` [N,3] in metres, `edges` [E,2], `fixed` [N,3], `sensor_nodes` [S] and
    `sensor_directions` [S,3], all zero-based. The last two may be mappings from channel names.
    Channels without names are called `ch1`, `ch2`, ... Samples keep their `units`; the analysis converts them.
    A data frame or a SEP 5 series brings its own rate, names and units, and its time and temperature are no channels.
    """

    acceleration: np.ndarray
    fs: float
    geometry: Geometry | None
    channel_names: tuple[str, ...]
    units: tuple[str, ...] | None
    places: tuple[str, ...] | None  # each channel's node and direction as its file numbers them, such as `12-Z`
    ground_channels: tuple[int, ...]  # zero-based; they measure the supports' motion, which is then the known load
    start_time: str | None
    possible_start_times: tuple[str, ...]  # day first and month first, where a date such as 01/02/2025 may be either
    temperature: float | None
    name: str
    warnings: tuple[str, ...]  # what a reader left out or repaired

    def __init__(
        self,
        acceleration: Any,
        fs: float | None = None,
        *,
        nodes: Any = None,
        edges: Any = None,
        fixed: Any = None,
        sensor_nodes: Any = None,
        sensor_directions: Any = None,
        constraints: Any = None,
        node_numbers: Any = None,
        channel_names: Any = None,
        units: Any = None,
        places: Any = None,
        ground_channels: Any = None,
        start_time: Any = None,
        possible_start_times: Any = (),
        temperature: Any = None,
        name: str = "record",
        warnings: Sequence[str] = (),
    ) -> None:
        if is_labelled(acceleration):
            own = at_rate(object_arguments(acceleration), fs)
            acceleration, fs = own["acceleration"], own["fs"]
            channel_names = own["channel_names"] if channel_names is None else channel_names
            units = own["units"] if units is None else units
            start_time = own.get("start_time") if start_time is None else start_time
            possible_start_times = own.get("possible_start_times", possible_start_times)
            temperature = own.get("temperature") if temperature is None else temperature
            warnings = [*warnings, *own["warnings"]]
        samples = _samples(acceleration)
        count = samples.shape[1]
        names = _channel_names(channel_names, count)
        drawing = nodes, edges, fixed, sensor_nodes, sensor_directions, constraints, node_numbers
        if units is not None:
            units = _labels("units", np.repeat(units, count) if np.size(units) == 1 else units, count)
        vars(self).update(
            acceleration=read_only(samples),
            fs=checked_rate(fs),
            geometry=Geometry.checked(names, *drawing) if any(part is not None for part in drawing) else None,
            channel_names=names,
            units=units,
            places=None if places is None else _labels("places", places, count),
            ground_channels=_ground_channels(ground_channels, names),
            start_time=None if start_time is None else str(start_time),
            possible_start_times=tuple(map(str, np.ravel(possible_start_times))) if start_time is None else (),
            temperature=None if temperature is None else _mean_temperature(temperature),
            name=name,
            warnings=tuple(warnings),
        )

    @property
    def duration_s(self) -> float:
        return len(self.acceleration) / self.fs

    @property
    def unit_factors(self) -> np.ndarray:
        """[S] what turns each channel into the unit of the first channel of its quantity."""
        return in_one_unit(self.units)[0] if self.units else np.ones(len(self.channel_names))

    def arrays(self) -> dict[str, Any]:
        """The fields of the `.npz` format, which are also this class's arguments."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["name"], values["warnings"], values["geometry"]
        values["ground_channels"] = self.ground_channels or None
        values["possible_start_times"] = self.possible_start_times or None
        values |= vars(self.geometry) if self.geometry else {}
        for optional in ("constraints", "node_numbers") if self.geometry else ():
            if not len(values[optional]):
                del values[optional]
        return {key: value for key, value in values.items() if value is not None}

    def replace(self, **changes: Any) -> "Record":
        """A new record with these arguments changed."""
        arguments: dict[str, Any] = {**self.arrays(), "name": self.name, "warnings": self.warnings, **changes}
        return Record(**arguments)

    def pick(self, channels: Sequence[str | int]) -> "Record":
        """A new record of these channels, given by name, by a pattern such as `deck*`, or by zero-based position."""
        chosen = picked(wanted_channels(channels) or (), self.channel_names)
        return self.replace(
            acceleration=self.acceleration[:, chosen],
            channel_names=[self.channel_names[i] for i in chosen],
            units=self.units and [self.units[i] for i in chosen],
            places=self.places and [self.places[i] for i in chosen],
            ground_channels=[new for new, old in enumerate(chosen) if old in self.ground_channels],
            **(vars(self.geometry.pick(chosen)) if self.geometry else {}),
        )

    def crop(self, start_s: float = 0.0, stop_s: float | None = None) -> "Record":
        """A new record of this stretch, in seconds from the first sample."""
        stop_s = self.duration_s if stop_s is None else stop_s
        if not 0 <= start_s < min(stop_s, self.duration_s):
            raise InputError(f"Cannot crop {start_s:g} to {stop_s:g} s from a record of {self.duration_s:g} s.")
        first, last = round(start_s * self.fs), round(min(stop_s, self.duration_s) * self.fs)
        return self.replace(acceleration=self.acceleration[first:last], **started_later(self, first / self.fs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the `.npz` format."""
        with atomic_write(path) as file:
            np.savez(file, **self.arrays())

    def __repr__(self) -> str:
        drawing = f"{len(self.geometry.nodes)} nodes" if self.geometry else "no geometry"
        size = f"{len(self.channel_names)} channels, {self.duration_s:g} s at {self.fs:g} Hz"
        return f"<Record {self.name!r}: {size}, {drawing}>"


def _samples(acceleration: Any) -> np.ndarray:
    samples = real_array("acceleration", acceleration)
    if samples.ndim == 1:
        samples = samples[:, None]
    if samples.ndim != 2 or samples.size == 0:
        raise InputError(f"acceleration must have shape [samples, channels], not {list(samples.shape)}.")
    length, count = samples.shape
    if count > max(length, 64):
        raise InputError(f"acceleration has {length} samples of {count} channels; transpose it to [samples, channels].")
    if count > MAX_CHANNELS:
        raise InputError(f"acceleration has {count} channels; the limit is {MAX_CHANNELS}.")
    return samples


def started_later(record: Record, seconds: float) -> dict[str, Any]:
    """The start of what begins this long after the record, as arguments of `Record`."""
    possible = [later_time(reading, seconds) for reading in record.possible_start_times]
    return {"start_time": later_time(record.start_time, seconds), "possible_start_times": [*filter(None, possible)]}


def _ground_channels(given: Any, names: Sequence[str]) -> tuple[int, ...]:
    """From positions, or from names and patterns as in `Record.pick`."""
    if given is None or not np.size(given):
        return ()
    try:
        ground = picked(
            wanted_channels(given.ravel().tolist() if isinstance(given, np.ndarray) else given) or (), names
        )
    except InputError as error:
        raise InputError(f"The ground channels cannot be found. {error}") from error
    if len(ground) == len(names):
        raise InputError("Every channel is a ground channel; at least one must be on the structure.")
    return tuple(sorted(ground))


def _mean_temperature(temperature: Any) -> float | None:
    readings = real_array("temperature", temperature)
    readings = readings[np.isfinite(readings)]
    return float(readings.mean()) if readings.size else None


def _labels(name: str, values: Any, count: int) -> tuple[str, ...]:
    labels = tuple(value.decode() if isinstance(value, bytes) else str(value) for value in np.ravel(values))
    if len(labels) != count:
        raise InputError(f"{name} has {len(labels)} entries for {count} channels.")
    return labels


def default_names(count: int) -> list[str]:
    return [f"ch{number + 1}" for number in range(count)]


def _channel_names(names: Any, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(default_names(count))
    labels = _labels("channel_names", names, count)
    label, uses = Counter(labels).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} channels are named {label!r}; names must differ.")
    return labels
