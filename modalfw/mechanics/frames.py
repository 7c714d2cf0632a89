"""Linear frames of straight members with lumped masses, and their modes.

A member's stiffness is B' k B, where B gives its six natural deformations and k is diagonal. This equals the usual beam
element with shear deformation (Przemieniecki, Theory of Matrix Structural Analysis, 1968):

    k = [EA, GJ, EI, EI, 3 EI / (1 + phi), 3 EI / (1 + phi)] / L        phi = 12 EI / (GA L^2)

Freedoms without mass are condensed out statically, which is exact for them, and K u = omega^2 M u gives the modes.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

# All chosen.
TORSION_OVER_BENDING = 0.7  # GJ / EI where none is given; a round steel section has 0.77
_PLUMB = 1e-9  # a member is vertical if its direction's z is this near 1
_RIDGE = 1e-13  # on the rotations' diagonal, since a member may be free to spin about its axis


def deformations(spans: np.ndarray) -> np.ndarray:
    """[E, 6, 12] how members with these end-to-end vectors [E,3] deform when their ends move.

    The columns are three translations and three rotations of the first end, then of the second. The rows are stretch,
    twist, then uniform bending in the upright plane and sideways, then S-shaped bending in the same two planes.
    Rigid motion causes none.
    """
    lengths = np.linalg.norm(spans, axis=1, keepdims=True)
    along = spans / lengths
    side = np.stack([-along[:, 1], along[:, 0], np.zeros(len(along))], 1)
    side[np.abs(along[:, 2]) > 1 - _PLUMB] = 0, 1, 0
    side -= along * (side * along).sum(1, keepdims=True)
    side /= np.linalg.norm(side, axis=1, keepdims=True)
    up = along[:, [1, 2, 0]] * side[:, [2, 0, 1]] - along[:, [2, 0, 1]] * side[:, [1, 2, 0]]
    rows = np.zeros((len(spans), 6, 4, 3))
    rows[:, 0, 0], rows[:, 0, 2] = -along, along
    for row, axis in enumerate((along, side, up), 1):
        rows[:, row, 1], rows[:, row, 3] = -axis, axis
    for row, axis, sway in ((4, side, -up), (5, up, side)):
        rows[:, row, 1] = rows[:, row, 3] = axis
        rows[:, row, 0], rows[:, row, 2] = 2 * sway / lengths, -2 * sway / lengths
    return rows.reshape(-1, 6, 12)


@dataclass
class Frame:
    """A structure being built. Each node has three translations, then three rotations."""

    nodes: np.ndarray  # [N, 3]
    held: np.ndarray = field(init=False)  # [N, 6] True where restrained
    springs: np.ndarray = field(init=False)  # [N, 6] stiffness to the ground
    masses: np.ndarray = field(init=False)  # [N]
    members: np.ndarray = field(init=False)  # [E, 2]
    rigidities: np.ndarray = field(init=False)  # [E, 6] against each of the `deformations`

    def __post_init__(self) -> None:
        count = len(self.nodes)
        self.held, self.springs, self.masses = np.zeros((count, 6), bool), np.zeros((count, 6)), np.zeros(count)
        self.members, self.rigidities = np.zeros((0, 2), int), np.zeros((0, 6))

    def add(
        self,
        members: np.ndarray,
        *,
        axial: float | np.ndarray,
        bending: float | np.ndarray = 0.0,
        sideways: float | np.ndarray | None = None,
        torsion: float | np.ndarray | None = None,
        shear: float | np.ndarray = np.inf,
        density: float | np.ndarray = 0.0,
    ) -> None:
        """Add members [E,2] with the rigidities EA, EI (upright and sideways), GJ and GA, and a mass per length."""
        lengths = np.linalg.norm(self.nodes[members[:, 1]] - self.nodes[members[:, 0]], axis=1)
        planes = bending, bending if sideways is None else sideways
        s_shaped = [3 * plane / (1 + 12 * plane / (shear * lengths**2)) for plane in planes]
        torsion = TORSION_OVER_BENDING * bending if torsion is None else torsion
        rigidities = np.broadcast_arrays(axial, torsion, *planes, *s_shaped)
        self.members = np.vstack([self.members, members])
        self.rigidities = np.vstack([self.rigidities, np.stack(rigidities, 1) / lengths[:, None]])
        np.add.at(self.masses, members, (density * lengths / 2)[:, None])

    def keep_in_plane(self) -> None:
        """Allow motion in the x-z plane only."""
        self.held[:, [1, 3, 5]] = True

    def stiffness(self) -> np.ndarray:
        """[6N, 6N], before restraints."""
        size = self.held.size
        rows = deformations(self.nodes[self.members[:, 1]] - self.nodes[self.members[:, 0]])
        blocks = rows.transpose(0, 2, 1) @ (self.rigidities[:, :, None] * rows)
        places = (6 * self.members[:, :, None] + np.arange(6)).reshape(-1, 12)
        flat = (size * places[:, :, None] + places[:, None, :]).ravel()
        return np.bincount(flat, blocks.ravel(), size**2).reshape(size, size) + np.diag(self.springs.ravel())

    def modes(self) -> tuple[np.ndarray, np.ndarray]:
        """All natural frequencies [M] in Hz, rising, and their shapes [M,N,3] of unit modal mass."""
        stiffness = self.stiffness()
        inertia = np.outer(self.masses, [1, 1, 1, 0, 0, 0]).ravel()
        free = ~self.held.ravel() & (stiffness.diagonal() > 0)
        moving, massless = np.flatnonzero(free & (inertia > 0)), np.flatnonzero(free & (inertia == 0))
        condensed = stiffness[np.ix_(moving, moving)]
        if len(massless):
            inner, coupling = stiffness[np.ix_(massless, massless)], stiffness[np.ix_(massless, moving)]
            inner[np.diag_indices_from(inner)] *= 1 + _RIDGE
            reduced = linalg.solve_triangular(np.linalg.cholesky(inner), coupling, lower=True)
            condensed -= reduced.T @ reduced
        inverse_root_mass = inertia[moving] ** -0.5
        squares, vectors = np.linalg.eigh(inverse_root_mass[:, None] * condensed * inverse_root_mass)
        shapes = np.zeros((len(moving), inertia.size))
        shapes[:, moving] = vectors.T * inverse_root_mass
        return np.sqrt(np.maximum(squares, 0)) / (2 * np.pi), shapes.reshape(len(moving), -1, 6)[..., :3]
