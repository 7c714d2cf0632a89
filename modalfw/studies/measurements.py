"""What `merge` and `track` take: records, results, or the paths of either."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.io.drawings import Drawing
from modalfw.io.read import read
from modalfw.pipeline.engine import Engine

Measurement = Record | Result | str | os.PathLike[str]


def is_stored(file: Path) -> bool:
    """Whether this is a result, and not a record."""
    return file.suffix.lower() == ".json"


def chosen_engine(engine: Engine | None, settings: Mapping[str, Any]) -> Engine:
    if engine and settings:
        raise InputError(f"Give an engine or its settings ({', '.join(settings)}), not both.")
    return engine or Engine(**settings)


def each(measurements: Iterable[Measurement], caller: str) -> Iterator[Measurement]:
    if isinstance(measurements, str) or not isinstance(measurements, Iterable):
        raise InputError(f"{caller} takes a list of records, results or paths, not one {type(measurements).__name__}.")
    return iter(measurements)


def identified(measurement: Measurement, engine: Engine, drawing: Drawing | None = None) -> Result:
    """A result as it is; a record identified."""
    if isinstance(measurement, str | os.PathLike):
        if is_stored(Path(measurement)):
            return Result.load(measurement)
        measurement = read(measurement, registry=engine.registry)
    if drawing and isinstance(measurement, Record):
        measurement = drawing.put_on(measurement)
    return measurement if isinstance(measurement, Result) else engine.identify(measurement)
