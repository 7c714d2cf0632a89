"""Linear ties between the motions of nodes, such as a rigid floor's.

Constraints are rows of (equation, node, axis, weight): in each equation, the weighted translations sum to zero.
A shape u meets them, and the readings on tied nodes, by the least change d with R (u + d) = t. With Lagrange
multipliers l, and a small slack s on the diagonal, since rows may repeat or contradict each other:

    [ I   R' ] [ d ]   [    0    ]
    [ R   -s ] [ l ] = [ t - R u ]
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from modalfw.base.errors import InputError

if TYPE_CHECKING:
    from modalfw.data.geometry import Geometry

Equation = Sequence[tuple[int, int, float]]  # node, axis and weight of each term
_SLACK_OF_TIES, _SLACK_OF_SENSORS = 1e-13, 1e-6  # chosen: ties outrank sensors, which outrank the estimate
_TINY = 1e-300


def constraint_rows(equations: Iterable[Equation]) -> np.ndarray:
    rows = [(number, *term) for number, terms in enumerate(equations) for term in terms if term[2]]
    return np.array(rows, float).reshape(-1, 4)


def rigid_floor(nodes: np.ndarray, members: Sequence[int]) -> list[Equation]:
    """The members move in plan as one body: two translations, and a turn about z."""
    first, offsets = members[0], nodes[members, :2] - nodes[members[0], :2]
    farthest = int((offsets**2).sum(1).argmax())
    far, (dx, dy) = members[farthest], offsets[farthest]
    if not (span := dx * dx + dy * dy):
        raise InputError("A rigid floor needs two nodes or more that lie apart in plan.")
    turn = [(far, 1, dx / span), (first, 1, -dx / span), (far, 0, -dy / span), (first, 0, dy / span)]
    equations: list[Equation] = [[(far, 0, dx), (first, 0, -dx), (far, 1, dy), (first, 1, -dy)]]
    for node, (x, y) in zip(members, offsets, strict=True):
        if node not in (first, far):
            for axis, arm in ((0, y), (1, -x)):
                equations.append([(node, axis, 1.0), (first, axis, -1.0), *((n, a, arm * w) for n, a, w in turn)])
    return equations


def constrained(geometry: "Geometry", shapes: np.ndarray, sensor_shapes: np.ndarray) -> np.ndarray:
    """The nearest shapes [M,N,3] that meet the constraints, and agree with the sensors [M,S] on the tied nodes."""
    if not len(geometry.constraints):
        return shapes
    from scipy import sparse
    from scipy.sparse.linalg import splu

    equation, node, axis = geometry.constraints[:, :3].T.astype(int)
    equation, size = np.unique(equation, return_inverse=True)[1], geometry.nodes.size
    weights = geometry.constraints[:, 3]
    weights = weights / np.sqrt(np.bincount(equation, weights**2) + _TINY)[equation]
    ties = sparse.csr_array((weights, (equation, 3 * node + axis)), (equation.max() + 1, size))

    sensors = np.flatnonzero(np.isin(geometry.sensor_nodes, node))
    columns = 3 * geometry.sensor_nodes[sensors, None] + np.arange(3)
    entries = geometry.sensor_directions[sensors].ravel(), (np.arange(len(sensors)).repeat(3), columns.ravel())
    rows = sparse.vstack([ties, sparse.csr_array(entries, (len(sensors), size))], format="csc")

    read = geometry.at_sensors(shapes)
    scale = (read * sensor_shapes).sum(1) / ((sensor_shapes**2).sum(1) + _TINY)  # an encoder's shapes have any scale
    targets = np.vstack([np.zeros((ties.shape[0], len(shapes))), sensor_shapes.T[sensors] * np.where(scale, scale, 1)])
    flat = shapes.reshape(len(shapes), size).T.copy()
    free = np.flatnonzero(~geometry.fixed.ravel() & (abs(rows).sum(0) > 0))
    slack = np.repeat([_SLACK_OF_TIES, _SLACK_OF_SENSORS], [ties.shape[0], len(sensors)])
    movable = rows[:, free]
    system = sparse.block_array([[sparse.eye_array(len(free)), movable.T], [movable, sparse.diags_array(-slack)]])
    wanted = np.vstack([np.zeros((len(free), len(shapes))), targets - rows @ flat])
    flat[free] += splu(system.tocsc()).solve(wanted)[: len(free)]
    return flat.T.reshape(shapes.shape)
