"""A polyharmonic spline in space through the sensors and the supports.

Reading j is y_j, at the point p_j and along the direction d_j; a support reads zero. The field is

    u(x) = sum over j of w_j d_j |x - p_j|^3 + a + B x

where d_j' u(p_j) = y_j, and the weights w are orthogonal to every linear field. This is the spline of Duchon, "Splines
minimizing rotation-invariant semi-norms in Sobolev spaces", 1977, with readings that may mix the three axes. The
weights are solved for in the null space of the linear term, so points on a line or a plane need no special case.
"""

import numpy as np

from modalfw import Geometry
from modalfw.mechanics import graph_of

# All chosen.
_FLAT = 1e-3  # points this close to a line or plane say nothing about the slope across it
_DUPLICATE = 1e-13  # of the largest cubed distance: patterns with less energy are differences of duplicate sensors
_CHUNK = 1 << 20  # distances held at a time
_TINY = 1e-12


class Spline:
    """Along a line this is the natural cubic spline. Each separate part of the drawing has its own."""

    def impute(self, geometry: Geometry, values: np.ndarray) -> np.ndarray:
        graph = graph_of(geometry)
        positions, parts, free = graph.positions, graph.parts, ~graph.restrained
        sensor_parts = parts[graph.sensor_joints]
        directions = graph.sensor_directions * free[graph.sensor_joints]
        influence = np.zeros((len(sensor_parts), *free.shape))
        for part in np.unique(sensor_parts):
            joints, sensors = np.flatnonzero(parts == part), np.flatnonzero(sensor_parts == part)
            support, axis = np.nonzero(~free[joints] & directions[sensors].any(0))
            points = positions[np.r_[graph.sensor_joints[sensors], joints[support]]]
            along = np.vstack([directions[sensors], np.eye(3)[axis]])
            influence[np.ix_(sensors, joints)] = _cardinal_splines(points, along, len(sensors), positions[joints])
        return np.tensordot(values, (influence * free)[:, graph.joint_of], 1)


def _cardinal_splines(points: np.ndarray, along: np.ndarray, count: int, targets: np.ndarray) -> np.ndarray:
    """[count, targets, 3] the splines that are 1 at one of the first points, along its direction, and 0 at the rest."""
    # Each axis has its own origin amid its own points, so that a slope which they leave open is zero.
    shares = along**2
    origins = shares.T @ points / np.maximum(shares.sum(0), _TINY)[:, None]

    def linear(at: np.ndarray) -> np.ndarray:
        return np.concatenate([np.ones((len(at), 3, 1)), at[:, None] - origins], 2)

    trend = (along[:, :, None] * linear(points)).reshape(len(points), 3 * 4)
    left, sizes, right = np.linalg.svd(trend)
    rank = int((sizes > _FLAT * sizes[0]).sum())
    kernel, null_space = _cubed_distances(points, points) * (along @ along.T), left[:, rank:]
    energies, patterns = np.linalg.eigh(null_space.T @ kernel @ null_space)
    distinct = energies > _DUPLICATE * kernel.max()  # so duplicates are averaged
    patterns = null_space @ patterns[:, distinct]
    weights = (patterns / energies[distinct]) @ patterns[:count].T
    slopes = (right[:rank].T / sizes[:rank]) @ left[:, :rank].T @ (np.eye(len(points), count) - kernel @ weights)

    loads = (along[:, :, None] * weights[:, None]).reshape(len(points), -1)
    chunks = np.array_split(targets, 1 + len(targets) * len(points) // _CHUNK)
    curved = np.vstack([_cubed_distances(chunk, points) @ loads for chunk in chunks]).reshape(-1, 3, count)
    return curved.transpose(2, 0, 1) + np.einsum("nak,aks->sna", linear(targets), slopes.reshape(3, 4, count))


def _cubed_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((first[:, None] - second) ** 2).sum(-1) ** 1.5
