"""Coordinates that drawings of one design share, and smooth patches in them, from the whole structure to one member."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.mechanics.graph import Graph, supports

# All chosen.
_SAME_LINE = 0.03  # of an axis's extent: supports this near each other lie on one line
_FLAT = 1e-3  # a drawing has no extent along an axis with less
_BALLS, _SLICE_LEVELS = 96, 5
_SAMPLES = 1500  # of the members, from which the centres are chosen


@lru_cache(maxsize=4)
def aligned_positions(graph: Graph) -> np.ndarray:
    """[J, 3] from 0 to 1 along each axis, stretched so that the lines of supports lie at even steps."""
    aligned = np.zeros_like(graph.positions)
    for axis, lines in enumerate(support_lines(graph)):
        aligned[:, axis] = np.interp(graph.positions[:, axis], lines, np.linspace(0, 1, len(lines)))
    return read_only(aligned)


def support_lines(graph: Graph) -> list[np.ndarray]:
    """Along each axis, the drawing's two ends and the supports between them; one value if it is flat that way."""
    lines = []
    for places, extent in zip(graph.positions[supports(graph.fixed)].T, graph.positions.max(0), strict=True):
        inner = np.sort(places[np.minimum(places, extent - places) > _SAME_LINE * extent])
        inner = inner[np.diff(inner, prepend=0) > _SAME_LINE * extent]
        lines.append(np.r_[0, inner, extent] if extent > _FLAT else np.zeros(1))
    return lines


def along_members(graph: Graph, at_joints: np.ndarray, count: int = 1) -> np.ndarray:
    """[E, count, D] values [J,D] at the middles of equal parts of each member."""
    share = (np.arange(count)[:, None] + 0.5) / count
    return at_joints[graph.edges[:, :1]] * (1 - share) + at_joints[graph.edges[:, 1:]] * share


def at_parts(graph: Graph, at_joints: np.ndarray) -> np.ndarray:
    """[members, then joints, D]"""
    return np.vstack([along_members(graph, at_joints)[:, 0], at_joints])


@dataclass(frozen=True, eq=False)
class Patches:
    """Gaussian bumps in aligned coordinates: balls about ever closer points, and slices across the longest side."""

    centres: np.ndarray  # [Q, 3]
    sharpness: np.ndarray  # [Q, 3] inverse widths
    radii: np.ndarray  # [Q] as shares of the longest side

    @classmethod
    def of(cls, graph: Graph) -> "Patches":
        extents = graph.positions.max(0)
        points = along_members(graph, aligned_positions(graph), -(-_SAMPLES // len(graph.edges))).reshape(-1, 3)
        distances = np.linalg.norm((points - 0.5) * extents, axis=1)
        chosen, radii = [int(distances.argmin())], [1.0]
        distances[:] = np.inf
        while len(chosen) < _BALLS:  # each is the farthest from those before
            distances = np.minimum(distances, np.linalg.norm((points - points[chosen[-1]]) * extents, axis=1))
            chosen.append(int(distances.argmax()))
            radii.append(distances.max())
        longest = np.arange(3) == extents.argmax()
        slices = np.array(
            [(at, 2.0**-level) for level in range(2, _SLICE_LEVELS + 1) for at in np.linspace(0, 1, 2**level + 1)]
        )
        sharpness = np.vstack([np.outer(np.reciprocal(radii), extents), np.outer(1 / slices[:, 1], longest)])
        return cls(np.vstack([points[chosen], np.outer(slices[:, 0], longest)]), sharpness, np.r_[radii, slices[:, 1]])

    def at(self, points: np.ndarray) -> np.ndarray:
        """[..., Q] their heights, up to 1, at aligned points [..., 3]."""
        weights = self.sharpness**2
        squares = points**2 @ weights.T - 2 * points @ (weights * self.centres).T + (weights * self.centres**2).sum(1)
        return np.exp(-np.minimum(squares, 30))  # the limit keeps subnormal numbers out
