"""Designs that are built many times, in several sizes and with several numbers of nodes.

`design` draws what all members share, among it features that no drawing shows. `own` draws what differs between them.
"""

from collections.abc import Callable

import numpy as np

from modalfw.mechanics.frames import Frame
from modalfw.simulation.draws import log_uniform, one_of
from modalfw.simulation.structures.parts import Structure, X, Y, Z, lattice, lines, links

_PER_SPAN = 36


def bridge(design: np.random.Generator, own: np.random.Generator) -> Structure:
    """A haunched girder over two to four spans, with a half-joint and a heavy stretch."""
    count = int(design.integers(2, 5))
    spans = design.uniform(20, 36, count) * own.uniform(0.8, 1.2) * own.uniform(0.95, 1.05, count)
    frame, grid = lattice(np.r_[0, np.repeat(spans / _PER_SPAN, _PER_SPAN).cumsum()], np.zeros(1), np.zeros(1))
    deck = grid.ravel()
    along = (np.arange(len(deck) - 1) + 0.5) / _PER_SPAN
    from_piers = np.abs(along[:, None] - np.arange(1, count)).min(1)
    bending = (1 + design.uniform(1, 4) * (1 - from_piers / 0.3).clip(0)) * design.uniform(0.6, 1.5, count)[
        along.astype(int)
    ]
    bending[int(_PER_SPAN * (design.integers(1, count) + one_of(design, (-1, 1)) * design.uniform(0.15, 0.3)))] *= 0.02
    density = 1 + design.uniform(0, 1) * _stretch(design, len(along), 0.12)
    frame.add(lines(deck), axial=1.0, bending=bending, density=density)
    frame.keep_in_plane()
    frame.held[:, X] = frame.held[deck[::_PER_SPAN], Z] = True
    return Structure(frame, lines(deck[:: one_of(own, (2, 3, 4))]), (Z,), deck)


def truss(design: np.random.Generator, own: np.random.Generator) -> Structure:
    """A simply supported Pratt truss, with a stretch of slack diagonals, one of light chords and a heavy one."""
    panels, length = int(own.integers(12, 19)), design.uniform(40, 70) * own.uniform(0.8, 1.2)
    depth = length / design.uniform(9, 14) * own.uniform(0.95, 1.05)
    frame, grid = lattice(np.linspace(0, length, panels + 1), np.zeros(1), np.array([0, depth]))
    low, high = grid[:, 0].T
    falling = np.arange(panels) < panels / 2
    diagonals = links(np.where(falling, high[:-1], low[:-1]), np.where(falling, low[1:], high[1:]))
    chords = 1 / (1 + design.uniform(1, 4) * _stretch(design, panels, 0.2))
    slack = design.uniform(0.3, 0.6) / (1 + design.uniform(5, 20) * _stretch(design, panels, 0.12))
    frame.add(lines(low), axial=chords, density=3 + design.uniform(2, 8) * _stretch(design, panels, 0.15))
    frame.add(lines(high), axial=chords, density=1.0)
    frame.add(diagonals, axial=slack, density=0.4)
    frame.add(links(low, high), axial=0.5, density=0.4)
    frame.keep_in_plane()
    frame.held[low[0], :3] = frame.held[low[-1], Z] = True
    return Structure(frame, frame.members, (Z,), low)


