"""Random structures and their modes, from K phi = omega^2 M phi. Units are SI, and every dimension is chosen."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import linalg, spatial

X, Y, Z = np.eye(3)

GIRDER_STIFFNESS = 3e10  # EI, N m^2
GIRDER_MASS = 9e3  # kg/m
# An Euler-Bernoulli element on (w, h theta) at each end: K = EI / h^3 BEAM_STIFFNESS and M = m h / 420 BEAM_MASS.
BEAM_STIFFNESS = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
BEAM_MASS = np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]])


@dataclass(frozen=True)
class Structure:
    nodes: np.ndarray  # [N, 3] m
    edges: np.ndarray  # [E, 2]
    fixed: np.ndarray  # [N, 3] restrained translations
    omega: np.ndarray  # [M] rad/s
    shapes: np.ndarray  # [N, 3, M] mass-normalised

    def retuned(self, first_hz: float) -> "Structure":
        return replace(self, omega=self.omega * 2 * np.pi * first_hz / self.omega[0])


def _free_modes(
    k: np.ndarray, m: np.ndarray, free: np.ndarray, count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Angular frequencies and shapes of the lowest `count` modes, or of all, with the other freedoms held."""
    lowest = (0, count - 1) if count else None
    values, vectors = linalg.eigh(k[np.ix_(free, free)], m[np.ix_(free, free)], subset_by_index=lowest)
    shapes = np.zeros((len(k), len(values)))
    shapes[free] = vectors
    return np.sqrt(values), shapes


def _bars(
    nodes: np.ndarray,
    edges: np.ndarray,
    fixed: np.ndarray,
    stiffness: np.ndarray,
    line_mass: float,
    point_mass: np.ndarray | float = 0.0,
) -> Structure:
    """Pin-jointed bars with consistent mass; `stiffness` is each bar's EA."""
    n = len(nodes)
    k, m = np.zeros((2, n, 3, n, 3))
    for (i, j), ea in zip(edges, stiffness, strict=True):
        along = nodes[j] - nodes[i]
        length = np.linalg.norm(along)
        block = ea / length**3 * np.outer(along, along)
        for a, b in ((i, i), (j, j), (i, j), (j, i)):
            k[a, :, b, :] += block if a == b else -block
            m[a, :, b, :] += np.eye(3) * line_mass * length / (3 if a == b else 6)
    lumped = np.diag(np.broadcast_to(point_mass, (3, n)).T.ravel())
    omega, shapes = _free_modes(k.reshape(3 * n, -1), m.reshape(3 * n, -1) + lumped, np.flatnonzero(~fixed.ravel()))
    return Structure(nodes, edges, fixed, omega, shapes.reshape(n, 3, -1))


def girder(x: np.ndarray, stiffness: np.ndarray, span_elements: int, count: int | None = None) -> Structure:
    """A beam through the nodes `x` with each element's EI, on a support after every `span_elements` elements."""
    k, m = np.zeros((2, 2 * len(x), 2 * len(x)))
    for element, h in enumerate(np.diff(x)):
        scale, dofs = np.outer([1, h, 1, h], [1, h, 1, h]), slice(2 * element, 2 * element + 4)
        k[dofs, dofs] += stiffness[element] / h**3 * BEAM_STIFFNESS * scale
        m[dofs, dofs] += GIRDER_MASS * h / 420 * BEAM_MASS * scale
    supports = np.arange(0, len(x), span_elements)
    omega, shapes = _free_modes(k, m, np.setdiff1d(np.arange(len(k)), 2 * supports), count)
    fixed = np.tile([True, True, False], (len(x), 1))
    fixed[supports] = True
    return Structure(np.outer(x, X), chain(len(x)), fixed, omega, shapes[::2, None] * Z[:, None])


def chain(nodes: int) -> np.ndarray:
    return np.c_[: nodes - 1, 1:nodes]


