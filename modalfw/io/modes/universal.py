"""Modes in Universal Files: datasets 55 and 2414, real or complex, with 1, 3 or 6 values a node.

pyuff reads neither complex rotations nor double precision, and takes seconds for each mode of a large model, so the
numbers of these two datasets are parsed here. A complex eigenvalue s gives f = |s| / 2 pi and the damping -Re s / |s|.
"""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.io.drawings.universal import NODE_SETS, UniversalFile, from_sets, nodes_of, numbers_in, units_per_metre
from modalfw.io.file_errors import parsed_as
from modalfw.io.modes.mode_set import MOST_DRAWN, ModeSet, Nodes, Sensors
from modalfw.tables.choice import listed

_HEAD_LINES = {55: 8, 2414: 13}
_NORMAL, _COMPLEX = 2, (3, 7)  # kinds of analysis
_MOTIONS = (0, 1, 8, 11, 12, 93, 94, 95, 96)  # kinds of result: displacement, its rates, or unknown
_COMPLEX_DATA = (5, 6)
_TENSORS = (4, 5, 6)
# What `report.export` writes in the second line.
_BY_CHANNEL, _INFERRED = b"No geometry: node N is channel N", b"Nodes without a sensor are inferred"


class _Shape(NamedTuple):
    number: int
    pole: complex  # of a complex mode, in rad/s
    frequency_hz: float
    damping_ratio: float
    nodes: np.ndarray  # [N]
    values: np.ndarray  # [N,3] or [N,1]
    elsewhere: float  # at the nodes that it does not list: 0 in dataset 55, unknown in 2414
    remark: bytes


def from_file(path: Path) -> ModeSet | None:
    """None for a file of time histories."""
    file = UniversalFile(path)
    shapes: list[_Shape] = []
    for index, kind in enumerate(file.types):
        if kind in _HEAD_LINES:
            try:
                shapes += filter(None, [_shape(kind, file.text(index))])
            except (ValueError, IndexError) as error:
                raise InputError(f"Its dataset {index + 1}, of type {kind}, is damaged ({error!s:.80}).") from error
    poles = {shape.pole for shape in shapes}
    shapes = [shape for shape in shapes if not (shape.pole.imag < 0 and shape.pole.conjugate() in poles)]
    if not shapes and 58 in file.types:
        return None
    if not shapes:
        kinds = listed([str(kind) for kind in dict.fromkeys(file.types)])
        raise InputError(f"It holds no modes: none of its datasets ({kinds}) is a mode's displacement at nodes.")

    numbers, fields = _stacked(shapes)
    figures = np.array([(shape.frequency_hz, shape.damping_ratio or np.nan) for shape in shapes])
    found = ModeSet(path.stem, np.array([shape.number or row for row, shape in enumerate(shapes, 1)]), *figures.T)
    if shapes[0].remark.startswith(_BY_CHANNEL):
        return replace(found, sensors=Sensors([f"ch{number}" for number in numbers], fields[..., 0]))
    notes = []
    if shapes[0].remark.startswith(_INFERRED):
        notes.append(f"{path.name} does not say which of its nodes were measured; its result, the JSON file, does.")
    nodes = Nodes(numbers.astype(str), None)
    if any(kind in NODE_SETS for kind in file.types):
        nodes = _placed(file, numbers, notes)
    return replace(found, nodes=nodes, fields=fields, notes=notes)


def _shape(kind: int, text: bytes) -> _Shape | None:
    """None unless the dataset is a mode's motion at nodes."""
    *head, body = re.split(rb"\r*\n|\r", text, maxsplit=_HEAD_LINES[kind])
    if kind == 2414 and int(head[2]) != 1:
        return None
    _, analysis, form, quantity, number_type, count = map(int, head[5 if kind == 55 else 8].split()[:6])
    if analysis not in (_NORMAL, *_COMPLEX) or quantity not in _MOTIONS or form in _TENSORS or count not in (1, 3, 6):
        return None
    if kind == 55:
        number, reals = int(head[6].split()[3]), np.r_[numbers_in(head[7]), 0, 0]
        frequency, damping, pole = reals[0], reals[2], complex(*reals[:2])
    else:
        number, reals = int(head[9].split()[5]), np.r_[numbers_in(head[11] + b" " + head[12]), 0, 0]
        frequency, damping, pole = reals[1] or max(reals[2], 0) ** 0.5 / (2 * np.pi), reals[4], complex(*reals[6:8])
    if analysis == _NORMAL:
        pole = 0j
    elif pole:
        frequency, damping = abs(pole) / (2 * np.pi), -pole.real / abs(pole)
    parts = 2 if number_type in _COMPLEX_DATA else 1
    table = numbers_in(body)
    width = 1 + parts * count
    if len(table) % width or (table[::width] % 1).any() or not np.isfinite(frequency):
        raise ValueError(f"it does not have a frequency, and {width - 1} numbers for each node")
    table = table.reshape(-1, width)
    values = np.array(table[:, 1 : 1 + parts * min(count, 3)]).view(complex if parts == 2 else float)
    elsewhere = 0.0 if kind == 55 else np.nan
    return _Shape(number, pole, frequency, damping, table[:, 0].astype(int), values, elsewhere, head[1])


def _stacked(shapes: list[_Shape]) -> tuple[np.ndarray, np.ndarray]:
    """The rising numbers [N] of the nodes that any mode lists, and the fields [M,N,C] there."""
    if len({shape.values.shape[1] for shape in shapes}) > 1:
        raise InputError("Some of its modes have one value a node, and others a vector.")
    first = shapes[0].nodes
    alike = [np.array_equal(shape.nodes, first) for shape in shapes]
    numbers = np.unique(np.concatenate([first, *(s.nodes for s, same in zip(shapes, alike, strict=True) if not same)]))
    if not len(numbers):
        raise InputError("Its modes have no values at nodes.")
    kind = np.result_type(*{shape.values.dtype for shape in shapes})
    fields, usual = np.empty((len(shapes), len(numbers), shapes[0].values.shape[1]), kind), numbers.searchsorted(first)
    for field, shape, same in zip(fields, shapes, alike, strict=True):
        field[:] = shape.elsewhere
        field[usual if same else numbers.searchsorted(shape.nodes)] = shape.values
    return numbers, fields


def _placed(file: UniversalFile, numbers: np.ndarray, notes: list[str]) -> Nodes:
    """The nodes that have values, with their positions."""
    with parsed_as("a Universal File"), np.errstate(all="ignore"):
        drawn, points, axes = nodes_of(file)
        per_metre = units_per_metre(file)
    for number in np.setdiff1d(numbers, drawn)[:1]:
        raise InputError(f"Its modes have a value at node {number}, which it does not define.")
    order = drawn.argsort()
    rows = order[drawn.searchsorted(numbers, sorter=order)]
    if not np.isfinite(points[rows]).all():
        raise InputError("Some of its nodes' positions are no numbers.")
    if not np.allclose(axes[rows], np.eye(3)):
        notes.append("Some nodes have axes of their own; shapes were taken as global, as UFF defines them.")
    nodes = Nodes(numbers.astype(str), points[rows] / (per_metre or 1), bool(per_metre))
    if len(drawn) <= MOST_DRAWN:
        with suppress(InputError):  # lines only adorn the page
            ends = drawn[from_sets(file).structure.edges]
            nodes = nodes._replace(edges=numbers.searchsorted(ends[np.isin(ends, numbers).all(1)]))
    return nodes
