"""How a run gets its records from files, and knows the files again."""

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.threads import limited_threads, threads_for
from modalfw.base.units import in_celsius
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.io.file_errors import about
from modalfw.io.read import Reading, reader_suffix
from modalfw.io.windows import cut_file
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.input_marks import content_digest, settings_digest
from modalfw.studies.measurements import is_stored
from modalfw.studies.tracking.intake.frequency_table import FrequencyTable, read_table
from modalfw.studies.tracking.judging.limits import mean_of
from modalfw.studies.tracking.settings import analysis_settings
from modalfw.tables.labels import loosely

Readings = dict[str, float]  # of the covariates
Item = Record | Result | InputError  # one record of a file, or why it cannot be read


@dataclass(frozen=True)
class FileSource:
    engine: Engine
    reading: Reading
    window: float | None = None
    temperature: str | None = None  # its column
    threads: int | None = None
    covariates: tuple[str, ...] = ()  # their columns

    @property
    def settings(self) -> dict[str, Any]:
        """Those that must be the same for a whole run."""
        return analysis_settings(self.engine.produced_by) | {"window": self.window}

    def marks(self, file: Path) -> dict[str, Any]:
        """What a file gives changes only if its `sha256` or `settings_digest` does."""
        size, suffix = file.stat().st_size if file.is_file() else 0, reader_suffix(file)
        more: dict[str, Any] = {"window": self.window, "temperature": self.temperature}
        more |= {"covariates": sorted(self.covariates)} if self.covariates else {}
        settings = "stored" if is_stored(file) else settings_digest(self.engine, self.reading, [suffix], **more)
        return {"sha256": content_digest(file, size), "bytes": size, "reader": suffix, "settings_digest": settings}

    def table(self, source: Any) -> FrequencyTable | None:
        """None unless the file or data frame is a table of frequencies. A rate or channels make it a record."""
        if self.reading.arguments.get("fs") or self.reading.arguments.get("channels"):
            return None
        is_file = isinstance(source, Path)
        with about(source) if is_file else nullcontext():
            options = self.reading.options.get(source.suffix.lower(), {}) if is_file else {}
            return read_table(source, self.covariates, self.temperature, options.get("day_first"))

    def items(self, file: Path) -> Iterator[Item]:
        """A record still has the covariates as its last channels; see `parted`."""
        if is_stored(file) and self.window:
            raise InputError("A stored result holds no signals, so --window cannot cut it.")
        if self.window:
            yield from cut_file(file, self.window, self._read)
        else:
            yield self.read(file)

    def read(self, file: Path) -> Record | Result:
        return Result.load(file) if is_stored(file) else self._read(file)

    def parted(self, item: Record | Result) -> tuple[Record | Result, Readings]:
        """An item without its covariates, and their means."""
        item, readings = without_covariates(item, self.covariates)
        drawing = self.reading.arguments.get("geometry")
        return drawing.put_on(item) if drawing and isinstance(item, Record) and self._has_columns else item, readings

    def identify(self, record: Record) -> Result:
        with limited_threads(self.threads or threads_for(record.acceleration.size)):
            return self.engine.identify(record)

    @property
    def _has_columns(self) -> bool:
        return bool(self.temperature or self.covariates)

    def _read(self, file: Path) -> Record:
        """Each named column is read as if it were the only channel, and is left out of the record's."""
        if not self._has_columns:
            return self.reading.read(file, self.engine.registry)
        bare, registry = self.reading.arguments | {"geometry": None}, self.engine.registry
        record = replace(self.reading, arguments=bare).read(file, registry)
        names = list(filter(None, [self.temperature, *self.covariates]))
        record = record.replace(warnings=[one for one in record.warnings if not _sets_aside_only(one, names)])
        for name in names:
            if name != self.temperature and record.geometry and name in record.channel_names:
                continue
            column = replace(self.reading, arguments=bare | {"channels": [name], "ground": None}).read(file, registry)
            with about(file):
                record = record.pick([own for own in record.channel_names if own not in column.channel_names])
            units = column.units or [""] * len(column.channel_names)
            if name == self.temperature:
                record = record.replace(temperature=np.array(list(map(in_celsius, column.acceleration.T, units))))
            if name in self.covariates:
                record = _with_channel(record, name, mean_of(column.acceleration.T, np.nan))
        return record


def without_covariates(item: Record | Result, names: Sequence[str]) -> tuple[Record | Result, Readings]:
    """A record has each as a channel, and a result under its name in the `source`."""
    if isinstance(item, Result):
        own = (
            {loosely(key): value for key, value in item.source.items() if isinstance(value, int | float)}
            if names
            else {}
        )
        return item, {loosely(name): own[loosely(name)] for name in names if loosely(name) in own}
    columns = {loosely(name): index for index, name in enumerate(item.channel_names)}
    found = {key: columns[key] for key in map(loosely, names) if key in columns}
    if not found:
        return item, {}
    readings = {key: float(mean_of(item.acceleration[:, index].astype(float), np.nan)) for key, index in found.items()}
    return item.pick([name for index, name in enumerate(item.channel_names) if index not in found.values()]), readings


def _sets_aside_only(warning: str, names: Sequence[str]) -> bool:
    """Whether a reader's warning says no more than that these columns are no vibration."""
    listed = {loosely(name) for name in re.findall(r"'([^']*)' \(", warning)}
    return warning.startswith("Not taken for vibration") and bool(listed) and listed <= set(map(loosely, names))


def _with_channel(record: Record, name: str, values: np.ndarray) -> Record:
    if record.geometry:
        raise InputError("In a file that holds a geometry, a covariate must be one of the channels.")
    return record.replace(
        acceleration=np.column_stack([record.acceleration, np.resize(values, len(record.acceleration))]),
        channel_names=[*record.channel_names, name],
        units=record.units and [*record.units, ""],
        places=record.places and [*record.places, ""],
    )