def continuous_girder(rng: Generator) -> Structure:
    """Two to four spans, each element's stiffness within 30 % of the nominal."""
    span_m, span_elements = (22, 40), 10
    spans = rng.uniform(*span_m, rng.integers(2, 5))
    x = np.r_[0, np.cumsum(np.repeat(spans / span_elements, span_elements))]
    return girder(x, GIRDER_STIFFNESS * rng.uniform(0.7, 1.3, len(x) - 1), span_elements)


def plane_truss(rng: Generator) -> Structure:
    """A triangulated trapezoid on a pin and a roller, each bar with a modulus of its own."""
    half_length_m, depth_m, spacing_m, least_spacing_m = (20, 40), (3, 6), 3, 2.3
    modulus_pa, area_m2, line_mass, least_area = (100e9, 300e9), 0.5, 8015.0, 1e-6
    left, right = -rng.uniform(*half_length_m, 2), rng.uniform(*half_length_m, 2)
    bottom = np.array([[left[0], 0], [right[0], 0]])
    top = np.array([[left[1], rng.uniform(*depth_m)], [right[1], rng.uniform(*depth_m)]])
    corners = np.array([bottom[0], bottom[1], top[1], top[0]])
    outline = np.concatenate(
        [
            np.linspace(a, b, int(np.ceil(np.linalg.norm(b - a) / spacing_m)), endpoint=False)
            for a, b in zip(corners, np.roll(corners, -1, axis=0), strict=True)
        ]
    )
    a, b = (bottom + top) / 2
    middle = np.linspace(a, b, int(np.linalg.norm(b - a) / spacing_m) + 1)[1:-1]
    points = np.array([*outline, *(p for p in middle if np.linalg.norm(outline - p, axis=1).min() > least_spacing_m)])
    points = points[np.argsort(points[:, 0], kind="stable")]

    triangles = spatial.Delaunay(points).simplices
    u, v = (points[triangles[:, corner]] - points[triangles[:, 0]] for corner in (1, 2))
    triangles = triangles[np.abs(u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]) > least_area]
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)

    nodes = np.column_stack([points[:, 0], np.zeros(len(points)), points[:, 1]])
    fixed = np.tile([False, True, False], (len(nodes), 1))
    pin, roller = (np.linalg.norm(points - end, axis=1).argmin() for end in bottom)
    fixed[pin], fixed[roller, 2] = True, True
    return _bars(nodes, edges, fixed, rng.uniform(*modulus_pa, len(edges)) * area_m2, line_mass)


def lattice_tower(rng: Generator) -> Structure:
    """A tapered, nearly square tower, whose bending modes come in close pairs."""
    storey_m, half_width_m, aspect, taper = (3, 4), (2, 3), (1.01, 1.06), 0.5
    modulus_pa, leg_m2, brace_m2, line_mass, node_kg = 210e9, 6e-3, 1.2e-3, 25.0, (300, 600)
    levels = rng.integers(9, 15)
    height, base = levels * rng.uniform(*storey_m), rng.uniform(*half_width_m)
    square = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * [rng.uniform(*aspect), 1]
    rises = np.linspace(0, 1, levels + 1)
    nodes = np.array([[*(corner * base * (1 - taper * rise)), height * rise] for rise in rises for corner in square])
    members = []
    for here in range(4, len(nodes), 4):
        below = here - 4
        members += [(here, here + 2), (here + 1, here + 3)]
        for c, d in (0, 1), (1, 2), (2, 3), (3, 0):
            members += [(below + c, here + c), (here + c, here + d), (below + c, here + d), (below + d, here + c)]
    edges = np.array(members)
    area = np.where(edges[:, 1] - edges[:, 0] == 4, leg_m2, brace_m2) * rng.uniform(0.8, 1.2, len(edges))
    fixed = np.repeat(nodes[:, 2:] == 0, 3, axis=1)
    return _bars(nodes, edges, fixed, modulus_pa * area, line_mass, rng.uniform(*node_kg, len(nodes)))


