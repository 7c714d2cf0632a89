"""A result as tables, and as UFF for other modal tools."""

import csv
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from modalfw import __version__
from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError
from modalfw.data.geometry import AXES, Geometry
from modalfw.data.result import PathLike, Result
from modalfw.data.result_json import FIGURES, RANGES

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PLACE = re.compile(r"(\d+)([+-])([XYZ])")
_EDGES_A_TRACE = 83  # a trace line holds 250 entries, and an edge takes three


def to_dataframe(result: Result, table: str = "modes") -> "pd.DataFrame":
    import pandas as pd

    tables = {"modes": _modes, "shapes": _shapes, "rejected": _rejected}
    if table not in tables:
        raise InputError(f"There is no table {table!r}; the choices are {', '.join(tables)}.")
    columns = tables[table](result)
    return pd.DataFrame(columns).set_index([key for key in ("mode", "node", "candidate") if key in columns])


def write_csv(result: Result, path: PathLike, table: str = "modes") -> None:
    write_table(to_dataframe(result, table).reset_index(), path)


def write_table(frame: "pd.DataFrame", path: PathLike) -> None:
    """Write the columns as CSV, with no text that a spreadsheet would take for a formula."""
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        texts = frame[name].fillna("")
        frame = frame.assign(**{name: list(map(as_text, texts))})
    with atomic_write(path) as file:
        text = frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        file.write(text.encode(errors="replace"))


