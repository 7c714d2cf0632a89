"""pyOMA2's geometry workbooks: geo1 places sensors by coordinates, and geo2 maps them onto points."""

import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.geometry import Geometry
from modalfw.io.drawings.drawing import Drawing, Sensor, check_text_size, distinct_edges, in_metres, structure
from modalfw.io.file_errors import parsed_as
from modalfw.mechanics.constraints import Equation, constraint_rows

_SHEETS = {"sensors names", "sensors coordinates", "sensors directions", "points coordinates", "mapping", "constraints"}
_SHEETS |= {"sensors sign", "sensors lines", "sensors surfaces", "bg nodes", "bg lines", "bg surfaces"}

Rows = list[list[str]]


def from_file(path: Path) -> Drawing:
    book = _Book(_load(path))
    drawn, sensors, notes = _geo2(book) if book.rows("points coordinates") else _geo1(book)
    drawn, unit_notes = in_metres(drawn)
    return Drawing(drawn, sensors, setups=_setups(book, {sensor.name for sensor in sensors}), notes=notes + unit_notes)


class _Book:
    """Each sheet as rows of text. Row 1 is a header and column A a label."""

    def __init__(self, sheets: dict[str, Rows]) -> None:
        self.sheets = sheets

    def rows(self, sheet: str, required: bool = False) -> Rows:
        if required and len(self.sheets.get(sheet, ())) < 2:
            raise InputError(f"The sheet {sheet!r} is missing or blank, so this is no pyOMA2 geometry workbook.")
        return self.sheets.get(sheet, [])[1:]

    def cells(self, sheet: str, labels: Sequence[str]) -> Rows:
        """Three cells for each of the labels: by label if the sheet has the same ones, or else by position."""
        rows = self.rows(sheet, required=True)
        if len(rows) != len(labels):
            raise InputError(f"The sheet {sheet!r} has {len(rows)} rows for {len(labels)} points.")
        by_label = {row[0]: row for row in rows}
        if len(by_label) == len(labels) and by_label.keys() == set(labels):
            rows = [by_label[label] for label in labels]
        return [[*row, "", "", ""][1:4] for row in rows]

    def labels(self, sheet: str) -> list[str]:
        return [row[0] for row in self.rows(sheet, required=True)]

    def vectors(self, sheet: str, labels: Sequence[str], blank: float | None = None) -> np.ndarray:
        return np.array([[_number(cell, sheet, blank) for cell in row] for row in self.cells(sheet, labels)])

    def links(self, sheet: str, nodes: Sequence[int], corners: int) -> list[tuple[int, int]]:
        """The lines, or the sides of the triangles, between `nodes`; the sheet counts their rows from 1."""
        sides = []
        for row in self.rows(sheet):
            ends = [_number(cell, sheet) for cell in [*row, "", "", ""][1 : 1 + corners]]
            if wrong := [end for end in ends if not end.is_integer() or not 1 <= end <= len(nodes)]:
                raise InputError(f"The sheet {sheet!r} names row {wrong[0]:g}, but the rows are 1 to {len(nodes)}.")
            sides += [(nodes[int(ends[i - 1]) - 1], nodes[int(ends[i]) - 1]) for i in range(corners == 2, corners)]
        return sides


def _geo1(book: _Book) -> tuple[Geometry, list[Sensor], list[str]]:
    """Sensors and backdrop nodes in one place become one node, so that the backdrop carries the shape."""
    names = book.labels("sensors coordinates")
    points = book.vectors("sensors coordinates", names)
    if book.rows("bg nodes"):
        points = np.vstack([points, book.vectors("bg nodes", book.labels("bg nodes"))])
    numbers: dict[tuple[float, ...], int] = {}
    places = np.round(points / (np.ptp(points, axis=0).max() or 1), 6)
    node_of = [numbers.setdefault(tuple(place), len(numbers)) for place in places]
    nodes, backdrop = points[np.unique(node_of, return_index=True)[1]], node_of[len(names) :]
    directions = book.vectors("sensors directions", names, blank=0).tolist()
    sensors = list(map(Sensor, names, node_of, directions))

    # Lines go by the order of a shape: the references, then each setup's other columns.
    in_setups = [name for setup in _setups(book, set(names)) for name in setup.values()]
    order = sorted({name for name in in_setups if _is_reference(name)}, key=lambda name: int(name[3:]))
    order = list(dict.fromkeys([*order, *in_setups]))
    lines = book.links("sensors lines", [node_of[names.index(name)] for name in order], 2)
    edges = distinct_edges(lines + book.links("bg lines", backdrop, 2), book.links("bg surfaces", backdrop, 3))

    heights = nodes[:, 2]
    ground = (heights == heights.min()) & (heights < points[: len(names), 2].min())
    notes = [f"Took the workbook's {ground.sum()} lowest backdrop nodes for supports."] if ground.any() else []
    return structure(nodes, edges, np.repeat(ground[:, None], 3, 1)), sensors, notes


