"""The population of Jian, Bacsa, Duthé and Chatzi (arXiv 2505.04018): trapezoidal trusses, shaken and let decay."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.mechanics.frames import Frame
from modalfw.simulation.recording import Simulated
from modalfw.simulation.response import modal_acceleration
from modalfw.simulation.structures.parts import X, Z, lines
from modalfw.simulation.truth import Truth

COUNT = 100  # trusses in the paper's study
FS, SAMPLES = 200.0, 2000
_MESH_M, _SENSOR_SHARE, _DAMPING = 3.0, 0.18, 0.01
_DENSITY = 16_000.0  # kg/m³: twice steel's, as in the authors' data


def trapezoid(span: float, height: float, insets: Sequence[float] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes [N,3] and bars [E,2] of a mesh of triangles. The top is shorter than the bottom by the two `insets`.

    The bottom chord's nodes come first, from left to right.
    """
    nodes: list[tuple[float, float, float]] = []
    rows = []
    panels = round(span / _MESH_M)
    for layer, rise in enumerate(np.linspace(0, 1, max(round(height / _MESH_M), 1) + 1)):
        left, right = rise * insets[0], span - rise * insets[1]
        count = round((right - left) / _MESH_M)
        count -= layer > 0 and count == panels  # so that each row's joints lie between those below
        rows.append(len(nodes) + np.arange(count + 1))
        nodes += [(x, 0.0, rise * height) for x in np.linspace(left, right, count + 1)]
        panels = count
    points = np.array(nodes)
    webs = [_web(points[:, X], low, high) for low, high in pairwise(rows)]
    return points, np.vstack([*map(lines, rows), *webs])


def simply_supported(nodes: np.ndarray, bars: np.ndarray, moduli: float | np.ndarray) -> Frame:
    """A plane, pin-jointed truss of bars of unit area, on a pin and a roller at the ends of its bottom chord."""
    frame = Frame(nodes)
    frame.add(bars, axial=moduli, density=_DENSITY)
    frame.keep_in_plane()
    bottom = np.flatnonzero(nodes[:, Z] == 0)
    frame.held[bottom[0], X] = frame.held[bottom[[0, -1]], Z] = True
    return frame


def rayleigh_damping(frequencies: np.ndarray) -> np.ndarray:
    """[M] the ratios under C = a M + b K, with 1 % on the first two modes."""
    first, second = frequencies[:2]
    return _DAMPING * (first * second / frequencies + frequencies) / (first + second)


def paper_truss(seed: int | Sequence[int]) -> Simulated:
    """One truss, 40 to 80 m by 3 to 6 m, with vertical sensors on 18 % of its nodes and no noise: 10 s at 200 Hz.

    White noise shakes the bottom chord at a third and at a half of the span, for the first half of the time.
    """
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.") from None
    height = rng.uniform(3, 6)
    nodes, bars = trapezoid(rng.uniform(40, 80), height, height * rng.uniform(0.3, 1.2, 2))
    frame = simply_supported(nodes, bars, rng.uniform(100e9, 300e9, len(bars)))
    frequencies, shapes = frame.modes()
    shapes, frequencies = shapes[frequencies < FS / 2], frequencies[frequencies < FS / 2]
    dampings = rayleigh_damping(frequencies)

    panels = int((nodes[:, Z] == 0).sum()) - 1
    forces = 1e3 * rng.standard_normal((2, SAMPLES)) * (np.arange(SAMPLES) < SAMPLES // 2)
    modal_forces = shapes[:, [round(panels / 3), round(panels / 2)], Z] @ forces
    responses = np.array(list(map(modal_acceleration, modal_forces, frequencies / FS, dampings)))

    # One sensor in each of as many equal groups of free nodes, counted along the span.
    free = np.flatnonzero(~frame.held[:, Z])
    groups = np.array_split(free[np.argsort(nodes[free, X])], round(_SENSOR_SHARE * len(nodes)))
    sensors = np.array([rng.choice(group) for group in groups])
    record = Record(
        (responses.T @ shapes[:, sensors, Z]).astype(np.float32),
        FS,
        nodes=nodes,
        edges=bars,
        fixed=frame.held[:, :3],
        sensor_nodes=sensors,
        sensor_directions=np.eye(3)[[Z] * len(sensors)],
        units="m/s^2",
        name="-".join(["paper", *(f"{part:04d}" for part in np.ravel(seed))]),
    )
    shapes = shapes / np.array([shape.flat[np.abs(shape).argmax()] for shape in shapes])[:, None, None]
    clear = np.full(len(frequencies), np.inf)  # there is no noise
    truth = Truth(
        "paper",
        "shake-decay",
        frequencies,
        dampings,
        shapes,
        shapes[:, sensors, Z],
        clear,
        np.zeros(0),
        np.arange(3) == Z,
    )
    return Simulated(record, truth)


def _web(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """[E, 2] bars that fill the strip between two rows of nodes with triangles, always by the shorter diagonal."""
    below = above = 0
    bars = [(low[0], high[0])]
    while below + above < len(low) + len(high) - 2:
        by_low = abs(x[low[below + 1]] - x[high[above]]) if below + 1 < len(low) else np.inf
        by_high = abs(x[high[above + 1]] - x[low[below]]) if above + 1 < len(high) else np.inf
        below, above = (below + 1, above) if by_low <= by_high else (below, above + 1)
        bars.append((low[below], high[above]))
    return np.array(bars)
