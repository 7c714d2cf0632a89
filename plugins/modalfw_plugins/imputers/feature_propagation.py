"""Feature Propagation: known values diffuse over the graph, which makes the rest as smooth as it can be.

With A the adjacency, D the degrees, x_0 what is known, and P the projection on what is not:

    x_(i+1) = P D^-1/2 A D^-1/2 x_i + x_0

From Rossi et al., "On the unreasonable effectiveness of feature propagation in learning on graphs with missing node
features", 2022 (arXiv 2111.12128). There P is a mask; here it is a projection at each joint, for oblique sensors.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from modalfw import Geometry, Setup, option
from modalfw.mechanics import Graph, graph_of

_DENSE_SIZE = 150  # chosen: up to here, a dense product is the faster
_KEPT_DRAWINGS = 4  # chosen
_PARALLEL = 1e-2  # chosen: sensors within about a degree of each other are duplicates, whose difference is noise


@dataclass(frozen=True)
class Options:
    iterations: int = option(40, "Steps of diffusion.", above=0)


class FeaturePropagation:
    """Supports are known to be zero. At a sensor only the measured direction is known; the others diffuse freely."""

    def __init__(self, setup: Setup) -> None:
        self.iterations = setup.parse(Options).iterations

    def impute(self, geometry: Geometry, values: np.ndarray) -> np.ndarray:
        graph, axes, count = graph_of(geometry), geometry.observed_axes, len(geometry.sensor_nodes)
        if len(graph.positions) * np.count_nonzero(axes) <= _DENSE_SIZE:  # it is linear, so each sensor is spread once
            field = _kept_influences(graph, self.iterations, *axes) @ np.transpose(values)
        elif len(values) > count:
            field = _diffused(graph, axes, np.eye(count), self.iterations) @ np.transpose(values)
        else:
            field = _diffused(graph, axes, values, self.iterations)
        fields = np.zeros((len(values), *geometry.nodes.shape))
        fields[..., axes] = field.reshape(len(graph.positions), axes.sum(), len(values))[graph.joint_of].transpose(
            2, 0, 1
        )
        return fields


@lru_cache(maxsize=_KEPT_DRAWINGS)  # for the next record of the same structure
def _kept_influences(graph: Graph, iterations: int, *axes: bool) -> np.ndarray:
    return _diffused(graph, np.array(axes), np.eye(len(graph.sensor_joints)), iterations)


def _diffused(graph: Graph, axes: np.ndarray, values: np.ndarray, iterations: int) -> np.ndarray:
    """[J * axes, K]"""
    known, unknown = _split(graph, axes, values)
    step, field = _step(graph, unknown), known
    for _ in range(iterations):
        field = step.dot(field)
        field += known
    return field


def _split(graph: Graph, axes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known part of the field [J * axes, K], and each joint's projection [J, axes, axes] on what is unknown."""
    movable = ~graph.restrained[:, axes]
    measured = np.flatnonzero(np.bincount(graph.sensor_joints))
    directions = graph.sensor_directions[:, axes] * movable[graph.sensor_joints]
    directions = (measured[:, None] == graph.sensor_joints)[:, :, None] * directions  # [measured, S, axes]
    inverse = np.linalg.pinv(directions, _PARALLEL) * movable[measured, :, None]
    known, unknown = np.zeros((*movable.shape, len(values))), movable[:, :, None] * np.eye(movable.shape[1])
    known[measured] = inverse @ np.transpose(values)
    unknown[measured] -= inverse @ directions
    return known.reshape(movable.size, len(values)), unknown


def _step(graph: Graph, unknown: np.ndarray) -> np.ndarray | sparse.csr_array:
    """[J * axes, J * axes] one diffusion, which leaves out what is known."""
    (joints, axes, _), neighbours = unknown.shape, graph.adjacency.indices
    own = np.repeat(np.arange(joints), graph.degrees)
    blocks = unknown[own] / np.sqrt(graph.degrees[own] * graph.degrees[neighbours])[:, None, None]
    size = joints * axes
    if size > _DENSE_SIZE:
        step = sparse.bsr_array((blocks, neighbours, graph.adjacency.indptr), (size, size)).tocsr()
        step.eliminate_zeros()
        return step
    matrix = np.zeros((joints, axes, joints, axes))
    matrix[own, :, neighbours] = blocks
    return matrix.reshape(size, size)