def plate(design: np.random.Generator, own: np.random.Generator) -> Structure:
    """A slab between two supports, with a soft joint across it, a stiff edge and a heavy stretch."""
    along, across, length = (
        int(own.integers(9, 14)),
        int(own.integers(3, 6)),
        design.uniform(8, 20) * own.uniform(0.8, 1.2),
    )
    width = length * design.uniform(0.4, 0.7) * own.uniform(0.95, 1.05)
    frame, grid = lattice(np.linspace(0, length, along + 1), np.linspace(0, width, across + 1), np.zeros(1))
    grid = grid[..., 0]
    strips, bays = (
        size / count * np.r_[0.5, np.ones(count - 1), 0.5] for size, count in ((width, across), (length, along))
    )
    joint = 1 / (1 + design.uniform(4, 12) * _stretch(design, along, 0.1))
    heavy = 1 + design.uniform(0.5, 2) * _stretch(design, along, 0.2)
    with_edge = strips + design.uniform(0.3, 1.5) * width * (np.arange(across + 1) == 0)
    bending, torsion = np.outer(joint, with_edge).ravel(), np.tile(strips, along)
    frame.add(lines(grid, 0), axial=1.0, bending=bending, torsion=torsion, density=np.outer(heavy, strips).ravel())
    sideways = np.tile(bays, across)
    frame.add(lines(grid, 1), axial=1.0, bending=design.uniform(0.3, 1) * sideways, torsion=sideways)
    frame.held[:, [0, 1, 5]] = frame.held[grid[[0, -1]], Z] = True
    return Structure(frame, frame.members, (Z,), grid[:, across // 2])


def building(design: np.random.Generator, own: np.random.Generator) -> Structure:
    """Eight to twelve storeys, drawn as columns and girders."""
    frame, grid = _storeys(design, own, int(own.integers(8, 13)))
    skeleton = np.vstack([lines(grid, 2), *(lines(grid[..., 1:], axis) for axis in (0, 1))])
    return Structure(frame, skeleton, (X, Y), grid[0, 0])


def tower_block(design: np.random.Generator, own: np.random.Generator) -> Structure:
    """Fourteen to twenty storeys that sway and twist, drawn as one line up a corner."""
    frame, grid = _storeys(design, own, int(own.integers(14, 21)))
    return Structure(frame, lines(grid[0, 0]), (X, Y), grid[0, 0])


def _storeys(design: np.random.Generator, own: np.random.Generator, count: int) -> tuple[Frame, np.ndarray]:
    """Slabs on four columns, with soft storeys, a plant room, and a wall up the lower part of one side."""
    plan = design.uniform(8, 16, 2) * own.uniform(0.9, 1.1)
    frame, grid = lattice(np.array([0, plan[0]]), np.array([0, plan[1]]), 3.3 * np.arange(count + 1))
    soft = np.linspace(1, design.uniform(0.4, 0.8), count) / (1 + design.uniform(2, 6) * _stretch(design, count, 0.12))
    bending, floors = 0.02 * np.repeat(soft, 4), grid[..., 1:]
    frame.add(lines(grid, 2), axial=2.0, bending=bending, sideways=bending * design.uniform(1.2, 2), density=0.1)
    frame.add(np.vstack([lines(floors, axis) for axis in (0, 1)]), axial=5.0, bending=log_uniform(design, 0.05, 0.5))
    frame.add(np.vstack([links(floors[0, 0], floors[1, 1]), links(floors[0, 1], floors[1, 0])]), axial=5.0)
    walled = (design.uniform(0.3, 0.6) * count - np.arange(count)).clip(0, 1)
    frame.add(links(grid[0, 0, :-1], grid[1, 0, 1:]), axial=log_uniform(design, 0.03, 0.2) * walled)
    frame.masses[floors] += 10 * (1 + design.uniform(0.5, 2) * _stretch(design, count, 0.12))
    frame.held[grid[..., 0]] = True
    return frame, grid


def _stretch(design: np.random.Generator, count: int, share: float) -> np.ndarray:
    """[count] how much of each of equal parts lies in a stretch that is this share of the whole."""
    start = design.uniform(0.1, 0.9 - share)
    return np.diff(np.linspace(0, 1, count + 1).clip(start, start + share)) * count


DESIGNS: dict[str, Callable[[np.random.Generator, np.random.Generator], Structure]] = {
    "bridge": bridge,
    "truss": truss,
    "plate": plate,
    "building": building,
    "tower-block": tower_block,
}
