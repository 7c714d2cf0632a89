"""From a file, or from data in memory, to a record."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError
from modalfw.data.geometry import GEOMETRY_FIELDS
from modalfw.data.record import Record, agreed_rate
from modalfw.io.drawings import SUFFIXES, Drawing, GeometrySource
from modalfw.io.drawings import read_geometry as read_geometry
from modalfw.io.file_errors import about, check_file
from modalfw.io.screening import screened
from modalfw.registry import Registry, blamed, installed_plugins
from modalfw.stages import Setup
from modalfw.tables.choice import Wanted, wanted_channels
from modalfw.tables.objects import object_arguments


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

    `fs` in Hz is for data that state no rate; one that contradicts them is an error. `geometry` replaces any that the
    file holds. `channels` picks some, as `Record.pick` does, also among those that would be left out as no vibration.
    `ground` names, among those, the channels that measure the supports' motion.
    `options` go to the reader plugin of the file's suffix.
    """
    drawing, wanted = None if geometry is None else read_geometry(geometry), wanted_channels(channels)
    if not isinstance(source, str | os.PathLike):
        return _finished(_record(object_arguments(source, wanted), fs, drawing), wanted, drawing, ground)
    path, registry = Path(source), registry or installed_plugins()
    suffix, options = path.suffix.lower(), options or {}
    with about(path):
        check_file(path)
        _check_suffix(suffix, registry)
        reader = registry.create("reader", suffix, Setup(options=options))
        if picks := wanted and getattr(reader, "picks_channels", False):
            reader = registry.create("reader", suffix, Setup(options={**options, "channels": wanted}))
        with blamed("reader", suffix):
            record = _record({**reader.read(path), "name": path.stem}, fs, drawing)
        return _finished(record.pick(wanted) if wanted and not picks else record, wanted, drawing, ground)


@dataclass(frozen=True)
class Reading:
    """All that decides how a file is read. Workers are sent it, and `identify` redoes a record when it changes."""

    arguments: dict[str, Any]  # of `modalfw.read`
    options: dict[str, dict[str, Any]]  # by suffix

    def read(self, file: Path, registry: Registry | None = None) -> Record:
        return read(file, **self.arguments, options=self.options.get(file.suffix.lower()), registry=registry)


def read_again(path: Path, source: Mapping[str, Any], options: Mapping[str, Any] | None = None) -> Record:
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


def _check_suffix(suffix: str, registry: Registry) -> None:
    if suffix not in registry.offers["reader"]:
        cause = f"There is no reader for {suffix!r} files, only for {', '.join(sorted(registry.offers['reader']))}."
        if suffix in SUFFIXES:
            cause = f"A {suffix} file holds no vibration record that can be read; give a geometry with --geometry."
        raise InputError(" ".join([cause, *registry.problems]))


def _record(arguments: dict[str, Any], fs: float | None, drawing: Drawing | None) -> Record:
    kept = {key: value for key, value in arguments.items() if not (drawing and key in GEOMETRY_FIELDS)}
    return Record(**kept | {"fs": agreed_rate(fs, arguments.get("fs"))})


def _finished(record: Record, wanted: Wanted, drawing: Drawing | None, ground: Any) -> Record:
    record = record if wanted else screened(record)
    record = drawing.put_on(record) if drawing else record
    return record if ground is None else record.replace(ground_channels=ground)
