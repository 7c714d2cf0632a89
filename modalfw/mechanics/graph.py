"""A drawing made fit to compute on: one joint a place, no doubled lines, nothing adrift, and of unit size.

What is adrift is tied in by edges of the Gabriel graph (Gabriel and Sokal, 1969): joints p and q are joined unless a
third, r, lies in or on the sphere between them, that is, unless (q - p)' (r - p) >= |r - p|^2.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from modalfw.data.geometry import Geometry

# All chosen.
_SAME_PLACE = 1e-7  # of the drawing's size
_NEIGHBOURS = 14  # considered for a joint that has to be tied in
_ON_SPHERE = 1e-6  # relative; so that rounding draws no diagonals in a square grid
_ALONG_AXIS = 1e-6  # a direction with a smaller cosine does not measure an axis
_KEPT_GRAPHS = 8


@dataclass(frozen=True, eq=False)
class Graph:
    """Joints are sorted by position, so nothing built on a graph depends on the order of the nodes."""

    joint_of: np.ndarray  # [N] each node's joint
    positions: np.ndarray  # [J, 3] from 0 to 1 along the longest side
    edges: np.ndarray  # [E, 2] each once
    adjacency: sparse.csr_array  # [J, J]
    parts: np.ndarray  # [J] the number of each joint's connected part
    fixed: np.ndarray  # [J, 3]
    restrained: np.ndarray  # [J, 3] `fixed`, less what a sensor measures: a reading overrules the drawing
    sensor_joints: np.ndarray  # [S]
    sensor_directions: np.ndarray  # [S, 3]

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.adjacency.indptr)

    @cached_property
    def spans(self) -> np.ndarray:
        """[E, 3] from each edge's first joint to its second."""
        return self.positions[self.edges[:, 1]] - self.positions[self.edges[:, 0]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.sqrt((self.spans**2).sum(1))

    @cached_property
    def typical_length(self) -> float:
        return float(np.sort(self.lengths)[len(self.edges) // 2]) if len(self.edges) else 1.0

    def per_joint(self, values: np.ndarray) -> np.ndarray:
        """[J] the sum of values [E] over each joint's edges."""
        return np.bincount(self.edges.ravel(), np.repeat(values, 2), len(self.positions))


def supports(fixed: np.ndarray) -> np.ndarray:
    """[J] the joints on a support. An axis that is fixed everywhere only makes the drawing plane."""
    return (fixed & ~fixed.all(0)).any(1)


@dataclass(frozen=True)
class _ByContent:
    content: tuple[bytes, ...]
    geometry: Geometry = field(compare=False)


def graph_of(geometry: Geometry) -> Graph:
    """Equal drawings share one graph, since the stages ask in turn, and the records of one structure ask again."""
    arrays = geometry.nodes, geometry.edges, geometry.fixed, geometry.sensor_nodes, geometry.sensor_directions
    return _graph_of(_ByContent(tuple(array.tobytes() for array in arrays), geometry))


@lru_cache(maxsize=_KEPT_GRAPHS)
def _graph_of(key: _ByContent) -> Graph:
    geometry = key.geometry
    corner = geometry.nodes.min(0)
    places = (geometry.nodes - corner) / ((geometry.nodes.max(0) - corner).max() or 1.0)
    cells = np.round(places / _SAME_PLACE)
    order = np.lexsort(cells.T)
    first = np.concatenate([[True], (cells[order[1:]] != cells[order[:-1]]).any(1)])
    joint_of = np.empty(len(places), int)
    joint_of[order] = first.cumsum() - 1
    positions = places[order[first]]
    fixed = np.logical_or.reduceat(geometry.fixed[order], np.flatnonzero(first))
    sensor_joints = joint_of[geometry.sensor_nodes]

    anchored = supports(fixed)
    anchored[sensor_joints] = True
    edges = _distinct(joint_of[geometry.edges], len(positions))
    while True:
        adjacency = _adjacency(edges, len(positions))
        parts = connected_components(adjacency, connection="strong")[1]
        adrift = ((np.bincount(parts, anchored) == 0) | (np.bincount(parts) == 1))[parts]
        if not (parts.any() and adrift.any()):
            break
        edges = _distinct(np.vstack([edges, _ties(positions, parts, adrift)]), len(positions))
    restrained = _unmeasured(fixed, sensor_joints, geometry.sensor_directions)
    return Graph(
        joint_of, positions, edges, adjacency, parts, fixed, restrained, sensor_joints, geometry.sensor_directions
    )


def _unmeasured(fixed: np.ndarray, joints: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """An oblique sensor on a joint that can move in its direction is taken to measure that motion alone."""
    reach = np.abs(directions) > _ALONG_AXIS
    sensor, axis = np.nonzero(reach & ~(reach & ~fixed[joints]).any(1, keepdims=True))
    restrained = fixed.copy()
    restrained[joints[sensor], axis] = False
    return restrained


def _distinct(edges: np.ndarray, count: int) -> np.ndarray:
    low, high = edges.min(1), edges.max(1)
    return np.stack(np.divmod(np.unique((low * count + high)[low != high]), count), 1)


def _adjacency(edges: np.ndarray, count: int) -> sparse.csr_array:
    rows, columns = np.divmod(np.sort((edges * count + edges[:, ::-1]).ravel()), count)
    starts = np.searchsorted(rows, np.arange(count + 1))
    return sparse.csr_array((np.ones(len(rows)), columns.astype(np.int32), starts.astype(np.int32)), (count, count))


def _ties(positions: np.ndarray, parts: np.ndarray, adrift: np.ndarray) -> np.ndarray:
    """[E, 2] lines from lone joints, and from parts with neither a support nor a sensor, to their neighbours."""
    from scipy.spatial import KDTree

    joints = np.flatnonzero(adrift)
    near = KDTree(positions).query(positions[joints], min(len(positions), _NEIGHBOURS + 1))[1][:, 1:]
    offsets = positions[near] - positions[joints, None]
    products = offsets @ offsets.transpose(0, 2, 1)
    clear = (products >= (1 - _ON_SPHERE) * products.diagonal(0, 1, 2)[:, None]).sum(2) == 1
    joint, neighbour = np.nonzero(clear & (parts[near] != parts[joints, None]))
    if len(joint):
        return np.stack([joints[joint], near[joint, neighbour]], 1)

    # A far cluster gets one line, to whatever is nearest.
    own = parts == parts[joints[0]]
    distances, nearest = KDTree(positions[~own]).query(positions[own])
    closest = np.round(distances / _SAME_PLACE).argmin()
    return np.array([[np.flatnonzero(own)[closest], np.flatnonzero(~own)[nearest[closest]]]])
