"""One measurement of one structure."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from modalfw.arrays import read_only, real_array
from modalfw.errors import InputError
from modalfw.files import atomic_write
from modalfw.geometry import Geometry

MAX_CHANNELS = 1024


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Record:
    """Accelerations [samples, channels] at `fs` Hz, validated once and immutable. NaN marks a missing sample.

    The geometry is optional: `nodes` [N,3] in metres, `edges` [E,2], `fixed` [N,3], `sensor_nodes` [S] and
    `sensor_directions` [S,3], all zero-based. The last two may be mappings from channel names.
    Channels without names are called `ch1`, `ch2`, ...
    """

    acceleration: np.ndarray
    fs: float
    geometry: Geometry | None
    channel_names: tuple[str, ...]
    units: tuple[str, ...] | None
    start_time: str | None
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
        channel_names: Any = None,
        units: Any = None,
        start_time: Any = None,
        temperature: Any = None,
        name: str = "record",
        warnings: Sequence[str] = (),
    ) -> None:
        samples = _samples(acceleration)
        count = samples.shape[1]
        names = _channel_names(
            getattr(acceleration, "columns", None) if channel_names is None else channel_names, count
        )
        drawing = nodes, edges, fixed, sensor_nodes, sensor_directions
        if units is not None and np.size(units) == 1:
            units = np.repeat(units, count)
        vars(self).update(
            acceleration=read_only(samples),
            fs=checked_rate(fs),
            geometry=Geometry.checked(names, *drawing) if any(part is not None for part in drawing) else None,
            channel_names=names,
            units=None if units is None else _labels("units", units, count),
            start_time=None if start_time is None else str(start_time),
            temperature=None if temperature is None else _mean_temperature(temperature),
            name=name,
            warnings=tuple(warnings),
        )

    @property
    def duration_s(self) -> float:
        return len(self.acceleration) / self.fs

    def arrays(self) -> dict[str, Any]:
        """The fields of the `.npz` format, which are also this class's arguments."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["name"], values["warnings"], values["geometry"]
        values |= vars(self.geometry) if self.geometry else {}
        return {key: value for key, value in values.items() if value is not None}

    def replace(self, **changes: Any) -> "Record":
        """A new record with these arguments changed."""
        arguments: dict[str, Any] = {**self.arrays(), "name": self.name, "warnings": self.warnings, **changes}
        return Record(**arguments)

    def pick(self, channels: Sequence[str | int]) -> "Record":
        """A new record of these channels, given by name or zero-based position."""
        chosen = [self._position(channel) for channel in channels]
        return self.replace(
            acceleration=self.acceleration[:, chosen],
            channel_names=[self.channel_names[i] for i in chosen],
            units=self.units and [self.units[i] for i in chosen],
            **(vars(self.geometry.pick(chosen)) if self.geometry else {}),
        )

    def crop(self, start_s: float = 0.0, stop_s: float | None = None) -> "Record":
        """A new record of this stretch, in seconds from the first sample."""
        stop_s = self.duration_s if stop_s is None else stop_s
        if not 0 <= start_s < min(stop_s, self.duration_s):
            raise InputError(f"Cannot crop {start_s:g} to {stop_s:g} s from a record of {self.duration_s:g} s.")
        first, last = round(start_s * self.fs), round(min(stop_s, self.duration_s) * self.fs)
        start_time = later_time(self.start_time, first / self.fs)
        return self.replace(acceleration=self.acceleration[first:last], start_time=start_time)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the `.npz` format."""
        with atomic_write(path) as file:
            np.savez(file, **self.arrays())

    def __repr__(self) -> str:
        drawing = f"{len(self.geometry.nodes)} nodes" if self.geometry else "no geometry"
        size = f"{len(self.channel_names)} channels, {self.duration_s:g} s at {self.fs:g} Hz"
        return f"<Record {self.name!r}: {size}, {drawing}>"

    def _position(self, channel: str | int) -> int:
        if channel in self.channel_names:
            return self.channel_names.index(channel)
        if not isinstance(channel, str) and 0 <= channel < len(self.channel_names):
            return channel
        raise InputError(f"There is no channel {channel!r}; the record has {', '.join(self.channel_names)}.")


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


def later_time(start_time: str | None, seconds: float) -> str | None:
    """None for anything but ISO 8601: free text cannot be moved, and 01/02/2025 is ambiguous."""
    if not start_time or not seconds:
        return start_time
    try:
        return (datetime.fromisoformat(start_time) + timedelta(seconds=seconds)).isoformat()
    except (ValueError, OverflowError):
        return None


def checked_rate(fs: Any) -> float:
    if fs is None:
        raise InputError("The sampling rate is unknown; give it with --fs (fs= in Python).")
    rate = real_array("fs", fs)
    if rate.size != 1 or not 0 < rate.item() < np.inf:
        raise InputError(
            f"fs must be one positive sampling rate in Hz, not {np.array2string(rate.ravel(), threshold=3)}."
        )
    return float(rate.item())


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
