"""The lowest modes of the nominal models, and the prior under which a real mode is a sum of them.

They are load-dependent Ritz vectors (Wilson, Yuan and Dickens, "Dynamic analysis by direct superposition of Ritz
vectors", 1982), started from some loads F, such as a unit load at each sensor:

    X_1 = K^-1 F        X_(i+1) = K^-1 M X_i

This is block Lanczos with full reorthogonalisation. Unlike the source, it makes the vectors orthonormal in K, so that
X' K X = I and the eigenvalues of X' M X are the inverse squared frequencies. The span holds the static deflections, so
the higher modes that it leaves out are still accounted for.

A real mode that resembles the nominal mode k has Gaussian coefficients. With l a squared nominal frequency and
x = ln(l_r / l_k), the variance of shape r follows a resonance curve, with one slope above the resonance and one below:

    v_r = exp(-slope x) / (width + (l_r - l_k)^2 / (l_r l_k))
"""

from dataclasses import dataclass

import numpy as np

from modalfw.mechanics.graph import Graph
from modalfw.mechanics.nominal import Model, nominal_models

# Tuned, one at a time, for the least error against the true shapes of simulated structures.
_WIDTH, _SLOPE_ABOVE, _SLOPE_BELOW = 0.05, 0.5, 1.0

# All chosen.
_WANTED_VECTORS, _LEAST_STEPS, _MOST_STEPS = 18, 2, 8  # a step adds one vector for each sensor
_KEPT_MODES, _KEPT_A_SENSOR = 24, 1.5  # whichever gives more
_BLIND_STEPS = 3  # from random loads
_DEPENDENT, _ROUNDING = 1e-11, 1e-15  # a new direction needs more energy: beside its block's largest, and in all
_LEAST_FLEXIBILITY = 1e-12  # beside the first mode's
_RIGID_MARGIN = 1e-5  # a squared frequency this near the bedding's is a rigid motion
_RIGID_BELOW, _RIGID_GAP, _ABOVE_ALL = 0.1, 1, 30  # on the scale of `log_stiffness`
_TINY = 1e-300


