"""What the network sees of a drawing and its modes. None of it depends on order, sign, scale or unit.

A joint's orientation tensor is the mean of t t' over the unit vectors t of its members. Every constant is chosen, and
the shipped weights were trained with them. The offset and the factor on a feature only bring it near unit size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modalfw import Geometry, Mode
from modalfw.mechanics import Bases, Graph, graph_of, sensed_bases, supports

JOINT_FEATURES = 12
_MOST_STD = 10  # of a reading, on the scale of `sensor_shape`
_MOST_DEGREE, _FINEST_MESH = 16, 0.02  # beyond these, all look the same; the second is a share of the drawing's size
_COMPARED_SHAPES = 32  # of each model, in a shape's expected error
_SMOOTH_SHAPES, _USUAL_NOISE = 4, 1e-4  # a smooth motion is mostly of so many; the variance of its readings
_KEPT_DRAWINGS = 4
_TINY_LENGTH, _TINY = 1e-9, 1e-300


@dataclass(frozen=True)
class Readings:
    """The modes as measured, each scaled to a unit mean square."""

    values: np.ndarray  # [M, S]
    variances: np.ndarray  # [M, S] zero where unknown
    frequencies_hz: np.ndarray  # [M]

    @classmethod
    def of(cls, modes: Sequence[Mode]) -> "Readings":
        values = np.array([mode.sensor_shape for mode in modes])
        unknown = np.zeros(values.shape[1])
        deviations = np.array([unknown if mode.sensor_shape_std is None else mode.sensor_shape_std for mode in modes])
        variances = np.where(np.isfinite(deviations), deviations, 0).clip(0, _MOST_STD) ** 2
        return cls.scaled(values, variances, np.array([mode.frequency_hz for mode in modes]))

    @classmethod
    def scaled(cls, values: np.ndarray, variances: np.ndarray, frequencies_hz: np.ndarray) -> "Readings":
        power = (values**2).mean(1, keepdims=True)
        return cls(values / np.sqrt(power), variances / power, frequencies_hz)


@dataclass(frozen=True)
class SensedDrawing:
    """All that follows from a drawing and its sensors, whatever they record."""

    graph: Graph
    bases: Bases
    at_sensors: np.ndarray  # [H, R, S]
    visible_power: np.ndarray  # [H, R] each shape's mean square along the observed axes
    inner_products: np.ndarray  # [H R', H R'] of the lowest shapes, along those axes
    unmeasured_share: float  # of the free translations along those axes
    unseen_share: float  # of any smooth motion, which these sensors leave unknown
    joint_features: np.ndarray  # [J, JOINT_FEATURES - 1]

    @staticmethod
    def of(geometry: Geometry) -> "SensedDrawing":
        return _sensed(graph_of(geometry), *geometry.observed_axes)

    def network_inputs(self, readings: Readings, imputed: np.ndarray) -> dict[str, np.ndarray]:
        """The arguments of `ShapeNetwork.forward` for one record, without the batch axis."""
        graph = self.graph
        spread = np.empty((len(imputed), len(graph.positions)))
        spread[:, graph.joint_of] = np.einsum("mna,mna->mn", imputed, imputed)
        spread = np.sqrt(spread / np.maximum(spread.max(1, keepdims=True), _TINY))
        log_frequencies = np.log(readings.frequencies_hz)
        floats = {
            "joints": np.column_stack([self.joint_features, 2 * spread.mean(0)]),
            "spread": spread,
            "joint_mask": np.ones(len(graph.positions)),
            "edge_mask": np.ones(len(graph.edges)),
            "at_sensors": self.at_sensors,
            "visible_power": self.visible_power,
            "log_stiffness": self.bases.log_stiffness,
            "basis_mask": self.bases.present,
            "values": readings.values,
            "variances": readings.variances,
            "sensor_mask": np.ones(len(graph.sensor_joints)),
            "log_frequencies": log_frequencies - log_frequencies.min(),
            "mode_mask": np.ones(len(imputed)),
        }
        indices = {"edges": graph.edges, "sensor_joints": graph.sensor_joints}
        return {name: np.asarray(value, np.float32) for name, value in floats.items()} | indices


@lru_cache(maxsize=_KEPT_DRAWINGS)  # for the next record of the same structure
def _sensed(graph: Graph, *observed: bool) -> SensedDrawing:
    axes = np.array(observed)
    bases = sensed_bases(graph, axes)
    visible = bases.shapes[..., axes].reshape(*bases.present.shape, -1)
    lowest = visible[:, :_COMPARED_SHAPES].reshape(-1, visible.shape[2]).astype(float)
    at_sensors, inner_products = bases.read(graph.sensor_joints, graph.sensor_directions), lowest @ lowest.T
    return SensedDrawing(
        graph,
        bases,
        at_sensors,
        np.einsum("hrj,hrj->hr", visible, visible) / len(graph.positions),
        inner_products,
        max(1 - len(graph.sensor_joints) / np.count_nonzero(~graph.restrained & axes), 0),
        _unseen_share(at_sensors[:, :_COMPARED_SHAPES], inner_products),
        _joint_features(graph, axes),
    )


def _unseen_share(at_sensors: np.ndarray, inner_products: np.ndarray) -> float:
    """The posterior's variance over the prior's, for a prior that knows nothing of the mode."""
    models, size, count = at_sensors.shape
    variances = np.tile(1 / (1 + (np.arange(size) / _SMOOTH_SHAPES) ** 3), models)
    seen = at_sensors.reshape(-1, count)
    cross = variances[:, None] * seen
    noise = _USUAL_NOISE * variances.sum() * np.eye(count)
    explained = np.linalg.solve(seen.T @ cross + noise, cross.T @ inner_products @ cross).trace()
    return 1 - explained / (variances @ inner_products.diagonal() + _TINY)


def _joint_features(graph: Graph, observed_axes: np.ndarray) -> np.ndarray:
    """How members meet at each joint, and what holds it. The last feature, how much it seems to move, is not here."""
    count, degrees = len(graph.positions), np.maximum(graph.degrees, 1)
    along = graph.spans / graph.lengths[:, None]
    products = (along[:, :, None] * along[:, None]).reshape(-1, 9)
    orientation = np.zeros((count, 9))
    np.add.at(orientation, graph.edges, products[:, None])
    orientation /= degrees[:, None]
    features = {
        "members": np.log(np.minimum(degrees, _MOST_DEGREE)) - 1,
        "length": np.tanh(np.log(graph.per_joint(graph.lengths) / (degrees * graph.typical_length) + _TINY_LENGTH)),
        "mesh": np.full(count, np.log(max(graph.typical_length, _FINEST_MESH)) + 3),
        "straightness": 2 * (orientation**2).sum(1) - 1,  # 1 on a line, 0 in a plane, less in space
        "uprightness": 2 * orientation[:, 8] - 1,
        "measured_along_members": 2 * orientation[:, ::4] @ observed_axes / observed_axes.sum() - 1,
        "braced": graph.per_joint(_in_triangle(graph)) / degrees,
        "supported": supports(graph.fixed) * 2.0,
        "held_where_observed": graph.fixed @ observed_axes / observed_axes.sum(),
        "has_sensor": np.bincount(graph.sensor_joints, minlength=count) > 0,
        "observed_axes": np.full(count, observed_axes.sum() - 1.5),
    }
    return np.array(list(features.values())).T


def _in_triangle(graph: Graph) -> np.ndarray:
    """[E] True for the edges whose two joints share a neighbour: the mark of a braced structure."""
    count, (first, second) = len(graph.positions), graph.edges.T
    swap = graph.degrees[first] > graph.degrees[second]  # try the neighbours of the end that has fewer
    first, second = np.where(swap, second, first), np.where(swap, first, second)
    tries = graph.degrees[first]
    edge = np.repeat(np.arange(len(first)), tries)
    third = graph.adjacency.indices[
        np.arange(len(edge)) + (graph.adjacency.indptr[first] - tries.cumsum() + tries)[edge]
    ]
    known = np.repeat(np.arange(count), graph.degrees) * count + graph.adjacency.indices
    wanted = second[edge] * count + third
    return np.bincount(edge, known.take(np.searchsorted(known, wanted), mode="clip") == wanted, len(first)) > 0
