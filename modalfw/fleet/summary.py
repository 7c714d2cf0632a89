"""`summary.csv`: a row for each mode of each record, in the order of the inputs."""

import csv
import io
from array import array
from pathlib import Path
from typing import IO, Any

from modalfw.base.atomic_files import atomic_write
from modalfw.data.result_json import RANGES
from modalfw.fleet.brief import FIGURES, Brief
from modalfw.report.export import as_text
from modalfw.report.replacing import Protected, free_path

_OF_RECORD = ("record", "result", "status", "start_time", "temperature", "modes")
_OF_MODE = ("mode", "population_mode", "doubts", *FIGURES, "varies_with", *RANGES, "least_mac")
_NO_RANGES: list[Any] = [None] * len(RANGES)
COLUMNS = (*_OF_RECORD, *_OF_MODE, "unusual", "population_score", "message")
_HEADER = ",".join(COLUMNS).encode() + b"\n"
_FIRST_HEADER = ",".join([*_OF_RECORD, "mode", *FIGURES, "message"]).encode() + b"\n"  # of the first release


class Summary:
    """Records may come in any order. Their rows wait in the file `spool`, so that memory does not grow with them."""

    def __init__(self, spool: IO[bytes], records: int) -> None:
        self._spool = spool
        self._starts, self._lengths = array("q", [0]) * records, array("q", [0]) * records

    def add(self, index: int, record: Path, result: str | None, brief: Brief | None, error: str | None) -> None:
        about: list[Any] = [str(record), result, "failed" if error else "ok"]
        about += [brief.start_time, brief.temperature, len(brief.modes)] if brief else [None] * 3
        modes = [
            [
                number,
                mode.population_mode,
                "; ".join(mode.doubts),
                *mode.figures,
                mode.varies_with,
                *(mode.ranges or _NO_RANGES),
                mode.least_mac,
            ]
            for number, mode in enumerate(brief.modes if brief else (), 1)
        ]
        standing = [brief.population.unusual, brief.population.score] if brief and brief.population else [None] * 2
        message = error or " ".join(brief.warnings if brief else ())
        rows = [[*about, *mode, *standing, message] for mode in modes or [[None] * len(_OF_MODE)]]
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        self._starts[index] = self._spool.tell()
        self._lengths[index] = self._spool.write(text.getvalue().encode(errors="backslashreplace"))

    def save(self, out: Path, protected: Protected) -> Path:
        """Replaces an earlier summary, but no other file."""
        path = free_path(out / "summary.csv", is_summary, protected)
        with atomic_write(path) as file:
            file.write(_HEADER)
            for start, length in zip(self._starts, self._lengths, strict=True):
                self._spool.seek(start)
                file.write(self._spool.read(length))
        return path


def is_summary(path: Path) -> bool:
    if not (path.name.startswith("summary") and path.suffix == ".csv" and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.readline(len(_HEADER)) in (_HEADER, _FIRST_HEADER)
