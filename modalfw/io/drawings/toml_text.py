"""A drawing as the TOML that `written.py` reads, laid out for a person to edit."""

import json
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from modalfw.data.geometry import AXES
from modalfw.io.drawings.drawing import Drawing, as_node_numbers


def as_toml(drawing: Drawing) -> str:
    """Rigid floors are written as the constraints that they stand for."""
    structure = drawing.structure
    names = list(drawing.node_names or map(str, range(len(structure.nodes))))
    quoted, points = list(map(_text, names)), structure.nodes.tolist()
    lines = ['unit = "m"']
    if drawing.ground:
        lines.append(f"ground = [{', '.join(map(_text, drawing.ground))}]")
    if (numbers := structure.node_numbers.tolist()) != as_node_numbers(names):
        lines.append(f"node_numbers = {numbers}")
    lines += _array("lines", [f"[{quoted[first]}, {quoted[second]}]" for first, second in structure.edges.tolist()])
    lines += _array("constraints", structure.constraints.tolist())
    lines += ["", "[sensors]"]
    for name, node, direction in drawing.sensors:
        along = _text(axis) if (axis := axis_name(direction)) else [float(part) for part in direction]
        lines.append(f"{_text(name)} = {{ node = {quoted[node]}, direction = {along} }}")
    lines += ["", "[supports]"]
    for node in np.flatnonzero(structure.fixed.any(1)).tolist():
        lines.append(f'{quoted[node]} = "{"".join(compress(AXES, structure.fixed[node]))}"')
    return "\n".join([*lines, "", "[nodes]", *map("{} = {}".format, quoted, points), ""])


def axis_name(direction: Sequence[float]) -> str | None:
    """Such as `z` or `-x`, for a direction along an axis."""
    if len(axes := np.flatnonzero(direction)) != 1:
        return None
    return "-" * bool(direction[axes[0]] < 0) + AXES[axes[0]]


def _array(key: str, rows: Sequence[Any]) -> list[str]:
    return [f"{key} = [", *(f"  {row}," for row in rows), "]"] if rows else []


def _text(name: str) -> str:
    """A JSON string is a TOML string, but for the character DEL."""
    return json.dumps(name, ensure_ascii=False).replace("\x7f", "\\u007f")
