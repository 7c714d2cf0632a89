"""The lowest modes of the nominal models, as far as the sensors can see them.

They are load-dependent Ritz vectors (Wilson, Yuan and Dickens, "Dynamic analysis by direct superposition of Ritz
vectors", 1982), started from a unit load F at each sensor:

    X_1 = K^-1 F        X_(i+1) = K^-1 M X_i

This is block Lanczos with full reorthogonalisation. Unlike the source, it makes the vectors orthonormal in K, so that
X' K X = I and the eigenvalues of X' M X are the inverse squared frequencies. The span holds the static deflections, so
the higher modes that it leaves out are still accounted for.
"""

from dataclasses import dataclass

import numpy as np

from modalfw import Geometry
from modalfw.mechanics import Model, graph_of, nominal_models

# All chosen.
_WANTED_VECTORS, _LEAST_STEPS, _MOST_STEPS = 18, 2, 8  # a step adds one vector for each sensor
_KEPT_MODES, _KEPT_A_SENSOR = 24, 1.5  # whichever gives more
_DEPENDENT, _ROUNDING = 1e-11, 1e-15  # a new direction needs more energy: beside its block's largest, and in all
_LEAST_FLEXIBILITY = 1e-12  # beside the first mode's
_RIGID_MARGIN = 1e-5  # a squared frequency this near the bedding's is a rigid motion
_TINY = 1e-300


@dataclass(frozen=True)
class Bases:
    """R shapes from each of H models, in rising stiffness. A model that has fewer is padded with zeros."""

    shapes: np.ndarray  # [H, R, J, 3] on the joints, of unit mean square by mass
    log_stiffness: np.ndarray  # [H, R] the logarithm of the squared natural frequency, 0 for rigid motion
    present: np.ndarray  # [H, R] False for padding

    def read(self, joints: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """[H, R, S] what sensors on these joints [S], in these directions [S,3], read of each shape."""
        return np.einsum("hrsa,sa->hrs", self.shapes[:, :, joints], directions)

    def combined(self, coefficients: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """[M, J, 3] the shapes summed with coefficients [M,H,R], and the models with local gains [M,H,J]."""
        by_model = coefficients.swapaxes(0, 1) @ self.shapes.reshape(*self.present.shape, -1)
        return (by_model.reshape(*by_model.shape[:2], -1, 3) * gains.swapaxes(0, 1)[..., None]).sum(0, float)


def nominal_bases(geometry: Geometry) -> Bases:
    graph = graph_of(geometry)
    joints, count = len(graph.positions), len(graph.sensor_joints)
    loads = np.zeros((joints, 3, count))
    loads[graph.sensor_joints, :, np.arange(count)] = graph.sensor_directions
    steps = int(np.clip(-(-_WANTED_VECTORS // count), _LEAST_STEPS, _MOST_STEPS))
    most = max(_KEPT_MODES, int(_KEPT_A_SENSOR * count))
    models = nominal_models(graph, geometry.observed_axes)
    found = [_ritz_modes(model, loads.reshape(-1, count)[model.free], steps, most) for model in models]
    size = max(len(stiffness) for stiffness, _ in found)
    shapes, log_stiffness = np.zeros((len(models), size, 3 * joints), np.float32), np.zeros((len(models), size))
    for index, (model, (stiffness, vectors)) in enumerate(zip(models, found, strict=True)):
        shapes[index][: len(stiffness), model.free] = vectors.T
        log_stiffness[index, : len(stiffness)] = np.log(stiffness / model.bedding)
    present = np.arange(size) < np.array([[len(stiffness)] for stiffness, _ in found])
    return Bases(shapes.reshape(len(models), size, joints, 3), log_stiffness, present)


def _ritz_modes(model: Model, loads: np.ndarray, steps: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At `most` squared angular frequencies [R] and shapes [F,R], from a load [F,S] at each sensor."""
    at_sensors = loads.T
    all_loads = all_shapes = np.zeros((len(loads), 0))
    for _ in range(steps):
        if not loads.size:
            break
        overlap = all_shapes.T @ loads
        loads = loads - all_loads @ overlap
        loads -= all_loads @ (all_shapes.T @ loads)
        shapes = model.deflect(loads)
        work = shapes.T @ loads
        scale = (work.diagonal() + (overlap**2).sum(0) + _TINY) ** -0.5
        energies, mixes = np.linalg.eigh(scale[:, None] * work * scale)
        new = energies > max(_DEPENDENT * energies[-1], _ROUNDING)
        mixes = scale[:, None] * mixes[:, new] / np.sqrt(energies[new])
        shapes = shapes @ mixes
        all_loads, all_shapes = np.hstack([all_loads, loads @ mixes]), np.hstack([all_shapes, shapes])
        loads = model.masses[:, None] * shapes
    flexibility, mixes = np.linalg.eigh(all_shapes.T @ (model.masses[:, None] * all_shapes))
    kept = np.flatnonzero(flexibility > _LEAST_FLEXIBILITY * flexibility.max(initial=0))[::-1][:most]
    total = model.masses.sum() / max(len(np.unique(model.free % 3)), 1)
    stiffness, shapes = 1 / flexibility[kept], all_shapes @ (mixes[:, kept] * np.sqrt(total / flexibility[kept]))
    # Rigid motions tie, so rounding would choose their mixes. Take those that the sensors see most and least of.
    rigid = stiffness < (1 + _RIGID_MARGIN) * model.bedding
    if np.count_nonzero(rigid) > 1:
        shapes[:, rigid] = shapes[:, rigid] @ np.linalg.svd(at_sensors @ shapes[:, rigid])[2].T
    return stiffness, shapes