def cantilever(
    rng: Generator, levels: int, height_m: float, first_hz: float, *, bending: bool, top_mass: float = 0.0
) -> Structure:
    """Lumped masses that sway in x and y, in bending or in shear. `top_mass` is a share of all the others."""
    base_mass, tip_mass, y_over_x_hz = 1.3, 0.7, (1.01, 1.08)
    z = np.linspace(0, height_m, levels + 1)
    mass = np.linspace(base_mass, tip_mass, levels) * rng.uniform(0.9, 1.1, levels)
    mass[-1] += top_mass * mass.sum()
    low, high = np.minimum.outer(z[1:], z[1:]), np.maximum.outer(z[1:], z[1:])
    flexibility = low**2 * (3 * high - low) if bending else low
    values, vectors = linalg.eigh(np.linalg.inv(flexibility), np.diag(mass))
    omega = np.sqrt(values / values[0]) * 2 * np.pi * first_hz
    omega = np.r_[omega, omega * rng.uniform(*y_over_x_hz)]
    shapes = np.zeros((levels + 1, 3, 2 * levels))
    shapes[1:, 0, :levels] = shapes[1:, 1, levels:] = vectors
    fixed = np.tile([False, False, True], (levels + 1, 1))
    fixed[0] = True
    order = np.argsort(omega)
    return Structure(np.outer(z, Z), chain(levels + 1), fixed, omega[order], shapes[..., order])


def suspended_deck(rng: Generator, stations: int) -> Structure:
    """A ladder with two nodes a station, and sine waves for its vertical, lateral and torsional modes."""
    span_m, half_width_m, half_waves = rng.uniform(400, 900), 6.0, np.arange(1, 11)
    along = np.linspace(0, 1, stations)
    nodes = np.array([[span_m * share, side, 0] for share in along for side in (-half_width_m, half_width_m)])
    edges = np.array([(i, i + 2) for i in range(len(nodes) - 2)] + [(i, i + 1) for i in range(0, len(nodes), 2)])
    waves = np.repeat(np.sin(np.pi * np.outer(along, half_waves)), 2, axis=0)
    kinds = (waves, Z), (waves, Y), (waves * np.sign(nodes[:, 1:2]), Z)
    shapes = np.concatenate([wave[:, None] * direction[:, None] for wave, direction in kinds], axis=2)
    vertical_hz = 0.1 * half_waves * np.sqrt(1 + 0.02 * half_waves**2) + 0.15 * (half_waves == 1)
    lateral_hz, torsional_hz = 0.09 * half_waves**1.6, 0.38 * half_waves
    hz = np.r_[vertical_hz, lateral_hz, torsional_hz] * rng.uniform(0.9, 1.1, shapes.shape[2])
    fixed = np.tile([True, False, False], (len(nodes), 1))
    fixed[[0, 1, -2, -1]] = True
    order = np.argsort(hz)
    return Structure(nodes, edges, fixed, 2 * np.pi * hz[order], shapes[..., order])


def slab(rng: Generator) -> Structure:
    """A simply supported plate of 9 by 7 nodes, whose modes are products of sines."""
    i, j = (grid.ravel() for grid in np.meshgrid(np.arange(9), np.arange(7), indexing="ij"))
    m, n = (grid.ravel() for grid in np.meshgrid(np.arange(1, 8), np.arange(1, 6)))
    omega = m**2 + (rng.uniform(0.8, 1.8) * n) ** 2
    edges = np.array([(p, q) for p in range(len(i)) for q in range(p) if abs(i[p] - i[q]) + abs(j[p] - j[q]) == 1])
    waves = np.sin(np.outer(i, m) * np.pi / 8) * np.sin(np.outer(j, n) * np.pi / 6)
    fixed = np.c_[np.ones((len(i), 2), bool), (i % 8 == 0) | (j % 6 == 0)]
    return Structure(
        np.c_[i, j, 0 * i] * 1.0, edges, fixed, np.sort(omega), waves[:, None, omega.argsort()] * Z[:, None]
    )
