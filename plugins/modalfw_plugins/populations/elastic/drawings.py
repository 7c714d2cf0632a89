"""Which drawings may be of one design. Their size, nodes and order play no part."""

import numpy as np

from modalfw import Geometry
from modalfw.mechanics import MOST_WORK, Skeleton, aligned_positions, graph_of, support_lines, supports

# Chosen: how far each figure may differ.
_PROPORTIONS, _DIRECTIONS, _SUPPORTS = 0.8, 0.25, 0.2
_MOST_MEMBERS = 3000
_THIN = 0.01  # of the longest side


def can_be_modelled(geometry: Geometry) -> bool:
    """Whether enough of it can move, and it is not too large."""
    graph = graph_of(geometry)
    if not 1 < len(graph.edges) <= _MOST_MEMBERS:
        return False
    return 0 < Skeleton(graph, geometry.observed_axes | (not len(geometry.sensor_nodes))).work <= MOST_WORK


def outline(geometry: Geometry) -> np.ndarray:
    """Figures of a drawing, each on a scale where those of one design differ by less than 1."""
    graph = graph_of(geometry)
    directions = (graph.spans / graph.lengths[:, None]) ** 2
    oblique = directions.max(1) < 0.9
    shares = graph.lengths @ np.c_[directions, oblique] / graph.lengths.sum()
    held = aligned_positions(graph)[supports(graph.fixed)]
    moments = np.r_[held.mean(0), held.std(0)] if len(held) else np.full(6, -1.0)
    # The number of spans, unless the supports follow the nodes, as along a plate's edge.
    places = [len(np.unique(axis.round(2))) for axis in graph.positions.T]
    spans = [len(lines) * (len(lines) < count / 2) for lines, count in zip(support_lines(graph), places, strict=True)]
    proportions = np.log(graph.positions.max(0) + _THIN) / _PROPORTIONS
    return np.r_[proportions, shares / _DIRECTIONS, moments / _SUPPORTS, np.maximum(spans, 2), graph.fixed.all(0)]


def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of outlines [..., figures]."""
    return np.abs(first - second).max(-1) < 1


def log_size(geometry: Geometry) -> float:
    return float(np.log(np.ptp(geometry.nodes, axis=0).max()))


def unevenness(geometry: Geometry) -> np.ndarray:
    """[2, 3] how far the joints lie, each way, from where even spans would put them."""
    graph = graph_of(geometry)
    offsets = graph.positions - aligned_positions(graph) * graph.positions.max(0)
    return np.array([offsets.min(0), offsets.max(0)])
