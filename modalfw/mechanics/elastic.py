"""An elastic model of a drawing, whose lowest modes can be differentiated with respect to its properties.

Each member is a beam of `frames.py`, and each joint has springs to the ground, which stand in for whatever the drawing
leaves out. So K = B' diag(k) B, where the rows of B are the members' deformations and the joints' motions, and M is
diagonal. The modes come from subspace iteration (Bathe), on a basis that also holds the static deflection under each
sensor. With r = (dK - l_i dM) u_i, for squared frequencies l and modes u of unit modal mass (Fox and Kapoor),

    d l_i = u_i' r        d u_i = -sum over j != i of u_j (u_j' r) / (l_j - l_i)

The sum runs over the whole basis, whose static part accounts for the modes above it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from modalfw.mechanics.frames import deformations
from modalfw.mechanics.graph import Graph
from modalfw.mechanics.nominal import coupled

# The columns of the properties [members, then joints, 7], which are logarithms. A joint's are per length of member.
AXIAL, TORSION, BENDING, SHEAR, MASS = 0, 1, slice(2, 4), slice(4, 6), 6  # of a member: EA, GJ, EI, GA
BEDDING, RESTRAINT = slice(0, 3), slice(3, 6)  # of a joint: against translation and rotation
PROPERTIES = 7

# All chosen.
MOST_WORK = 3e7  # of a model that is solved hundreds of times: some 300 joints in space
_SPARE_VECTORS, _COLD_SWEEPS = 4, 7
_CLOSE = 0.02  # two squared frequencies nearer than this share mix no faster, which keeps the derivative finite
_SHORTEST = 0.05  # of the typical member: a shorter one is no stiffer
_NEGLIGIBLE, _DEPENDENT, _RIDGES = 1e-9, 1e-11, (1e-14, 1e-11, 1e-8, 1e-4)


class Skeleton:
    """What a drawing fixes of its elastic model. `axes` [3] are those along which it is measured."""

    def __init__(self, graph: Graph, axes: np.ndarray) -> None:
        self.graph, joints, members = graph, len(graph.positions), len(graph.edges)
        self.parts = members + joints
        strains = deformations(graph.spans)
        free = ~np.hstack([graph.restrained, np.zeros((joints, 3), bool)])
        free &= coupled(strains, free, axes)
        order = reverse_cuthill_mckee(graph.adjacency, symmetric_mode=True)
        self.numbers = np.full(free.shape, -1)  # [J, 6] of the freedoms
        self.numbers[order] = np.where(free[order], free[order].cumsum().reshape(free.shape) - 1, -1)
        self.size = int(free.sum())

        rows = np.concatenate([strains, np.broadcast_to(np.eye(6, 12), (joints, 6, 12))])
        ends = self.numbers[np.vstack([graph.edges, np.arange(joints).repeat(2).reshape(-1, 2)])].reshape(-1, 1, 12)
        acts = (np.abs(rows) > _NEGLIGIBLE) & (ends >= 0)
        self.owners, kinds = np.nonzero(acts.any(2))  # [P] each row's part, and which of its six it is
        rows, ends, acts = rows[self.owners, kinds], ends[self.owners, 0], acts[self.owners, kinds]
        starts = np.r_[0, acts.sum(1).cumsum()]
        self.rows = sparse.csr_array((rows[acts], ends[acts], starts), (len(rows), self.size))

        row, first, second = np.nonzero(acts[:, :, None] & acts[:, None] & (ends[:, :, None] >= ends[:, None]))
        below = ends[row, first] - ends[row, second]
        self.width = int(below.max(initial=0)) + 1
        self._band = row, ends[row, second] * self.width + below, rows[row, first] * rows[row, second]

        # A row's flexibility is a sum of two terms, each a factor over a property. Only S-shaped bending has a second.
        lengths = np.maximum(graph.lengths, _SHORTEST * graph.typical_length)
        shares = graph.per_joint(lengths / 2)
        own, sways = np.r_[lengths, 1 / shares][self.owners], (self.owners < members) & (kinds >= 4)
        self._flexible = PROPERTIES * self.owners + np.array([kinds - 2 * sways, kinds])
        self._factors = np.array([np.where(sways, own / 3, own), sways * 4 / own])
        # A joint has half the mass of each of its members, and its own.
        self._joints = np.r_[graph.edges.ravel(), np.arange(joints)]
        self._massive = PROPERTIES * np.r_[np.arange(members).repeat(2), members + np.arange(joints)] + MASS
        self._shares = np.r_[lengths.repeat(2) / 2, shares]
        self._joint_of, axis = np.nonzero(free[:, :3])
        self._moving = self.numbers[self._joint_of, axis]

    @property
    def work(self) -> int:
        """About the multiplications in one sweep; 0 if too little can move for it to have modes."""
        return self.size * self.width * (self.width + 100) * (len(self._moving) > 1)

    @cached_property
    def sensing(self) -> np.ndarray:
        """[F, S] a unit load along each sensor."""
        graph = self.graph
        loads = np.zeros((self.size + 1, len(graph.sensor_joints)))
        loads[self.numbers[graph.sensor_joints, :3].T, np.arange(loads.shape[1])] = graph.sensor_directions.T
        return loads[:-1]

    def solve(self, properties: np.ndarray, count: int, near: "Solution | None" = None, sweeps: int = 1) -> "Solution":
        """At most `count` lowest modes. Starting `near` those of similar properties, a few `sweeps` are enough."""
        flexibilities = self._factors * np.exp(-properties.ravel()[self._flexible])
        rigidities, lumps = 1 / flexibilities.sum(0), self._shares * np.exp(properties.ravel()[self._massive])
        masses = np.zeros((self.size, 1))
        masses[self._moving, 0] = np.bincount(self._joints, lumps)[self._joint_of]
        row, place, product = self._band
        band = np.bincount(place, product * rigidities[row], self.size * self.width).reshape(self.size, -1).T
        for ridge in _RIDGES:  # rounding can undo the weak springs that hold a drawing without supports
            band[0] *= 1 + ridge
            factor, failed = lapack.dpbtrf(band, lower=1)
            if not failed:
                break

        wanted = min(count + _SPARE_VECTORS, len(self._moving))
        vectors = near.vectors[:, :wanted] if near else np.zeros((self.size, 0))
        for _ in range(sweeps if near else _COLD_SWEEPS):
            if lacking := wanted - vectors.shape[1]:
                vectors = np.hstack([vectors, np.random.default_rng(0).standard_normal((self.size, lacking))])
            loads = np.hstack([masses * vectors, self.sensing])
            squares, basis = _ritz_pairs(lapack.dpbtrs(factor, loads, lower=1)[0], loads, masses)
            vectors = basis[:, :wanted]
        return Solution(self, min(count, len(squares)), squares, basis, flexibilities, lumps)

    def on_joints(self, vectors: np.ndarray) -> np.ndarray:
        """[R, J, 3] the translations in vectors [F,R]."""
        return np.hstack([vectors.T, np.zeros((vectors.shape[1], 1))])[:, self.numbers[:, :3]]


@dataclass(frozen=True, eq=False)
class Solution:
    """A basis in rising frequency, whose first `count` vectors are modes."""

    skeleton: Skeleton
    count: int
    squares: np.ndarray  # [R] squared angular frequencies, in the model's units
    vectors: np.ndarray  # [F, R] of unit modal mass
    flexibilities: np.ndarray  # [2, P] the two terms of each row
    lumps: np.ndarray  # the masses that the joints get

    @cached_property
    def log_frequency(self) -> np.ndarray:
        return np.log(self.squares[: self.count]) / 2

    @cached_property
    def at_sensors(self) -> np.ndarray:
        """[R, S]"""
        return self.vectors.T @ self.skeleton.sensing

    @cached_property
    def shapes(self) -> np.ndarray:
        """[count, J, 3]"""
        return self.skeleton.on_joints(self.vectors[:, : self.count])

    def gradient(self, modes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[parts, 7] of a weighted sum [M, 1 + S] of these modes' log frequencies and readings, by the properties."""
        skeleton = self.skeleton
        own, adjoint = self.vectors[:, modes], self.vectors @ (weights[:, None] @ self._influence(modes))[:, 0].T
        by_rigidity = ((skeleton.rows @ own) * (skeleton.rows @ adjoint)).sum(1) / self.flexibilities.sum(0) ** 2
        by_mass = np.bincount(
            skeleton._joint_of, ((own * adjoint) @ -self.squares[modes])[skeleton._moving], len(skeleton.numbers)
        )
        size = PROPERTIES * skeleton.parts
        total = np.bincount(skeleton._flexible.ravel(), (by_rigidity * self.flexibilities).ravel(), size)
        total += np.bincount(skeleton._massive, by_mass[skeleton._joints] * self.lumps, size)
        return total.reshape(-1, PROPERTIES)

    def slopes(self, modes: np.ndarray, patterns: np.ndarray) -> np.ndarray:
        """[M, 1 + S, Q] of the log frequencies and readings, as the log stiffness of the parts follows each pattern."""
        strains = self.skeleton.rows @ self.vectors
        spread = patterns[self.skeleton.owners] / self.flexibilities.sum(0)[:, None]
        return (self._influence(modes) @ strains.T * strains.T[modes, None]) @ spread

    def stiffness_over(self, other: "Solution", modes: np.ndarray) -> np.ndarray:
        """[parts] the energy that these modes' forces would store in the other's parts, over that in these."""
        skeleton, own = self.skeleton, self.flexibilities.sum(0)
        forces = (skeleton.rows @ self.vectors[:, modes]) ** 2 @ (1 / self.squares[modes]) / own**2
        theirs, ours = (
            np.bincount(skeleton.owners, forces * one, skeleton.parts) for one in (other.flexibilities.sum(0), own)
        )
        return (theirs + _NEGLIGIBLE) / (ours + _NEGLIGIBLE)

    def _influence(self, modes: np.ndarray) -> np.ndarray:
        """[M, 1 + S, R] the factors on u_j' r."""
        own = self.squares[modes, None]
        gaps = self.squares - own
        readings = (-gaps / (gaps**2 + (_CLOSE * own) ** 2))[:, None] * self.at_sensors.T
        return np.concatenate([((np.arange(len(self.squares)) == modes[:, None]) / (2 * own))[:, None], readings], 1)


def _ritz_pairs(shapes: np.ndarray, loads: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared frequencies and modes within the span of the deflections `shapes` under `loads`."""
    work = shapes.T @ loads
    scale = (work.diagonal() + np.finfo(float).tiny) ** -0.5
    root, pivots, rank, _ = lapack.dpstrf(scale[:, None] * work * scale, tol=_DEPENDENT)
    kept = pivots[:rank] - 1
    shapes = shapes[:, kept] @ (scale[kept, None] * np.triu(lapack.dtrtri(root[:rank, :rank])[0]))
    flexibility, mixes, _ = lapack.dsyevd(shapes.T @ (masses * shapes))
    flexibility = np.maximum(flexibility[::-1], _RIDGES[0] * flexibility[-1])
    return 1 / flexibility, shapes @ (mixes[:, ::-1] / np.sqrt(flexibility))
