"""What a plan starts from: a drawing in any form, and the modes that are expected of it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.mode import Mode, aligned
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.io.drawings import SUFFIXES, Drawing, read_geometry
from modalfw.io.drawings.drawing import Sensor, as_node_numbers, in_metres, structure
from modalfw.io.file_errors import about
from modalfw.io.modes import ModeSet, read_modes
from modalfw.io.modes.mode_set import Nodes
from modalfw.io.read import read, record_name
from modalfw.report.replacing import is_own
from modalfw.studies.comparison.nodes import box_text, match_nodes
from modalfw.studies.comparison.points import field_at
from modalfw.studies.measurements import is_stored

_RIGID_HZ, _RIGID_SHARE = 0.01, 1e-3  # chosen: a model's mode is rigid motion under both; the share is of its highest


class Source(NamedTuple):
    name: str
    drawing: Drawing
    modes: ModeSet | None = None


class Expected(NamedTuple):
    """In rising frequency. A figure that is not known is NaN."""

    frequency_hz: np.ndarray  # [M]
    damping_ratio: np.ndarray  # [M]
    population_mode: np.ndarray  # [M] 0 for none
    shapes: np.ndarray | None  # [M, N, 3] real, on the drawing's nodes; NaN where a model says nothing

    def pick(self, rows: np.ndarray) -> "Expected":
        hz, ratios, numbers, shapes = self
        return Expected(hz[rows], ratios[rows], numbers[rows], None if shapes is None else shapes[rows])


def source_of(given: Any) -> Source:
    """From a geometry, a record, a result, a model's modes with their nodes, or the file of any of them."""
    if isinstance(given, Record):
        return Source(given.name, _drawing_of(given, given.channel_names, given.ground_channels))
    if isinstance(given, Result):
        drawing = _drawing_of(given, given.source["channel_names"], given.source.get("ground_channels", ()))
        return Source(given.source["name"], drawing, ModeSet.of(given) if given.modes else None)
    if not isinstance(given, str | os.PathLike):
        return Source("structure", read_geometry(given))
    path = Path(given)
    kind = SUFFIXES.get(path.suffix.lower())
    if kind == "universal":
        return _from_universal(path)
    if kind and not is_own(path, "result"):
        return Source(path.stem, read_geometry(path))
    found = Result.load(path) if kind else read_modes(path) or _record(path)
    with about(path):
        if not isinstance(found, ModeSet):
            return source_of(found)
        if not found.nodes or found.nodes.positions is None:
            raise InputError("It does not say where its nodes are; give a geometry, and this file with --expected.")
    names = [] if found.nodes.names is None else found.nodes.names.tolist()
    drawn = structure(found.nodes.positions, found.nodes.edges, node_numbers=as_node_numbers(names))
    drawn, notes = (drawn, []) if found.nodes.in_metres else in_metres(drawn)
    return Source(record_name(path), Drawing(drawn, (), names, notes=notes), found)


def _record(path: Path) -> Record:
    try:
        return read(path)
    except InputError as refusal:
        raise InputError(f"{path} is no geometry, nor a record that reads by itself and has one. {refusal}") from None


def _from_universal(path: Path) -> Source:
    """It may hold modes, or channels that say where their sensors were, beside its drawing."""
    drawing, modes = read_geometry(path), None
    with suppress(InputError):
        if not (modes := read_modes(path)):
            record = read(path, geometry=drawing)
            drawing = replace(drawing, sensors=source_of(record).drawing.sensors)
    return Source(path.stem, drawing, modes)


def _drawing_of(holder: Record | Result, channels: Sequence[str], ground: Sequence[int]) -> Drawing:
    if not (geometry := holder.geometry):
        raise InputError("It holds no geometry, and sensors are placed on one.")
    sensors = list(map(Sensor, channels, geometry.sensor_nodes.tolist(), geometry.sensor_directions.tolist()))
    names = list(map(str, geometry.node_numbers))
    return Drawing(geometry.pick([]), sensors, names, ground=[channels[index] for index in ground])


def expected_of(given: Any, drawing: Drawing, axis: int, notes: list[str]) -> Expected:
    """`axis` is that of shapes which state none."""
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if not (given := Result.load(path) if is_stored(path) else read_modes(path)):
            raise InputError(f"{path}: It holds no modes. Identify a record first, and give its result.")
    if isinstance(given, Result | ModeSet):
        modes = given if isinstance(given, ModeSet) else ModeSet.of(given)
        numbers = np.zeros(len(modes.frequency_hz), int)
        found = Expected(modes.frequency_hz, modes.damping_ratio, numbers, _on_drawing(modes, drawing, axis, notes))
    elif isinstance(given, Sequence) and all(isinstance(mode, Mode) for mode in given):
        if any(np.shape(mode.shape) != drawing.structure.nodes.shape for mode in given):
            raise InputError(f"Each expected mode needs a shape on the {len(drawing.structure.nodes)} nodes.")
        columns = [(mode.frequency_hz, mode.damping_ratio, mode.population_mode or 0) for mode in given]
        hz, ratios, numbers = np.reshape(columns, (-1, 3)).T
        found = Expected(hz, ratios, numbers.astype(int), np.array([mode.shape for mode in given]))
    else:
        raise InputError(f"The expected modes are a file, a result or a list of modes, not a {type(given).__name__}.")
    rows = found.frequency_hz.argsort(kind="stable")
    rows = rows[~(found.frequency_hz[rows] <= min(_RIGID_SHARE * np.nanmax(found.frequency_hz, initial=0), _RIGID_HZ))]
    if not len(rows):
        raise InputError("There is no mode to expect: none was given, or all are rigid motions.")
    found = found.pick(rows)
    if found.shapes is not None and np.iscomplexobj(found.shapes):
        return found._replace(shapes=aligned(found.shapes.reshape(len(rows), -1)).real.reshape(found.shapes.shape))
    return found


def _on_drawing(modes: ModeSet, drawing: Drawing, axis: int, notes: list[str]) -> np.ndarray | None:
    notes += modes.notes
    if modes.fields is None or modes.nodes is None:
        notes.append(f"{modes.name} has no shapes on nodes, so only its frequencies and damping were used.")
        return None
    own = Nodes.of(drawing.structure, drawing.node_names)
    match = match_nodes(own, modes.nodes, True, None, None, notes)
    if (found := np.count_nonzero(match.near >= 0)) < min(2, len(match.near)):
        raise InputError(f"{modes.name} has no nodes where the drawing has, from {box_text(own)}, nor of its numbers.")
    if found < len(match.near):
        notes.append(f"{modes.name} has only {found} of the {len(match.near)} nodes; the others' motion was inferred.")
    shapes = field_at(modes.fields, match, np.arange(len(match.near)))
    if shapes.shape[2] == 1:
        notes.append(f"{modes.name} does not say along which axis its shapes move; took {'xyz'[axis]}.")
        shapes = shapes * np.eye(3)[axis]
    return shapes
