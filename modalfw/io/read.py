"""From a file, or from data in memory, to a record."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError
from modalfw.data.geometry import GEOMETRY_FIELDS
from modalfw.data.record import Record
from modalfw.io.drawings import SUFFIXES, Drawing, GeometrySource
from modalfw.io.drawings import read_geometry as read_geometry
from modalfw.io.file_errors import about, check_file
from modalfw.io.joining import Part, joined_arguments
from modalfw.io.screening import screened
from modalfw.registry import Registry, blamed, installed_plugins
from modalfw.stages import Setup
from modalfw.tables.choice import Wanted, wanted_channels
from modalfw.tables.dates import later_time, start_arguments, start_times
from modalfw.tables.objects import object_arguments
from modalfw.tables.rates import at_rate

Files = Path | Sequence[Path]  # several are one record, of one file a sensor
_PACKED = (".gz", ".bz2", ".xz", ".zip")


def read(
    source: Any,
    *,
    fs: float | None = None,
    geometry: GeometrySource | None = None,
    channels: str | Sequence[str | int] | None = None,
    ground: str | Sequence[str | int] | None = None,
    options: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
) -> Record:
    """Read a file, named after it, or take an array, a tensor, a data frame, or one or more SEP 5 series.

    A list of files, one a sensor, gives one record, aligned by their stamps.
    `fs` in Hz is for data that state no rate, and overrules one that is only inferred. `geometry` replaces any that the
    file holds. `channels` picks some, as `Record.pick` does, also among those that would be left out as no vibration.
    `ground` names, among those, the channels that measure the supports' motion.
    `options` go to the reader plugin of the file's suffix.
    """
    return _read(source, lambda suffix: options, registry, fs=fs, geometry=geometry, channels=channels, ground=ground)


def reader_suffix(path: str | os.PathLike[str], registry: Registry | None = None) -> str | None:
    """The registered suffix that a file is read by, such as `.csv` for `deck.CSV.gz`."""
    offers, path = (registry or installed_plugins()).offers["reader"], Path(path)
    if path.suffix.lower() in _PACKED and path.suffix.lower() not in offers:
        path = Path(path.stem)
    return path.suffix.lower() if path.suffix.lower() in offers else None


def record_name(path: str | os.PathLike[str], registry: Registry | None = None) -> str:
    """The file's name without its suffixes: `deck` for `deck.csv.gz`."""
    path = Path(path)
    return path.stem if reader_suffix(path, registry) in (None, path.suffix.lower()) else Path(path.stem).stem


@dataclass(frozen=True)
class Reading:
    """All that decides how a file is read. Workers are sent it, and `identify` redoes a record when it changes."""

    arguments: dict[str, Any]  # of `modalfw.read`
    options: dict[str, dict[str, Any]]  # by suffix

    def read(self, file: Files, registry: Registry | None = None) -> Record:
        return _read(file, self.options.get, registry, **self.arguments)


def read_again(path: Files, source: Mapping[str, Any], options: Mapping[str, Any] | None = None) -> Record:
    """The record that a result's `source` describes, whose channels may have been picked, or named by a workbook."""
    names, fs = list(source["channel_names"]), source["fs"]
    try:
        whole = read(path, fs=fs, options=options)
    except InputError:  # a pick may be what made the file readable
        return read(path, fs=fs, channels=names, options=options)
    if list(whole.channel_names) != names:
        with suppress(InputError):
            return read(path, fs=fs, channels=names, options=options)
    return whole.replace(channel_names=names) if len(names) == len(whole.channel_names) else whole


def _read(
    source: Any,
    options_of: Callable[[str], Mapping[str, Any] | None],
    registry: Registry | None,
    fs: float | None = None,
    geometry: GeometrySource | None = None,
    channels: Any = None,
    ground: Any = None,
) -> Record:
    drawing, wanted = None if geometry is None else read_geometry(geometry), wanted_channels(channels)
    paths = list(source) if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        arguments = _dated(object_arguments(source, wanted), options_of("") or {}, "options={'day_first': True}")
        return _placed(screened(Record(**at_rate(arguments, fs)), picked=bool(wanted)), drawing, ground)
    registry, paths = registry or installed_plugins(), list(map(Path, paths))
    if len(paths) == 1:
        with about(paths[0]):
            return _placed(_read_file(paths[0], options_of, registry, fs, wanted, drawing).record, drawing, ground)
    parts = []
    for path in paths:
        with about(path):
            parts.append(_read_file(path, options_of, registry, fs, None, drawing))
    return _placed(Record(**joined_arguments(parts, wanted)), drawing, ground)


def _read_file(
    path: Path,
    options_of: Callable[[str], Mapping[str, Any] | None],
    registry: Registry,
    fs: float | None,
    wanted: Wanted,
    drawing: Drawing | None,
) -> Part:
    check_file(path)
    suffix = _checked_suffix(path, registry)
    options = options_of(suffix) or {}
    own = {key: value for key, value in options.items() if key != "day_first"}
    reader = registry.create("reader", suffix, Setup(options=own))
    if path.suffix.lower() != suffix and not getattr(reader, "unpacks", False):
        raise InputError("Only delimited text is read from a compressed file; unpack it first.")
    if picks := wanted and getattr(reader, "picks_channels", False):
        reader = registry.create("reader", suffix, Setup(options={**own, "channels": wanted}))
    with blamed("reader", suffix):
        found = {key: value for key, value in reader.read(path).items() if not (drawing and key in GEOMETRY_FIELDS)}
        arguments = at_rate(_dated(found, options, f"--option {suffix}.day_first=true"), fs)
        record = Record(**{**arguments, "name": record_name(path, registry)})
    record = screened(record.pick(wanted) if wanted and not picks else record, picked=bool(wanted))
    return Part(path, record, getattr(found.get("fs"), "offset_s", None))


def _checked_suffix(path: Path, registry: Registry) -> str:
    if suffix := reader_suffix(path, registry):
        return suffix
    suffix = path.suffix.lower()
    cause = f"There is no reader for {suffix!r} files, only for {', '.join(sorted(registry.offers['reader']))}."
    if suffix in SUFFIXES:
        cause = f"A {suffix} file holds no vibration record that can be read; give a geometry with --geometry."
    elif suffix in _PACKED:
        cause = f"The name of a compressed file must say what it holds, as in {path.stem}.csv{suffix}."
    raise InputError(" ".join([cause, *registry.problems]))


def _dated(arguments: dict[str, Any], options: Mapping[str, Any], remedy: str) -> dict[str, Any]:
    """With the start in ISO 8601. Where day and month may be swapped, only the user says which is first."""
    day_first, text = options.get("day_first"), str(arguments.get("start_time", ""))
    if not isinstance(day_first, bool | None):
        raise InputError(f"The option day_first must be true or false, not {day_first!r}.")
    if arguments.get("start_time") is not None and not later_time(text, 1) and (readings := start_times(text)):
        arguments = arguments | start_arguments(readings)
    possible = list(map(str, arguments.get("possible_start_times", ())))
    if len(possible) != 2:
        return arguments
    if day_first is not None:
        return arguments | {"start_time": possible[not day_first]}
    note = (
        f"Its day and month cannot be told apart ({possible[0][:10]} or {possible[1][:10]}), so it has no start time; "
        f"if the day is first, give {remedy}, or else false."
    )
    return arguments | {"warnings": [*arguments.get("warnings", ()), note]}


def _placed(record: Record, drawing: Drawing | None, ground: Any) -> Record:
    record = drawing.put_on(record) if drawing else record
    return record if ground is None else record.replace(ground_channels=ground)
