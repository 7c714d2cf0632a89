"""A drawing with fewer joints, for meshes far finer than any mode that sensors can resolve.

One joint of each cell of a grid in space is kept, and the supports and sensors have their own. Every other joint
belongs to the kept one that is nearest along the lines, and two kept joints are joined if their regions touch. A field
returns to a joint at x by the slope G at its kept joint c, which fits the neighbours n by least squares:

    u(x) = u_c + G (x - x_c)        G = sum((u_n - u_c) d' / |d|^2) sum(d d' / |d|^2)^-1,    d = x_n - x_c
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from modalfw.data.geometry import Geometry
from modalfw.mechanics.graph import Graph, graph_of

# All chosen.
_WIDEST_CELL = 0.501  # of the extent along an axis, so that a slender drawing keeps two sides and can twist
_FLAT = 1e-6  # a drawing has no extent along an axis with less
_LEAST_GROWTH = 1.1  # of the cells, while there are too many
_RIDGE = 1e-3  # across a line or a plane, where neighbours show no slope


@dataclass(frozen=True, eq=False)
class Coarse:
    geometry: Geometry  # with the same sensors, and no constraints
    nodes: np.ndarray  # [C] each node's number in the whole drawing
    _lift: sparse.csr_array  # [N, C]
    _movable: np.ndarray  # [N, 3]

    def lifted(self, fields: np.ndarray) -> np.ndarray:
        """Fields [K,C,3] on the whole drawing [K,N,3]."""
        whole = np.empty((len(fields), *self._movable.shape))
        for field, out in zip(fields, whole, strict=True):
            np.multiply(self._lift @ field, self._movable, out=out)
        return whole


def coarsened(geometry: Geometry, joints: int, keep: np.ndarray | None = None) -> Coarse:
    """The drawing with about this many joints, besides those of its sensors and of the nodes to `keep`."""
    graph = graph_of(geometry)
    count = len(graph.positions)
    keep = geometry.sensor_nodes if keep is None else np.r_[geometry.sensor_nodes, keep]
    kept = np.union1d(_one_a_cell(graph, joints), graph.joint_of[keep])
    lines = sparse.csr_array((graph.lengths, graph.edges.T.astype(np.int32)), (count, count))
    region = np.searchsorted(kept, dijkstra(lines, False, kept, return_predecessors=True, min_only=True)[2])
    ends = region[graph.edges]
    ends = np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]) @ [len(kept), 1])
    edges = np.stack(np.divmod(ends, len(kept)), 1)
    nodes = np.unique(graph.joint_of, return_index=True)[1][kept]
    nodes[region[graph.joint_of[keep]]] = keep  # of nodes in one place, the one that was named
    coarse = Geometry(
        geometry.nodes[nodes], edges, graph.fixed[kept], region[graph.sensor_joints], geometry.sensor_directions
    )
    lift = _interpolation(graph.positions, kept, region, edges)
    return Coarse(coarse, nodes, lift[graph.joint_of], ~graph.restrained[graph.joint_of])


def _one_a_cell(graph: Graph, most: int) -> np.ndarray:
    """In each cell, the most central joint of each part and each kind of support."""
    kinds = 8 * graph.parts.astype(int) + graph.fixed @ [1, 2, 4]
    extent, size = graph.positions.max(0), graph.typical_length
    while True:
        places = graph.positions / np.where(extent > _FLAT, np.minimum(size, _WIDEST_CELL * extent), np.inf)
        cells = places.astype(int)
        keys = np.ravel_multi_index(cells.T, cells.max(0) + 1) + kinds * np.prod(cells.max(0) + 1.0)
        excess = len(np.unique(keys)) / most
        if excess <= 1 or size > 1:
            break
        size *= max(excess ** (1 / 3), _LEAST_GROWTH)
    order = ((places - cells - 0.5) ** 2).sum(1).argsort(kind="stable")
    return order[np.unique(keys[order], return_index=True)[1]]


def _interpolation(positions: np.ndarray, kept: np.ndarray, region: np.ndarray, edges: np.ndarray) -> sparse.csr_array:
    """[J, C] from the kept joints to all."""
    count, (own, other) = len(kept), np.vstack([edges, edges[:, ::-1]]).T
    steps = positions[kept[other]] - positions[kept[own]]
    weighted = steps / (steps**2).sum(1, keepdims=True)
    spread = np.tile(_RIDGE * np.eye(3), (count, 1, 1))
    np.add.at(spread, own, weighted[:, :, None] * steps[:, None])
    shares = np.linalg.solve(spread[own], weighted[..., None]).ravel()
    rows = (3 * own[:, None] + np.arange(3)).ravel()
    places = np.r_[rows, rows], np.r_[other, own].repeat(3)
    slopes = sparse.csr_array((np.r_[shares, -shares], places), (3 * count, count))

    joints, offsets = np.arange(len(positions)), positions - positions[kept[region]]
    places = joints.repeat(3), (3 * region[:, None] + np.arange(3)).ravel()
    reach = sparse.csr_array((offsets.ravel(), places), (len(joints), 3 * count))
    return sparse.csr_array((np.ones(len(joints)), (joints, region)), (len(joints), count)) + reach @ slopes
