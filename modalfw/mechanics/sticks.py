"""A drawing that is one line, for a structure that also twists.

The line is taken for one edge of a box of four. Its stiffness and mass can then lie off the line, which couples sway
and twist as in a tower block, or bending and twist as in a deck.
"""

from dataclasses import replace

import numpy as np

from modalfw.data.geometry import Geometry

_STRAIGHT, _WIDTH = 1e-3, 0.2  # of the line's length; chosen


def is_stick(geometry: Geometry) -> bool:
    """Whether the drawing is a line along an axis."""
    extents = np.ptp(geometry.nodes, axis=0)
    return np.count_nonzero(extents > _STRAIGHT * extents.max()) == 1


def boxed(geometry: Geometry, hand: int) -> Geometry:
    """The line's nodes come first. The box lies to one `hand` or the other, 1 or -1; 0 asks for no box."""
    if not hand:
        return geometry
    extents, count = np.ptp(geometry.nodes, axis=0), len(geometry.nodes)
    first, second = _WIDTH * extents.max() * np.delete(np.eye(3), extents.argmax(), 0) * [[1], [hand]]
    nodes = np.vstack([geometry.nodes + corner for corner in (0, first, first + second, second)])
    rings = np.c_[np.arange(len(nodes)), np.roll(np.arange(len(nodes)), count)]
    edges = np.vstack([*(geometry.edges + corner * count for corner in range(4)), rings])
    return replace(geometry, nodes=nodes, edges=edges, fixed=np.tile(geometry.fixed, (4, 1)))
