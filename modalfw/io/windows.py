"""Cutting a long measurement into windows, each a record of its own."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modalfw.base.errors import InputError
from modalfw.data.record import Record, started_later
from modalfw.data.signals import MIN_SAMPLES
from modalfw.io.file_errors import about
from modalfw.io.read import read, reader_suffix, record_name
from modalfw.registry import Registry, blamed, installed_plugins
from modalfw.stages import Setup, Splitter
from modalfw.tables.dates import later_time

_PROBE_ROWS, _PROBES = (1 << 15, 1 << 9), 3  # the shorter is for a logger that records in bursts
_MANY_ROWS = 1.4  # chosen: rows for each sample, beyond which a table is polled or has one row a reading

ReadFile = Callable[[Path], Record]
Pieces = Generator[tuple[int, Record | InputError], None, None]  # each after its number of rows in the file


class Windowing:
    """The length of the windows, their names and their times."""

    def __init__(self, seconds: float, fs: float) -> None:
        self.fs, self.length = fs, round(checked_window(seconds) * fs)
        if self.length < MIN_SAMPLES:
            raise InputError(
                f"A window of {seconds:g} s has {self.length} samples; "
                f"it needs at least {MIN_SAMPLES} ({MIN_SAMPLES / fs:g} s at {fs:g} Hz)."
            )
        self.least = max(MIN_SAMPLES, (self.length + 1) // 2)  # what is left at the end must be, to make a window

    def labels(self, name: str, start_time: str | None, first: int) -> dict[str, Any]:
        """The name and start time of the window that begins at this sample."""
        seconds = first / self.fs
        return {"name": f"{name}@{round(seconds, 1):.12g}s", "start_time": later_time(start_time, seconds)}


def checked_window(seconds: float) -> float:
    if not isinstance(seconds, Real) or not 0 < seconds < 1e9:
        raise InputError(f"The window must be a positive number of seconds, not {seconds!r}.")
    return seconds


def read_windows(path: str | os.PathLike[str], seconds: float, **reading: Any) -> Iterator[Record]:
    """A file's windows in order. `reading` is as for `read`.

    Only one window is in memory at a time, if the format's reader can split its files.
    """
    for window in cut_file(Path(path), seconds, partial(read, **reading), reading.get("registry")):
        if isinstance(window, InputError):
            raise window
        yield window


def cut_file(
    path: Path, seconds: float, read_file: ReadFile, registry: Registry | None = None
) -> Iterator[Record | InputError]:
    """As `read_windows`, but a window that cannot be read gives its error, and the rest follow."""
    registry, reader, nothing = registry or installed_plugins(), None, True
    suffix = reader_suffix(path, registry)
    if suffix and path.is_file() and path.stat().st_size:
        reader = registry.create("reader", suffix, Setup())
    if isinstance(reader, Splitter) and (path.suffix.lower() == suffix or getattr(reader, "unpacks", False)):
        name = record_name(path, registry)
        windows = _split(path, name, seconds, partial(_pieces, path, f"{name}{suffix}", reader, read_file))
    else:
        windows = _cropped(read_file(path), seconds)
    for window in windows:
        nothing = False
        yield window
    if nothing:
        raise InputError(f"{path}: It is shorter than half a window of {seconds:g} s.")


def _cropped(whole: Record, seconds: float) -> Iterator[Record | InputError]:
    windowing, warnings = Windowing(seconds, whole.fs), list(whole.warnings)
    if whole.temperature is not None and len(whole.acceleration) > windowing.length:
        warnings.append("Every window has the whole file's mean temperature; in CSV, npz or Parquet each has its own.")
    for first in range(0, len(whole.acceleration), windowing.length):
        samples = whole.acceleration[first : first + windowing.length]
        if len(samples) >= windowing.least:
            labels = windowing.labels(whole.name, whole.start_time, first) | started_later(whole, first / whole.fs)
            yield whole.replace(acceleration=samples, warnings=warnings, **labels)


def _split(
    path: Path, name: str, seconds: float, pieces: Callable[[int, int], Pieces]
) -> Iterator[Record | InputError]:
    rows, probe = _probe(path, pieces)
    windowing, first = Windowing(seconds, probe.fs), 0
    each = rows / len(probe.acceleration) if rows > _MANY_ROWS * len(probe.acceleration) else 1
    for _, piece in pieces(round(each * windowing.length), round(each * windowing.least)):
        labels = windowing.labels(name, probe.start_time, first) | started_later(probe, first / probe.fs)
        if isinstance(piece, InputError):
            yield InputError(f"{path}: In the window {labels['name']}: {piece}")
            first += windowing.length
            continue
        if started_later(piece, 0) != started_later(probe, 0):  # its rows have their own stamps
            labels |= started_later(piece, 0)
        yield piece.replace(**labels)
        first += len(piece.acceleration)


def _probe(path: Path, pieces: Callable[[int, int], Pieces]) -> tuple[int, Record]:
    """The first piece that can be read, which tells the sampling rate."""
    faults = []
    for length in _PROBE_ROWS:
        with closing(pieces(length, 1)) as found:
            for rows, piece in islice(found, _PROBES):
                if isinstance(piece, Record):
                    return rows, piece
                faults.append(piece)
    raise InputError(f"{path}: {faults[0] if faults else 'It has no samples.'}")


def _pieces(path: Path, name: str, reader: Splitter, read_file: ReadFile, length: int, least: int) -> Pieces:
    """Each piece is read as a file, so it is treated just as a whole record is. The errors do not name the file."""
    with TemporaryDirectory() as folder, about(path), blamed("reader", Path(name).suffix):
        piece = Path(folder, name)
        for rows, content in reader.split(path, length):
            if rows < least:
                return
            piece.write_bytes(content)
            try:
                yield rows, read_file(piece)
            except InputError as error:
                yield rows, InputError(str(error).removeprefix(f"{piece}: "))
