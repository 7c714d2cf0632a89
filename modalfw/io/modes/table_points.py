"""Where the rows of a table of shapes are: at nodes or at sensors, by name or by position."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.size_limits import check_size
from modalfw.io.modes.columns import Columns
from modalfw.io.modes.mode_set import ModeSet, Nodes, Sensors, node_name

_DIRECTION = re.compile(r"([+-]?)(r|ur|rot)?[udt]?([xyz1-6])([+-]?)")
_ROTATION = 3  # in place of an axis


class Values(NamedTuple):
    """A column of shapes."""

    modes: np.ndarray | int  # for each row, or for all
    axis: int | None
    part: str
    values: np.ndarray


def with_shapes(found: ModeSet, columns: Columns, shapes: Sequence[Values]) -> ModeSet:
    node = max(columns.having("node"), key=lambda index: "num" in columns.headings[index].text.lower(), default=None)
    sensor, direction = columns.first("sensor"), columns.first("direction")
    places, in_metres = _positions(columns)
    if node is None and sensor is None and places is None:
        sensor, direction = direction, None  # a column of degrees of freedom, such as 12+Z
    vectors = [shape for shape in shapes if shape.axis is not None]
    shapes, key = vectors or shapes, sensor if node is None else node
    if key is not None:
        labels, points = columns.labels(key, fill_down=True)
    elif places is not None:
        labels, points = [], np.unique(places, axis=0, return_inverse=True)[1].ravel()
    else:
        raise InputError("It does not say where its rows are: add a column named node or sensor, or x, y and z.")
    count = int(points.max()) + 1
    axes, signs = (0, 1) if direction is None or vectors else _directions(columns, direction)
    directed = bool(vectors) or direction is not None
    check_size(len(found.numbers) * count * (4 if directed else 1))

    parts: dict[str, np.ndarray] = {}
    for modes, axis, part, values in shapes:
        if part not in parts:
            parts[part] = np.full((len(found.numbers), count, 4 if directed else 1), np.nan)
        at = (modes, points, axes if axis is None else axis)
        signed = values if part == "phase" else values * signs
        earlier = parts[part][at]
        parts[part][at] = signed
        clashes = (np.abs(parts[part][at] - signed) > 0) | (np.abs(earlier - signed) > 0)
        for row in np.flatnonzero(clashes & (axes != _ROTATION))[:1]:
            mode, place = found.numbers[modes if isinstance(modes, int) else modes[row]], points[row]
            where = repr(labels[place]) if labels else "one position"
            raise InputError(f"It has two values for mode {mode} at {where}; name each row's mode and direction.")
    fields = _complex(parts, columns)[..., :3]

    # Our own export counts its nodes from 0, which are no numbers of a model.
    own = (
        key is not None
        and places is not None
        and columns.headings[key].text.lower() == "node"
        and columns.having("measured")
    )
    names = np.array([node_name(label) for label in labels]) if labels and not own else None
    positions = None
    if places is not None:
        positions = np.full((count, 3), np.nan)
        known = np.isfinite(places).all(1)
        positions[points[known]] = places[known]
        if not np.isfinite(positions).all() or not np.allclose(positions[points[known]], places[known], rtol=1e-4):
            raise InputError("Each of its nodes must have one position, in x, y and z.")
    elif not directed and (node is None or names is None or not np.char.isdecimal(names).all()):
        return replace(found, sensors=Sensors(labels, fields[..., 0])).at_places()
    measured = None
    if (column := columns.first("measured")) is not None:
        words, rows = columns.labels(column)
        measured = np.zeros(fields.shape[:2], bool)
        for shape in shapes:
            measured[shape.modes, points] = ~np.isin(np.char.lower(words), ["false", "falsch", "faux", "no", "0", ""])[
                rows
            ]
    return replace(found, nodes=Nodes(names, positions, in_metres), fields=fields, measured=measured)


def _positions(columns: Columns) -> tuple[np.ndarray | None, bool]:
    """Of each row, and whether they are in metres. An axis without a column is 0."""
    given = [index for index in columns.having("position") if columns.has_cells(index)]
    places = np.zeros((len(columns), 3))
    for index in given:
        heading = columns.headings[index]
        places[:, heading.axis or 0] = columns.numbers(index) * (heading.metres or 1)
    return places if given else None, all(columns.headings[index].metres for index in given)


def _directions(columns: Columns, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's axis and sign, from cells such as `-z`, `UY` or `3`."""
    labels, rows = columns.labels(column)
    found = []
    for label in labels:
        if not (match := _DIRECTION.fullmatch(label.casefold().replace(" ", ""))):
            raise InputError(f"It has the direction {label[:40]!r}; give an axis such as z or -x, or 1 to 6.")
        axis = _ROTATION if match[2] or match[3] in "456" else "xyz123".index(match[3]) % 3
        found.append((axis, -1 if "-" in match[1] + match[4] else 1))
    axes, signs = np.array(found)[rows].T
    return axes, signs


def _complex(parts: dict[str, np.ndarray], columns: Columns) -> np.ndarray:
    if "" not in parts:
        raise InputError("Its shapes have no real part or magnitude.")
    if "imaginary" in parts:
        return parts[""] + 1j * np.nan_to_num(parts["imaginary"])
    if "phase" not in parts:
        return parts[""]
    in_radians = any(heading.part == "phase" and heading.unit == "rad" for heading in columns.headings)
    return parts[""] * np.exp(1j * np.nan_to_num(parts["phase"]) * (1 if in_radians else np.pi / 180))