@dataclass(frozen=True)
class Bases:
    """R shapes from each of H models, in rising stiffness. A model that has fewer is padded with zeros."""

    shapes: np.ndarray  # [H, R, J, 3] on the joints, of unit mean square by mass
    log_stiffness: np.ndarray  # [H, R] the logarithm of the squared natural frequency, 0 for rigid motion
    present: np.ndarray  # [H, R] False for padding

    @property
    def rigid(self) -> np.ndarray:
        """[H, R] the motions that a drawing without its supports allows, and the real structure hardly does."""
        return self.present & (self.log_stiffness < _RIGID_BELOW)

    def read(self, joints: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """[H, R, S] what sensors on these joints [S], in these directions [S,3], read of each shape."""
        return np.einsum("hrsa,sa->hrs", self.shapes[:, :, joints], directions)

    def combined(self, coefficients: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """[M, J, 3] the shapes summed with coefficients [M,H,R], and the models with local gains [M,H,J]."""
        by_model = coefficients.swapaxes(0, 1) @ self.shapes.reshape(*self.present.shape, -1)
        return (by_model.reshape(*by_model.shape[:2], -1, 3) * gains.swapaxes(0, 1)[..., None]).sum(0, float)

    def resonances(self, count: int) -> np.ndarray:
        """[H, count, R] the variances v of a mode that resembles each of the lowest shapes, of any scale."""
        first = np.min(self.log_stiffness, 1, where=self.present & ~self.rigid, initial=_ABOVE_ALL, keepdims=True)
        log_stiffness = np.where(self.rigid, first - _RIGID_GAP, self.log_stiffness)  # just below the first mode
        distance = log_stiffness[:, None] - log_stiffness[:, :count, None]
        tilt = np.exp(-_SLOPE_ABOVE * distance.clip(0) - _SLOPE_BELOW * distance.clip(None, 0))
        return self.present[:, None] * tilt / (_WIDTH + 4 * np.sinh(distance / 2) ** 2)


def sensed_bases(graph: Graph, axes: np.ndarray) -> Bases:
    """The lowest modes as far as the sensors can see them. `axes` [3] are those that they observe."""
    count = len(graph.sensor_joints)
    loads = np.zeros((count, len(graph.positions), 3))
    loads[np.arange(count), graph.sensor_joints] = graph.sensor_directions
    steps = min(max(-(-_WANTED_VECTORS // count), _LEAST_STEPS), _MOST_STEPS)
    return _ritz_modes(nominal_models(graph, axes), loads, steps, max(_KEPT_MODES, int(_KEPT_A_SENSOR * count)))


def lowest_bases(graph: Graph, axes: np.ndarray, count: int, rng: np.random.Generator) -> Bases:
    """The lowest modes along the `axes` [3], wherever the sensors are."""
    loads = rng.standard_normal((count, len(graph.positions), 3)) * axes
    return _ritz_modes(nominal_models(graph, axes), loads, _BLIND_STEPS, count)


def _ritz_modes(models: list[Model], first_loads: np.ndarray, steps: int, most: int) -> Bases:
    """At `most` shapes of each model, from loads [K,J,3]. The models go side by side, and a spent vector is zero."""
    count, free = len(first_loads), models[0].free
    start = first_loads.reshape(count, -1)[:, free]
    masses = np.array([model.masses for model in models])[:, None]
    all_loads, all_shapes = np.empty((2, len(models), steps * count, len(free)))
    loads = start * (masses > 0)
    for done in range(0, steps * count, count):
        old_loads, old_shapes, spent = all_loads[:, :done], all_shapes[:, :done].swapaxes(1, 2), _TINY
        if done:
            overlap = loads @ old_shapes
            loads -= overlap @ old_loads
            loads -= loads @ old_shapes @ old_loads
            spent = (overlap * overlap).sum(2) + _TINY
        shapes = np.array([model.deflect(own) for model, own in zip(models, loads, strict=True)])
        work = shapes @ loads.swapaxes(1, 2)
        scale = ((work.diagonal(0, 1, 2) + spent) ** -0.5)[:, None]
        energies, mixes = np.linalg.eigh(scale.swapaxes(1, 2) * work * scale)
        energies[energies <= np.maximum(_DEPENDENT * energies[:, -1:], _ROUNDING)] = np.inf
        mixes = mixes.swapaxes(1, 2) * scale / np.sqrt(energies)[..., None]
        np.matmul(mixes, loads, out=all_loads[:, done : done + count])
        loads = masses * np.matmul(mixes, shapes, out=all_shapes[:, done : done + count])

    flexibility, mixes = np.linalg.eigh((all_shapes * masses) @ all_shapes.swapaxes(1, 2))
    present = flexibility[:, ::-1] > _LEAST_FLEXIBILITY * flexibility[:, -1:]
    size = min(most, present.sum(1).max())
    present = present[:, :size]
    beddings, totals = np.array([(model.bedding, model.total_mass) for model in models]).T[..., None]
    stiffness = 1 / np.where(present, flexibility[:, ::-1][:, :size], 1 / beddings)
    scales = present * np.sqrt(totals * stiffness)
    vectors = (scales[..., None] * mixes.swapaxes(1, 2)[:, ::-1][:, :size]) @ all_shapes
    # Rigid motions tie, so rounding would choose their mixes. Take those that the loads see most and least of.
    rigid = present & (stiffness < (1 + _RIGID_MARGIN) * beddings)
    for index in np.flatnonzero(rigid.sum(1) > 1):
        tied = vectors[index, rigid[index]]
        vectors[index, rigid[index]] = np.linalg.svd(start @ tied.T)[2] @ tied
    shapes = np.zeros((len(models), size, *first_loads.shape[1:]), np.float32)
    shapes.reshape(len(models), size, first_loads[0].size)[..., free] = vectors
    return Bases(shapes, np.log(stiffness / beddings), present)
