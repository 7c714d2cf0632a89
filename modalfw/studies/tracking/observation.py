"""What tracking keeps of one record: a few numbers for each mode."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.names import are_unnamed, place_name
from modalfw.data.pairing import ModeTable
from modalfw.data.result import Result

FIGURES = ("frequency_hz", "frequency_std_hz", "damping_ratio", "damping_std", "signal_to_noise_db")
_SHAPE_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Observation:
    """Arrays hold NaN for what is unknown."""

    name: str
    start_time: str | None
    temperature: float | None
    sensors: tuple[str, ...]
    figures: np.ndarray  # [M, FIGURES]
    shapes: np.ndarray  # [M,S]
    shape_stds: np.ndarray  # [M,S]
    warnings: tuple[str, ...] = ()
    origin: Mapping[str, Any] = field(default_factory=dict)  # how a later run knows the record again

    @classmethod
    def of(cls, result: Result) -> "Observation":
        sensors, drawing = result.source["channel_names"], result.geometry
        if drawing and are_unnamed(sensors):
            places = list(map(place_name, drawing.sensor_nodes.tolist(), drawing.sensor_directions))
            sensors = places if len(set(places)) == len(places) else sensors
        table = ModeTable.of(result.modes, len(sensors))
        figures = [[getattr(mode, name) for name in FIGURES] for mode in result.modes]
        return cls(
            result.source["name"],
            result.source["start_time"],
            result.source["temperature"],
            tuple(sensors),
            np.array(figures, float).reshape(-1, len(FIGURES)),
            table.shapes.round(_SHAPE_DECIMALS),
            table.shape_stds.round(_SHAPE_DECIMALS),
            result.warnings,
            {"fingerprint": fingerprint(result.source)},
        )

    @cached_property
    def moment(self) -> datetime | None:
        """The start time if it is ISO 8601; other dates may be ambiguous. One without a zone counts as UTC."""
        try:
            moment = datetime.fromisoformat(self.start_time or "")
        except ValueError:
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def table(self, columns: Mapping[str, int]) -> ModeTable:
        """The modes on the series' sensors, which `columns` numbers."""
        shapes, stds = np.full((len(self.figures), len(columns)), np.nan), np.zeros((len(self.figures), len(columns)))
        own = [columns[sensor] for sensor in self.sensors]
        shapes[:, own], stds[:, own] = self.shapes, self.shape_stds
        return ModeTable.in_hz(self.figures[:, 0], self.figures[:, 1], shapes, stds)

    def to_dict(self) -> dict[str, Any]:
        def plain(array: np.ndarray) -> list[Any]:
            return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()

        return {
            "name": self.name,
            "start_time": self.start_time,
            "temperature": self.temperature,
            "sensors": self.sensors,
            "warnings": self.warnings,
            "origin": self.origin,
            **dict(zip(FIGURES, plain(self.figures.T), strict=True)),
            "sensor_shapes": plain(self.shapes),
            "sensor_shape_stds": plain(self.shape_stds),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Observation":
        figures = np.array([stored[name] for name in FIGURES], float).T
        size = len(figures), len(stored["sensors"])
        shapes, stds = (np.array(stored[key], float).reshape(size) for key in ("sensor_shapes", "sensor_shape_stds"))
        return cls(
            str(stored["name"]),
            stored["start_time"],
            stored["temperature"],
            tuple(stored["sensors"]),
            figures,
            shapes,
            stds,
            tuple(stored["warnings"]),
            dict(stored["origin"]),
        )


def fingerprint(source: Mapping[str, Any]) -> str:
    """Tells a record from any other, by a result's `source`."""
    keys = ("name", "start_time", "temperature", "fs", "samples", "channel_names", "checksum")
    return blake2b(json.dumps([source.get(key) for key in keys]).encode(), digest_size=12).hexdigest()


def check_same_sensors(first: Observation, new: Observation) -> None:
    """Named sensors may come and go, but numbered ones cannot be told apart if some are gone."""
    shared = len(set(first.sensors) & set(new.sensors))
    numbered = are_unnamed(first.sensors) and first.sensors != new.sensors
    if numbered or 2 * shared < min(len(first.sensors), len(new.sensors)):
        old, own = (", ".join(one.sensors[:8]) + ", ..." * (len(one.sensors) > 8) for one in (first, new))
        raise InputError(f"The record {new.name!r} has the sensors {own}, but the run has {old}.")
