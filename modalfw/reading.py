"""From a file to a record, through the reader plugin of its suffix."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.archives import load_arrays
from modalfw.errors import InputError, PluginError
from modalfw.geometry import Geometry
from modalfw.record import Record, checked_rate, default_names
from modalfw.registry import Registry, blamed, installed_plugins
from modalfw.stages import Setup

GEOMETRY_FIELDS = tuple(field.name for field in fields(Geometry))
_RATE_TOLERANCE = 1e-3  # a nominal rate against the one that a logger's clock shows

GeometrySource = str | os.PathLike[str] | Mapping[str, Any] | Geometry


def read(
    path: str | os.PathLike[str],
    *,
    fs: float | None = None,
    geometry: GeometrySource | None = None,
    options: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
) -> Record:
    """Read a record, named after the file.

    `fs` in Hz is for a file that states no rate; one that contradicts the file is an error. `geometry` replaces any
    that the file holds. `options` go to the reader plugin.
    """
    path, registry = Path(path), registry or installed_plugins()
    drawing = None if geometry is None else read_geometry(geometry)
    with _about(path):
        _check_file(path)
        suffix = path.suffix.lower()
        if suffix not in registry.offers["reader"]:
            known = ", ".join(sorted(registry.offers["reader"]))
            raise InputError(
                " ".join([f"There is no reader for {suffix!r} files, only for {known}.", *registry.problems])
            )
        reader = registry.create("reader", suffix, Setup(options=options or {}))
        with blamed("reader", suffix):
            arguments = dict(reader.read(path))
            if fs is not None:
                arguments["fs"] = _agreed_rate(checked_rate(fs), arguments.get("fs"))
            if drawing is not None:
                arguments |= dict.fromkeys(GEOMETRY_FIELDS) | _matched(drawing, arguments.get("channel_names"))
            return Record(**{**arguments, "name": path.stem})


def read_geometry(source: GeometrySource) -> dict[str, Any]:
    """The geometry arguments of `Record`, and the `channel_names` of its sensors if it has them."""
    allowed = (*GEOMETRY_FIELDS, "channel_names")
    if isinstance(source, Geometry):
        return dict(vars(source))
    if isinstance(source, Mapping):
        for key in source.keys() - allowed:
            raise InputError(f"A geometry has no field {key!r}; its fields are {', '.join(allowed)}.")
        if "nodes" not in source:
            raise InputError("The geometry lacks nodes.")
        return dict(source)
    path = Path(source)
    with _about(path):
        _check_file(path)
        if path.suffix.lower() != ".npz":
            raise InputError(f"A geometry file is an .npz with the arrays {', '.join(GEOMETRY_FIELDS)}.")
        return read_geometry(load_arrays(path, allowed)[0])


def _matched(drawing: dict[str, Any], channel_names: Any) -> dict[str, Any]:
    """Sensors go by name when both the geometry and the record name them, and otherwise by position."""
    sensors = drawing.pop("channel_names", None)
    if sensors is None or channel_names is None:
        return drawing
    names = np.ravel(sensors).astype(str).tolist()
    if names == default_names(len(names)) and not set(names) & set(channel_names):
        return drawing
    for key in ("sensor_nodes", "sensor_directions"):
        if key in drawing and not isinstance(drawing[key], Mapping):
            if len(values := np.atleast_1d(drawing[key])) != len(names):
                raise InputError(f"The geometry has {len(values)} {key} for {len(names)} channel_names.")
            drawing[key] = dict(zip(names, values, strict=True))
    return drawing


def _agreed_rate(given: float, stated: Any) -> float:
    if stated is not None and not math.isclose(given, checked_rate(stated), rel_tol=_RATE_TOLERANCE):
        raise InputError(f"--fs says {given:g} Hz, but the file says {checked_rate(stated):g} Hz; leave out --fs.")
    return given


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("It is not a plain file." if path.exists() else "There is no such file.")
    with path.open("rb") as file:
        if not file.read(1):
            raise InputError("The file is empty.")


@contextmanager
def _about(path: Path) -> Iterator[None]:
    """Start each error's message with the file."""
    try:
        yield
    except (InputError, PluginError) as error:
        raise type(error)(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
