"""Nominal elastic models of a drawing, which says where members run but not what they are.

Members have EA = 1 and unit mass a length, lumped at their ends. In a frame they are the beams of `frames.py`, with
EI = r^2 for a radius of gyration r. In a membrane they resist any difference of their ends' translations with 1 / L.
An elastic foundation, the bedding b, holds whatever the supports leave loose. A model solves

    (K + b M) u = f

which shifts every squared frequency by b and changes no shape. Reverse Cuthill-McKee ordering keeps the matrix banded.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from modalfw.mechanics.frames import TORSION_OVER_BENDING, deformations
from modalfw.mechanics.graph import Graph, supports

_END_DIFFERENCE = np.hstack([-np.eye(3), np.eye(3)])  # a membrane's deformations

# All chosen. The shipped shape encoder was trained with them.
_SECTIONS = (0.04, np.inf), (0.45, 0.4)  # slender and stocky: r in typical members, and GA over EA
_MEMBRANE_BEDDING = 0.3  # a frame's is its EI; both lie well below the first mode of a unit cantilever
_ROTATION_BEDDING = 1e-8  # of the bedding, since rotations have no mass
_SHORTEST = 0.05  # of the typical member: a shorter one is no stiffer
_UPRIGHT = 0.9  # a column rises by more than this share of its length
_UNEVENNESS, _UNEVENNESS_BY_AXIS = 0.03, [1.0, 0.43, 0.71]  # of the masses, from one end of the drawing to the other
_MASS_BY_DIRECTION = [1, 1.02, 1.05]
_LEAST_EXTENT = 1e-3  # a drawing is flat along an axis with less
_NEGLIGIBLE = 1e-9  # in a member's deformations
_RIDGE = 1e-14  # of the diagonal
_WIDEST_BAND = 400  # beyond this, a general sparse factorisation is the smaller


@dataclass(frozen=True)
class Model:
    """A structure whose translations are numbered 0 to F - 1, alike in all the models of one drawing."""

    free: np.ndarray  # [F] each translation's place in a flattened [J, 3]
    masses: np.ndarray  # [F] zero for those that this model holds
    total_mass: float
    bedding: float  # the squared natural frequency of rigid motion
    deflect: Callable[[np.ndarray], np.ndarray]  # loads [K, F] to displacements [K, F]


def nominal_models(graph: Graph, observed_axes: np.ndarray) -> list[Model]:
    """Three readings of one drawing.

    A frame of slender members is right for beams and grillages, and for trusses, where stretching takes over. A frame
    of stocky members stands in for the bracing and slabs that a sketch leaves out. A membrane knows nothing of
    mechanics: it is smoothness along the lines, which is also what a shear building has.
    """
    order = reverse_cuthill_mckee(graph.adjacency, symmetric_mode=True)
    lengths = np.maximum(graph.lengths, _SHORTEST * graph.typical_length)
    masses, clamped, stiffness = _masses(graph, lengths), _clamped(graph), 1 / lengths
    rows = deformations(graph.spans)
    free = ~np.hstack([graph.fixed, clamped[:, None].repeat(3, 1)])
    free, stretched = free & coupled(rows, free, observed_axes), ~graph.restrained & observed_axes
    moving = np.flatnonzero(free[:, :3] | stretched)
    frame, membrane = (_Assembly(graph, order, own, moving, masses) for own in (free, stretched))

    models = []
    for gyration, shear in _SECTIONS:
        bending = (gyration * graph.typical_length) ** 2
        rigidities = stiffness[:, None] * [1, TORSION_OVER_BENDING * bending, *[bending] * 4]
        rigidities[:, 4:] *= (3 * graph.lengths**2 / (lengths**2 + 12 * bending / shear))[:, None]
        models.append(frame.model(rows, rigidities, bending))
    return [*models, membrane.model(_END_DIFFERENCE[None], stiffness[:, None], _MEMBRANE_BEDDING)]


def _clamped(graph: Graph) -> np.ndarray:
    """[J] the supports that also hold rotations, which no drawing states: a column's foot, or a part's only one."""
    supported = supports(graph.fixed)
    upright = graph.per_joint(np.abs(graph.spans[:, 2]) > _UPRIGHT * graph.lengths) > 0
    return supported & ((upright & (graph.degrees == 1)) | (np.bincount(graph.parts, supported) == 1)[graph.parts])


def _masses(graph: Graph, lengths: np.ndarray) -> np.ndarray:
    """[J, 3] half of each member at each end, slightly uneven so that symmetry leaves no two modes tied."""
    across = graph.positions / np.maximum(graph.positions.max(0), _LEAST_EXTENT)
    unevenness = _UNEVENNESS * across**2 @ _UNEVENNESS_BY_AXIS
    lumped = np.maximum(graph.per_joint(lengths / 2), _SHORTEST * graph.typical_length)
    return np.outer(lumped * (1 + unevenness), _MASS_BY_DIRECTION)


def coupled(rows: np.ndarray, free: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """[6] the translations and rotations that the observed axes can set moving. A plane drawing needs three."""
    moves = ((np.abs(rows.reshape(-1, 2, 6)[:, 0]) > _NEGLIGIBLE) & free.any(0)).astype(float)
    links = moves.T @ moves + np.eye(6) > 0
    return np.linalg.matrix_power(links, len(links) - 1)[:3][observed].any(0)


class _Assembly:
    """Where the members' matrices go in the structure's, for one choice of free motions [J, 3 or 6].

    What is held has the number -1: a last equation, which stands apart.
    """

    def __init__(
        self, graph: Graph, order: np.ndarray, free: np.ndarray, moving: np.ndarray, masses: np.ndarray
    ) -> None:
        self.size, self.moving = np.count_nonzero(free) + 1, moving
        numbers, ordered = np.empty(free.shape, int), free[order]
        numbers[order] = ordered.cumsum().reshape(free.shape) * ordered - 1
        self.translations = numbers[:, :3].ravel()[moving]
        self.masses = masses.ravel()[moving] * (self.translations >= 0)
        used = np.asarray(free.any(0))
        self.total_mass = self.masses.sum() / max(np.count_nonzero(used[:3]), 1)
        self.used = np.concatenate([used, used])
        ends = numbers[:, used][graph.edges].reshape(len(graph.edges), 2 * np.count_nonzero(used))
        below = ends[:, :, None] - ends[:, None, :]
        self.entries = np.flatnonzero((below >= 0) & (ends[:, None, :] >= 0))
        self.columns = ends.repeat(ends.shape[1], 0).ravel()[self.entries]
        self.offsets = below.ravel()[self.entries]
        self.width = int(self.offsets.max(initial=0)) + 1

    def model(self, rows: np.ndarray, rigidities: np.ndarray, bedding: float) -> Model:
        """Members deform by `rows` against `rigidities`."""
        rows = rows[:, :, self.used]
        values = (rows.transpose(0, 2, 1) @ (rigidities[:, :, None] * rows)).ravel()[self.entries]
        springs = np.full(self.size, _ROTATION_BEDDING * bedding)
        springs[self.translations] = bedding * self.masses
        springs[-1] = 1
        solve = (self._banded if self.width <= _WIDEST_BAND else self._sparse)(values, springs)

        def deflect(loads: np.ndarray) -> np.ndarray:
            padded = np.zeros((len(loads), self.size))
            padded[:, self.translations] = loads
            padded[:, -1] = 0
            return solve(padded.T).T.take(self.translations, 1)

        return Model(self.moving, self.masses, self.total_mass, bedding, deflect)

    def _banded(self, values: np.ndarray, springs: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        band = np.bincount(self.columns * self.width + self.offsets, values, self.size * self.width)
        band = band.reshape(self.size, self.width).T.astype(float, copy=False)
        band[0] += springs + _RIDGE * band[0]
        factor, failed = lapack.dpbtrf(band, lower=1, overwrite_ab=1)
        if failed:  # rounding, in a very slender drawing without supports
            return self._sparse(values, springs)
        return lambda loads: lapack.dpbtrs(factor, loads, lower=1, overwrite_b=1)[0]

    def _sparse(self, values: np.ndarray, springs: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        from scipy.sparse.linalg import splu

        lower = sparse.csc_array((values, (self.columns + self.offsets, self.columns)), (self.size, self.size))
        matrix = lower + lower.T + sparse.diags_array(springs - (1 - _RIDGE) * lower.diagonal())
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
