"""What tracking keeps of one record: a few numbers for each mode."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from hashlib import blake2b, sha256
from math import isfinite
from typing import Any

import numpy as np

from modalfw import __version__
from modalfw.base.errors import InputError
from modalfw.data.names import are_unnamed, place_name
from modalfw.data.pairing import ModeTable
from modalfw.data.provenance import describe_record
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.data.result_json import geometry_to_dict
from modalfw.studies.tracking.judging.baseline import LEVEL, TEMPERATURE
from modalfw.studies.tracking.spectrum import sketch
from modalfw.tables.dates import start_times

FIGURES = ("frequency_hz", "frequency_std_hz", "damping_ratio", "damping_std", "signal_to_noise_db")
KEYS = ("file", "sha256", "content", "fingerprint", "settings_digest", "slot", "name", "folder")  # to find one by
_SHAPE_DECIMALS = 4
_FIRST_RELEASE = "0.1.0"  # whose records name no version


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
    possible_start_times: tuple[str, ...] = ()  # day first and month first, if the file's date may be either
    labels: tuple[int | str | None, ...] = ()  # [M] each mode's number in a population, or its heading in a table
    covariates: Mapping[str, float] = field(default_factory=dict)
    spectrum: Mapping[str, Any] | None = None  # see `spectrum.sketch`

    @classmethod
    def of(
        cls, result: Result, origin: Mapping[str, Any] | None = None, covariates: Mapping[str, float] | None = None
    ) -> "Observation":
        sensors = sensors_of(result)
        table = ModeTable.of(result.modes, len(sensors))
        # A population pulls a weak mode's frequency towards the others', which would hide a change in it.
        figures = [[mode.extra.get(f"own_{name}", getattr(mode, name)) for name in FIGURES] for mode in result.modes]
        labels = tuple(None if mode.population_mode is None else int(mode.population_mode) for mode in result.modes)
        readings, spectrum = dict(covariates or {}), None
        if result.record:
            spectrum, readings[LEVEL] = sketch(result.record, np.exp(table.log_frequency))
        return cls(
            result.source["name"],
            result.source["start_time"],
            result.source["temperature"],
            tuple(sensors),
            np.array(figures, float).reshape(-1, len(FIGURES)),
            table.shapes.round(_SHAPE_DECIMALS),
            table.shape_stds.round(_SHAPE_DECIMALS),
            result.warnings,
            origin or identity_of(result),
            tuple(result.source.get("possible_start_times", ())),
            labels if any(labels) else (),
            {name: float(value) for name, value in readings.items() if isfinite(value)},
            spectrum,
        )

    @cached_property
    def moment(self) -> datetime | None:
        return moment_of(self.start_time)

    @property
    def version(self) -> str | None:
        """Of the modalfw that identified it."""
        return self.origin.get("version", _FIRST_RELEASE)

    @property
    def is_row(self) -> bool:
        """Whether it comes from a table of frequencies, and so from no file that could be identified again."""
        return "table" in self.origin

    def key(self, name: str) -> Any:
        """One of `KEYS`."""
        if name == "slot":
            return slot_of(self.origin.get("file"), self.name, self.start_time, self.possible_start_times)
        if name == "folder":
            return self.origin.get("file", "").rpartition("/")[0].rpartition("/")[2]
        return self.name if name == "name" else self.origin.get(name)

    def reading(self, covariate: str) -> float:
        value = self.temperature if covariate == TEMPERATURE else self.covariates.get(covariate)
        return np.nan if value is None else value

    def table(self, columns: Mapping[str, int]) -> ModeTable:
        """The modes on the series' sensors, which `columns` numbers."""
        shapes, stds = np.full((len(self.figures), len(columns)), np.nan), np.zeros((len(self.figures), len(columns)))
        own = [columns[sensor] for sensor in self.sensors]
        shapes[:, own], stds[:, own] = self.shapes, self.shape_stds
        return ModeTable.in_hz(self.figures[:, 0], self.figures[:, 1], shapes, stds)

    def to_dict(self) -> dict[str, Any]:
        def plain(array: np.ndarray) -> list[Any]:
            return [[value if isfinite(value) else None for value in row] for row in array.tolist()]

        optional = {name: getattr(self, name) for name in ("possible_start_times", "labels", "covariates", "spectrum")}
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
            **{name: value for name, value in optional.items() if value},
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
            tuple(stored.get("possible_start_times", ())),
            tuple(stored.get("labels", ())),
            dict(stored.get("covariates", {})),
            stored.get("spectrum"),
        )


def sensors_of(result: Result) -> list[str]:
    """Their names, or their places if they have none."""
    sensors, drawing = list(result.source["channel_names"]), result.geometry
    if drawing and are_unnamed(sensors):
        places = list(map(place_name, drawing.sensor_nodes.tolist(), drawing.sensor_directions))
        return places if len(set(places)) == len(places) else sensors
    return sensors


def moment_of(start_time: str | None) -> datetime | None:
    """None unless it is ISO 8601. One without a zone counts as UTC."""
    try:
        moment = datetime.fromisoformat(start_time or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def slot_of(file: str | None, name: str, start_time: str | None, possible: Iterable[str] = ()) -> tuple:
    """A changed record replaces the one with its file, name and start."""
    start = next(iter(possible), start_time)
    if start and not moment_of(start):  # free text, which the first release stored as it found it
        start = next(iter(start_times(start)), start)
    moment = moment_of(start)
    return file, name, moment.timestamp() if moment else start


def identity_of(item: Record | Result) -> dict[str, Any]:
    """What tells a measurement from any other, and the `version` that identifies or identified it.

    A record and its stored result share the `fingerprint`. Copies share the `content`, whatever their names.
    """
    record, source = (item, describe_record(item)) if isinstance(item, Record) else (item.record, item.source)
    keys = ("name", "start_time", "temperature", "fs", "samples", "channel_names", "checksum")
    facts = [source.get(key) for key in keys]
    if isinstance(item, Result) and "setups" in item.extra:  # a merged result has no samples of its own
        facts.append([setup.get("checksum") for setup in item.extra["setups"]])
    content = source.get("sha256")
    if record:
        digest = sha256(json.dumps([facts[1:], source.get("possible_start_times")]).encode())
        digest.update(np.ascontiguousarray(record.acceleration).data)
        content = digest.hexdigest()
    return {
        "fingerprint": blake2b(json.dumps(facts).encode(), digest_size=12).hexdigest(),
        "content": content and content[:24],
        "version": __version__ if isinstance(item, Record) else item.produced_by.get("versions", {}).get("modalfw"),
    }


def drawing_of(result: Result) -> dict[str, Any] | None:
    """Its geometry as a run keeps it."""
    return {"sensors": sensors_of(result), **geometry_to_dict(result.geometry)} if result.geometry else None


def is_upgrade(held: Observation, identity: Mapping[str, Any]) -> bool:
    """Whether this version gives a record that the run has from another, whose method may have differed."""
    return identity["version"] == __version__ != held.version


def check_same_sensors(first: Observation | None, new: Observation) -> None:
    """Named sensors may come and go, but numbered ones cannot be told apart if some are gone."""
    if not first or not new.sensors:
        return
    shared = len(set(first.sensors) & set(new.sensors))
    numbered = are_unnamed(first.sensors) and first.sensors != new.sensors
    if numbered or 2 * shared < min(len(first.sensors), len(new.sensors)):
        old, own = (", ".join(one.sensors[:8]) + ", ..." * (len(one.sensors) > 8) for one in (first, new))
        raise InputError(f"The record {new.name!r} has the sensors {own}, but the run has {old}.")
