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
from modalfw.data.record import Record, later_time
from modalfw.data.signals import MIN_SAMPLES
from modalfw.io.file_errors import about
from modalfw.io.read import read
from modalfw.registry import Registry, blamed, installed_plugins
from modalfw.stages import Setup, Splitter

_PROBE_ROWS, _PROBES = (1 << 15, 1 << 9), 3  # the shorter is for a logger that records in bursts

ReadFile = Callable[[Path], Record]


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
    if path.is_file() and path.stat().st_size and path.suffix.lower() in registry.offers["reader"]:
        reader = registry.create("reader", path.suffix.lower(), Setup())
    windows = (
        _split(path, seconds, reader, read_file) if isinstance(reader, Splitter) else _cropped(read_file(path), seconds)
    )
    for window in windows:
        nothing = False
        yield window
    if nothing:
        raise InputError(f"{path}: It is shorter than half a window of {seconds:g} s.")


def _cropped(whole: Record, seconds: float) -> Iterator[Record]:
    windowing, warnings = Windowing(seconds, whole.fs), list(whole.warnings)
    if whole.temperature is not None and len(whole.acceleration) > windowing.length:
        warnings.append("Every window has the whole file's mean temperature; in CSV, npz or Parquet each has its own.")
    for first in range(0, len(whole.acceleration), windowing.length):
        samples = whole.acceleration[first : first + windowing.length]
        if len(samples) >= windowing.least:
            labels = windowing.labels(whole.name, whole.start_time, first)
            yield whole.replace(acceleration=samples, warnings=warnings, **labels)


def _split(path: Path, seconds: float, reader: Splitter, read_file: ReadFile) -> Iterator[Record | InputError]:
    probe = _probe(path, reader, read_file)
    windowing, start_time, first = Windowing(seconds, probe.fs), probe.start_time, 0
    for piece in _pieces(path, reader, read_file, windowing.length, windowing.least):
        labels = windowing.labels(path.stem, start_time, first)
        if isinstance(piece, InputError):
            yield InputError(f"{path}: In the window {labels['name']}: {piece}")
            first += windowing.length
            continue
        if piece.start_time != start_time:  # its rows have their own stamps
            labels["start_time"] = piece.start_time
        yield piece.replace(**labels)
        first += len(piece.acceleration)


def _probe(path: Path, reader: Splitter, read_file: ReadFile) -> Record:
    """The first piece that can be read, which tells the sampling rate."""
    faults = []
    for rows in _PROBE_ROWS:
        with closing(_pieces(path, reader, read_file, rows, 1)) as pieces:
            for piece in islice(pieces, _PROBES):
                if isinstance(piece, Record):
                    return piece
                faults.append(piece)
    raise InputError(f"{path}: {faults[0] if faults else 'It has no samples.'}")


def _pieces(
    path: Path, reader: Splitter, read_file: ReadFile, length: int, least: int
) -> Generator[Record | InputError, None, None]:
    """Each piece is read as a file, so it is treated just as a whole record is. The errors do not name the file."""
    with TemporaryDirectory() as folder, about(path), blamed("reader", path.suffix.lower()):
        piece = Path(folder, path.name)
        for rows, content in reader.split(path, length):
            if rows < least:
                return
            piece.write_bytes(content)
            try:
                yield read_file(piece)
            except InputError as error:
                yield InputError(str(error).removeprefix(f"{piece}: "))