def _geo2(book: _Book) -> tuple[Geometry, list[Sensor], list[str]]:
    """A sensor sits where it is first mapped. Its other cells, and those of constraints, are tied to that place."""
    labels = book.labels("points coordinates")
    nodes, mapping = book.vectors("points coordinates", labels), book.cells("mapping", labels)
    signs = book.vectors("sensors sign", labels, blank=1) if book.rows("sensors sign") else np.ones(nodes.shape)
    if not np.isin(signs, (-1, 0, 1)).all():
        raise InputError("The sheet 'sensors sign' may hold only 1, -1 and 0.")
    header = book.sheets["constraints"][0][1:] if book.rows("constraints") else []
    sums = {
        row[0]: {
            name: _number(cell, "constraints", 0) for name, cell in zip_longest(header, row[1:], fillvalue="") if cell
        }
        for row in book.rows("constraints")
    }
    moving = [
        (node, axis, cell)
        for node, row in enumerate(mapping)
        for axis, cell in enumerate(row)
        if cell not in ("", "0") and signs[node, axis]
    ]
    homes: dict[str, tuple[int, int]] = {}
    for node, axis, cell in moving:
        if cell not in sums:
            homes.setdefault(cell, (node, axis))
    named = {cell for row in book.rows("sensors names", required=True) for cell in row[1:]}
    for cell in (name for name in homes if name not in named and not _is_reference(name)):
        raise InputError(f"The sheet 'mapping' names {cell!r}, which is neither a sensor nor a constraint.")

    fixed = np.ones(nodes.shape, bool)
    equations: list[Equation] = []
    for node, axis, cell in moving:
        fixed[node, axis] = False
        if homes.get(cell) != (node, axis):
            weights = {name: weight for name, weight in sums.get(cell, {cell: 1.0}).items() if weight}
            for name in sorted(weights.keys() - homes.keys()):
                raise InputError(f"The constraint {cell!r} uses {name!r}, which is not in the sheet 'mapping'.")
            terms = [(*homes[name], -weight * signs[homes[name]]) for name, weight in weights.items()]
            equations.append([(node, axis, signs[node, axis]), *terms])
    sensors = [Sensor(name, at[0], (np.eye(3)[at[1]] * signs[at] + 0.0).tolist()) for name, at in homes.items()]
    points = range(len(nodes))
    edges = distinct_edges(book.links("sensors lines", points, 2), book.links("sensors surfaces", points, 3))
    return structure(nodes, edges, fixed, constraint_rows(equations)), sensors, []


def _setups(book: _Book, placed: set[str]) -> list[dict[str, str]]:
    """The workbook does not say which columns are REF1, REF2, ...: they are those that it places nowhere else."""
    references = sorted(filter(_is_reference, placed), key=lambda name: int(name[3:]))
    setups = []
    for number, row in enumerate((row for row in book.rows("sensors names", required=True) if any(row[1:])), 1):
        columns = [cell for cell in row[1:] if cell]
        unplaced = [column for column in columns if column not in placed]
        spare = [name for name in references if name not in columns]
        if len(set(columns)) < len(columns):
            raise InputError(f"Setup {number} in 'sensors names' has two columns of one name.")
        if unplaced and not spare:
            raise InputError(f"Setup {number} in 'sensors names' lists {unplaced[0]!r}, which no other sheet places.")
        if unplaced and len(unplaced) != len(spare):
            raise InputError(
                f"Setup {number} has {len(spare)} references to fill, but {len(unplaced)} sensors with no place: "
                f"{', '.join(unplaced)}."
            )
        renamed = dict(zip(unplaced, spare, strict=False))
        setups.append({column: renamed.get(column, column) for column in columns})
    return setups


def _is_reference(name: str) -> bool:
    return name.startswith("REF") and name[3:].isdecimal()


def _number(cell: str, sheet: str, blank: float | None = None) -> float:
    try:
        return float(blank if blank is not None and not cell else cell)
    except ValueError:
        raise InputError(f"The sheet {sheet!r} holds {cell!r:.40} where a number belongs.") from None


def _load(path: Path) -> dict[str, Rows]:
    import openpyxl

    sheets: dict[str, Rows] = {}
    with parsed_as("an Excel workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and other features that do not matter here
        with zipfile.ZipFile(path) as archive:
            check_text_size(sum(member.file_size for member in archive.infolist()))
        with (
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as values,
            closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
        ):
            for title in values.sheetnames:
                name = " ".join(title.casefold().split())
                rows = [] if name == "info" else _rows(values[title], formulas[title])
                if rows and name not in _SHEETS:
                    raise InputError(f"A pyOMA2 geometry workbook has no sheet {title!r}.")
                sheets[name] = rows
    return sheets


def _rows(values: Any, formulas: Any) -> Rows:
    rows = []
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # the stated size may be wrong, or span a million empty rows
    for row, written in zip(values.values, formulas.values, strict=True):
        if any(value is None and formula is not None for value, formula in zip(row, written, strict=True)):
            raise InputError(f"The sheet {values.title!r} has formulas with no value yet; open it and save it again.")
        if any(cells := list(map(_text, row))):
            rows.append(cells)
    while len(rows) > 1 and not any(rows[0][1:]) and not any(cell.lstrip("-")[:1].isdigit() for cell in rows[1]):
        del rows[0]  # a title above the header
    return rows


def _text(cell: Any) -> str:
    return (
        "" if cell is None else " ".join(str(int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell).split())
    )
