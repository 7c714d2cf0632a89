"""Geometry in Universal Files: nodes (15, 2411), lines (82), elements (2412), axes (18, 2420) and units (164)."""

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
_USUAL_VALUE = 8  # bytes of a binary number; text takes more, but is then in memory too


class UniversalFile:
    """A file's datasets, by their number."""

    def __init__(self, path: Path) -> None:
        import pyuff

        check_size(path.stat().st_size / _USUAL_VALUE)  # pyuff takes in the whole file to find its sets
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


class _System(NamedTuple):
    kind: int
    origin: np.ndarray  # [3]
    axes: np.ndarray  # [3,3] as rows


def from_file(path: Path) -> Drawing:
    return from_sets(UniversalFile(path))


def from_sets(file: UniversalFile) -> Drawing:
    with parsed_as("a Universal File"), np.errstate(all="ignore"):
        numbers, points, node_axes = _nodes(file)
        position = {number: index for index, number in enumerate(numbers)}
        if len(position) < len(numbers):
            raise InputError("It gives two nodes the same number.")
        lines = [pair for _, trace in file.sets([82]) for pair in pairwise(trace["nodes"].astype(int)) if all(pair)]
        faces: list[tuple[int, int]] = []
        for _, elements in file.sets([2412]):
            for code in (key for key in elements if isinstance(key, int)):
                sides = [side for element in elements[code] for side in _sides(code, element["nodes_nums"])]
                (lines if code <= _LAST_BEAM else faces).extend(sides)
        edges = distinct_edges(lines, faces)
        for number in sorted({number for edge in edges for number in edge} - position.keys()):
            raise InputError(f"A line or element ends on node {number}, which it does not define.")
        per_metre = next((units["length"] for _, units in file.sets([164])), None)
        names, pairs = list(map(str, numbers)), [[position[number] for number in edge] for edge in edges]
        drawn = structure(points / (per_metre or 1), pairs, node_numbers=as_node_numbers(names))
    drawn, notes = (drawn, []) if per_metre else in_metres(drawn)
    return Drawing(drawn, node_names=names, node_axes=node_axes, notes=notes)


def _nodes(file: UniversalFile) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Each node's number, its global position, and the axes that its sensors' directions refer to."""
    systems = _systems(file)
    numbers, points, axes = [], [], []
    for _, nodes in file.sets(NODE_SETS):
        columns = (nodes[key] for key in ("node_nums", "def_cs", "disp_cs", "x", "y", "z"))
        for number, defined_in, moves_in, *coordinates in zip(*columns, strict=True):
            point = np.array(coordinates)
            if nodes["type"] == 15 and defined_in in systems:  # those of set 2411 are always global
                point = _global_point(point, systems[defined_in])
            numbers.append(int(number))
            points.append(point)
            axes.append(_axes_at(point, systems[moves_in]) if moves_in in systems else np.eye(3))
    if not numbers:
        raise InputError("It holds no geometry: it has no nodes (dataset 15 or 2411).")
    return numbers, np.array(points), np.array(axes).round(6)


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


def _global_point(point: np.ndarray, system: _System) -> np.ndarray:
    if system.kind != _CARTESIAN:
        raise InputError("It places nodes in cylindrical or spherical coordinates; export them in Cartesian ones.")
    return system.origin + point @ system.axes


def _axes_at(point: np.ndarray, system: _System) -> np.ndarray:
    if system.kind != _CYLINDRICAL:
        return system.axes if system.kind == _CARTESIAN else np.full((3, 3), np.nan)
    x, y, _ = system.axes @ (point - system.origin)
    cos, sin = np.cos(angle := np.arctan2(y, x)), np.sin(angle)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ system.axes


def _sides(code: int, nodes: Sequence[int]) -> list[tuple[int, int]]:
    if code == _TETRAHEDRON:
        return list(combinations(nodes, 2))
    if code in _PRISMS:
        bottom, top = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
        return [*_ring(bottom), *_ring(top), *zip(bottom, top, strict=True)]
    return list(pairwise(nodes)) if code <= _LAST_BEAM else _ring(nodes)


def _ring(nodes: Sequence[int]) -> list[tuple[int, int]]:
    return list(pairwise([*nodes, *nodes[:1]]))