def as_text(text: str) -> str:
    """A cell that no spreadsheet takes for a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def write_uff(result: Result, path: PathLike) -> None:
    import pyuff

    sets = [_uff_header(result), *(_uff_drawing(result.geometry) if result.geometry else [])]
    sets += [_uff_mode(result, index) for index in range(len(result.modes))]
    with TemporaryDirectory() as folder, atomic_write(path) as file:  # pyuff writes only to a named file
        pyuff.UFF(f"{folder}/modes.uff").write_sets(sets, mode="add")
        file.write(Path(folder, "modes.uff").read_bytes())


def _modes(result: Result) -> dict[str, Any]:
    """A shape's column starts with a word of ours, so that no channel's name can start a formula."""
    import pandas as pd

    modes, names = result.modes, result.source["channel_names"]
    shapes = np.array([mode.sensor_shape for mode in modes]).reshape(len(modes), len(names))
    curves = [mode.variation for mode in modes]
    ranges = [(*curve.frequency_range_hz, *curve.damping_range) if curve else [np.nan] * 4 for curve in curves]
    return (
        {"mode": np.arange(1, len(modes) + 1)}
        | {key: np.array([getattr(mode, key) for mode in modes], float) for key in (*FIGURES, "phase_collinearity")}
        | {"accepted": np.array([mode.accepted for mode in modes], bool)}
        | {"doubts": ["; ".join(mode.doubts) or np.nan for mode in modes]}
        | {"varies_with": [curve.against if curve else np.nan for curve in curves]}
        | dict(zip(RANGES, np.reshape(ranges, (len(modes), len(RANGES))).T, strict=True))
        | {"least_mac": np.array([mode.least_mac for mode in modes], float)}
        | {"population_mode": pd.array([mode.population_mode for mode in modes], "Int64")}
        | {f"shape:{name}": column for name, column in zip(names, shapes.T, strict=True)}
    )


def _shapes(result: Result) -> dict[str, Any]:
    if not result.geometry or any(mode.shape is None for mode in result.modes):
        raise InputError("Shapes on nodes need a geometry; the shapes at the sensors are in the table of modes.")
    nodes, numbers, count = result.geometry.nodes, result.geometry.node_numbers, len(result.modes)
    shapes = np.array([mode.shape for mode in result.modes]).reshape(-1, 3)
    return (
        {"mode": np.repeat(np.arange(1, count + 1), len(nodes)), "node": np.tile(np.arange(len(nodes)), count)}
        | ({"node_number": np.tile(numbers, count)} if len(numbers) else {})
        | {"frequency_hz": np.repeat([mode.frequency_hz for mode in result.modes], len(nodes))}
        | {f"{axis}_m": np.tile(column, count) for axis, column in zip(AXES, nodes.T, strict=True)}
        | {f"shape_{axis}": column for axis, column in zip(AXES, shapes.T, strict=True)}
        | {"measured": np.array([result.measured_nodes(mode) for mode in result.modes], bool).ravel()}
    )


def _rejected(result: Result) -> dict[str, Any]:
    return {
        "candidate": np.arange(1, len(result.rejected) + 1),
        "frequency_hz": np.array([one.frequency_hz for one in result.rejected], float),
        "damping_ratio": np.array([one.damping_ratio for one in result.rejected], float),
        "reason": [one.reason for one in result.rejected],
    }


def _uff_line(text: str) -> str:
    return text.encode("unicode_escape").decode()[:80]


def _uff_header(result: Result) -> dict[str, Any]:
    program = f"modalfw {__version__}"
    title = _uff_line(f"Modes of {result.source['name']}")
    return {"type": 151, "model_name": title, "description": "NONE", "db_app": program, "program": program}


def _uff_numbers(geometry: Geometry) -> np.ndarray:
    return geometry.node_numbers if len(geometry.node_numbers) else np.arange(len(geometry.nodes)) + 1


def _uff_drawing(geometry: Geometry) -> list[dict[str, Any]]:
    numbers = _uff_numbers(geometry)
    nodes = {"type": 2411, "node_nums": numbers, **dict(zip(AXES, geometry.nodes.T, strict=True))}
    nodes |= {key: np.zeros_like(numbers) for key in ("def_cs", "disp_cs", "color")}
    edges = geometry.edges[geometry.edges[:, 0] != geometry.edges[:, 1]]
    strokes = np.pad(numbers[edges], ((0, 0), (0, 1)))  # a 0 lifts the pen
    return [nodes] + [
        {"type": 82, "trace_num": number, "nodes": strokes[start : start + _EDGES_A_TRACE].ravel()[:-1]}
        for number, start in enumerate(range(0, len(strokes), _EDGES_A_TRACE), 1)
    ]


def _at_channels(values: np.ndarray, places: list[str] | None) -> tuple[np.ndarray, np.ndarray, str]:
    """Node numbers, the translations there and how to read them, for a shape without a geometry."""
    matches = [match for place in places or () if (match := _PLACE.fullmatch(place))]
    if len({(match[1], match[3]) for match in matches}) == len(values):
        spots = [(int(match[1]), "XYZ".index(match[3]), int(f"{match[2]}1")) for match in matches]
        layout = "At the record's own nodes; a direction without a sensor is 0"
    else:
        spots = [(channel + 1, 0, 1) for channel in range(len(values))]
        layout = "No geometry: node N is channel N, and X is the channel's own direction"
    known = np.isfinite(values)
    numbers, axes, signs = np.array(spots)[known].T
    nodes, rows = np.unique(numbers, return_inverse=True)
    shape = np.zeros((len(nodes), 3))
    shape[rows, axes] = signs * values[known]
    return nodes, shape, layout


def _uff_mode(result: Result, index: int) -> dict[str, Any]:
    mode = result.modes[index]
    if result.geometry and mode.shape is not None:
        nodes, shape, layout = _uff_numbers(result.geometry), mode.shape, "Nodes without a sensor are inferred"
    else:
        nodes, shape, layout = _at_channels(mode.sensor_shape, result.source.get("places"))
    return {
        "type": 55,
        "id1": f"Mode {index + 1}, scaled to a largest entry of 1",
        "id2": layout,
        "id3": _uff_line(f"Doubts: {'; '.join(mode.doubts)}") if mode.doubts else "NONE",
        "id4": _uff_line(f"Varies {mode.variation}") if mode.variation else "NONE",
        "analysis_type": 2,  # a normal mode
        "data_ch": 2,  # three translations
        "spec_data_type": 8,  # displacement
        "load_case": 1,
        "mode_n": index + 1,
        "freq": mode.frequency_hz,
        "modal_damp_vis": mode.damping_ratio,
        "node_nums": nodes,
        **dict(zip(("r1", "r2", "r3"), shape.T, strict=True)),
    }
