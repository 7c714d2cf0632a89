"""How a run gets its records from files, and knows the files again."""

from collections.abc import Iterator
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
from modalfw.studies.tracking.run import analysis_settings

Item = Record | Result | InputError  # one record of a file, or why it cannot be read


@dataclass(frozen=True)
class FileSource:
    engine: Engine
    reading: Reading
    window: float | None = None
    temperature: str | None = None  # its column
    threads: int | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """Those that must be the same for a whole run."""
        return analysis_settings(self.engine.produced_by) | {"window": self.window}

    def marks(self, file: Path) -> dict[str, Any]:
        """What a file gives changes only if its `sha256` or `settings_digest` does."""
        size, suffix = file.stat().st_size if file.is_file() else 0, reader_suffix(file)
        more = {"window": self.window, "temperature": self.temperature}
        settings = "stored" if is_stored(file) else settings_digest(self.engine, self.reading, [suffix], **more)
        return {"sha256": content_digest(file, size), "bytes": size, "reader": suffix, "settings_digest": settings}

    def items(self, file: Path) -> Iterator[Item]:
        if is_stored(file) and self.window:
            raise InputError("A stored result holds no signals, so --window cannot cut it.")
        if self.window:
            yield from cut_file(file, self.window, self._read)
        else:
            yield Result.load(file) if is_stored(file) else self._read(file)

    def identify(self, record: Record) -> Result:
        with limited_threads(self.threads or threads_for(record.acceleration.size)):
            return self.engine.identify(record)

    def _read(self, file: Path) -> Record:
        """The temperature's column is read as if it were the only channel, and is left out of the record's."""
        if not self.temperature:
            return self.reading.read(file)
        bare = self.reading.arguments | {"geometry": None}
        readings = replace(self.reading, arguments=bare | {"channels": [self.temperature], "ground": None}).read(file)
        record = replace(self.reading, arguments=bare).read(file)
        units = readings.units or [""] * len(readings.channel_names)
        degrees = np.array(list(map(in_celsius, readings.acceleration.T, units)))
        with about(file):
            record = record.pick([name for name in record.channel_names if name not in readings.channel_names])
            record, drawing = record.replace(temperature=degrees), self.reading.arguments["geometry"]
            return drawing.put_on(record) if drawing else record
