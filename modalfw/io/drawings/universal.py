"""Geometry in Universal Files: nodes (15, 2411), lines (82), elements (2412), axes (18, 2420) and units (164)."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.size_limits import check_size
from modalfw.io.drawings.drawing import Drawing, as_node_numbers, distinct_edges, in_metres, structure
from modalfw.io.file_errors import parsed_as, raise_lack_of_memory

NODE_SETS = (15, 2411)
_CARTESIAN, _CYLINDRICAL = 0, 1
_LAST_BEAM, _TETRAHEDRON, _PRISMS = 32, 111, (101, 104, 112, 115)  # codes of elements
_MANY_BYTES = 200_000  # tuned: for less text, importing Arrow takes longer than parsing without it
_USUAL_VALUE = 8  # bytes of a binary number; text takes more, but is then in memory too


class UniversalFile:
    """A file's datasets, by their number."""

    def __init__(self, path: Path) -> None:
        import pyuff

        check_size(path.stat().st_size / _USUAL_VALUE)  # pyuff takes in the whole file to find its sets
        self._path = path
        with parsed_as("a Universal File"):
            self._file = pyuff.UFF(str(path))
            self.types = [int(number) for number in self._file.get_set_types()]
        if not any(self.types):
            raise InputError("It is no Universal File, or is cut short: no dataset lies between two bare lines of -1.")
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 4096))
            if not file.read().rstrip(b" \t\r\n\x00\x1a").endswith(b"    -1"):
                raise InputError("It is cut short: its last dataset does not end with a line -1.")

    def sets(self, types: Collection[int], header_only: bool = False) -> Iterator[tuple[int, dict[Any, Any]]]:
        return ((index, self.read(index, header_only)) for index, kind in enumerate(self.types) if kind in types)

    def read(self, index: int, header_only: bool = False) -> dict[str, Any]:
        try:
            return self._file.read_sets(index, header_only=header_only)
        except Exception as error:  # pyuff raises nothing more specific
            raise_lack_of_memory(error)
            raise InputError(f"Its dataset {index + 1}, of type {self.types[index]}, cannot be read.") from error

    def text(self, index: int) -> bytes:
        """A dataset's lines, after the one with its type."""
        start, last = self._file._block_ind[index]
        with self._path.open("rb") as file:
            file.seek(start)
            opening = re.match(rb"(?:.*?(?:\r*\n|\r)){2}", file.read(min(400, last + 1 - start)))
            file.seek(start := start + (opening.end() if opening else 0))
            return file.read(last + 1 - start)


def numbers_in(text: bytes) -> np.ndarray:
    """As Fortran writes them: they may fill their columns, have D for E, or lack the E of a long exponent."""
    try:
        return _split_numbers(text.replace(b"D", b"E"))
    except ValueError:
        text = re.sub(rb"(\.\d+)([-+]\d{3})(?![\d.])", rb"\1E\2", text.upper().replace(b"D", b"E"))
        return _split_numbers(re.sub(rb"(?<=\d)(?=[-+])|(?<=E[-+]\d\d)(?=\d\.)", b" ", text))


def _split_numbers(text: bytes) -> np.ndarray:
    if len(text) < _MANY_BYTES:
        return np.array(text.split(), float)
    import pyarrow as pa
    import pyarrow.compute as pc

    whole = pa.array([text.strip()], pa.large_binary()).view(pa.large_string())
    return pc.ascii_split_whitespace(whole).flatten().cast(pa.float64()).to_numpy()


class _System(NamedTuple):
    kind: int
    origin: np.ndarray  # [3]
    axes: np.ndarray  # [3,3] as rows


def from_file(path: Path) -> Drawing:
    return from_sets(UniversalFile(path))


def from_sets(file: UniversalFile) -> Drawing:
    with parsed_as("a Universal File"), np.errstate(all="ignore"):
        found, points, node_axes = nodes_of(file)
        numbers = found.tolist()
        position = {number: index for index, number in enumerate(numbers)}
        lines = [pair for _, trace in file.sets([82]) for pair in pairwise(trace["nodes"].astype(int)) if all(pair)]
        faces: list[tuple[int, int]] = []
        for _, elements in file.sets([2412]):
            for code in (key for key in elements if isinstance(key, int)):
                sides = [side for element in elements[code] for side in _sides(code, element["nodes_nums"])]
                (lines if code <= _LAST_BEAM else faces).extend(sides)
        edges = distinct_edges(lines, faces)
        for number in sorted({number for edge in edges for number in edge} - position.keys()):
            raise InputError(f"A line or element ends on node {number}, which it does not define.")
        per_metre = units_per_metre(file)
        names, pairs = list(map(str, numbers)), [[position[number] for number in edge] for edge in edges]
        drawn = structure(points / (per_metre or 1), pairs, node_numbers=as_node_numbers(names))
    drawn, notes = (drawn, []) if per_metre else in_metres(drawn)
    return Drawing(drawn, node_names=names, node_axes=node_axes, notes=notes)


def units_per_metre(file: UniversalFile) -> float | None:
    return next((units["length"] for _, units in file.sets([164])), None)


def nodes_of(file: UniversalFile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's number, its global position, and the axes that its sensors' directions refer to."""
    systems, tables = _systems(file), [np.zeros((0, 7))]
    for index, kind in enumerate(file.types):
        if kind in NODE_SETS:  # a node has a number, its systems of definition and of motion, a colour, x, y and z
            table = numbers_in(file.text(index)).reshape(-1, 7).copy()
            for number in systems.keys() & set(table[:, 1]) if kind == 15 else ():  # set 2411 is always global
                rows = table[:, 1] == number
                table[rows, 4:] = _global_point(table[rows, 4:], systems[number])
            tables.append(table)
    table = np.vstack(tables)
    numbers, points, axes = table[:, 0].astype(int), table[:, 4:], np.tile(np.eye(3), (len(table), 1, 1))
    if not len(numbers):
        raise InputError("It holds no geometry: it has no nodes (dataset 15 or 2411).")
    if len(np.unique(numbers)) < len(numbers):
        raise InputError("It gives two nodes the same number.")
    for number in systems.keys() & set(table[:, 2]):
        rows = table[:, 2] == number
        axes[rows] = _axes_at(points[rows], systems[number])
    return numbers, points, axes.round(6)


def _systems(file: UniversalFile) -> dict[int, _System]:
    systems = {}
    for _, found in file.sets([2420]):
        for number, kind, matrix in zip(found["CS_sys_labels"], found["CS_types"], found["CS_matrices"], strict=True):
            systems[number] = _System(kind, matrix[3], matrix[:3])
    for _, found in file.sets([18]):
        columns = (found[key] for key in ("cs_num", "cs_type", "ref_cs_num", "ref_o", "x_point", "xz_point"))
        for number, kind, parent, *points in zip(*columns, strict=True):
            origin, on_x, on_xz = (_global_point(p, systems[parent]) if parent in systems else p for p in points)
            x, y = on_x - origin, np.cross(on_xz - origin, on_x - origin)
            axes = np.array([x, y, np.cross(x, y)])
            systems[int(number)] = _System(int(kind), origin, axes / np.linalg.norm(axes, axis=1, keepdims=True))
    return systems


def _global_point(points: np.ndarray, system: _System) -> np.ndarray:
    if system.kind != _CARTESIAN:
        raise InputError("It places nodes in cylindrical or spherical coordinates; export them in Cartesian ones.")
    return system.origin + points @ system.axes


def _axes_at(points: np.ndarray, system: _System) -> np.ndarray:
    if system.kind != _CYLINDRICAL:
        return system.axes if system.kind == _CARTESIAN else np.full((3, 3), np.nan)
    x, y, _ = system.axes @ (points - system.origin).T
    cos, sin, zero = np.cos(angle := np.arctan2(y, x)), np.sin(angle), np.zeros_like(x)
    return np.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]]).transpose(2, 0, 1) @ system.axes


def _sides(code: int, nodes: Sequence[int]) -> list[tuple[int, int]]:
    if code == _TETRAHEDRON:
        return list(combinations(nodes, 2))
    if code in _PRISMS:
        bottom, top = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
        return [*_ring(bottom), *_ring(top), *zip(bottom, top, strict=True)]
    return list(pairwise(nodes)) if code <= _LAST_BEAM else _ring(nodes)


def _ring(nodes: Sequence[int]) -> list[tuple[int, int]]:
    return list(pairwise([*nodes, *nodes[:1]]))
