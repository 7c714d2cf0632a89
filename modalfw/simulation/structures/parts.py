"""A structure with its drawing, and the pieces that structures are made of."""

from dataclasses import dataclass

import numpy as np

from modalfw.mechanics.frames import Frame

X, Y, Z = range(3)


@dataclass(frozen=True)
class Structure:
    frame: Frame
    drawn: np.ndarray  # [E, 2] the lines of the drawing; nodes on none of them are left out of it
    axes: tuple[int, ...]  # the directions in which it is usually loaded and measured
    route: np.ndarray  # nodes in the order in which a moving load passes them


def links(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[E, 2] members between two equally shaped arrays of nodes."""
    return np.stack([first.ravel(), second.ravel()], 1)


def lines(grid: np.ndarray, axis: int = 0) -> np.ndarray:
    """[E, 2] members between neighbours along one axis of an array of nodes."""
    grid = np.moveaxis(grid, axis, 0)
    return links(grid[:-1], grid[1:])


def bracing(rng: np.random.Generator, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[E, 2] diagonals between two chords [n] or [n, faces]: crossed, zigzag, parallel or mirrored."""
    rising, falling = (first[:-1], second[1:]), (second[:-1], first[1:])
    pattern, panel = rng.integers(4), np.arange(len(first) - 1)
    if pattern == 0:
        return np.vstack([links(*rising), links(*falling)])
    rises = (panel % 2 == 0, panel >= 0, panel >= len(panel) / 2)[pattern - 1]
    return np.vstack([links(*(end[rises] for end in rising)), links(*(end[~rises] for end in falling))])


def stations(rng: np.random.Generator, count: int, step: float) -> np.ndarray:
    """[count + 1] positions from zero, evenly spaced or not."""
    steps = rng.uniform(0.7, 1.3, count) if rng.random() < 0.3 else np.ones(count)
    return step * np.r_[0, steps.cumsum()]


def lattice(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[Frame, np.ndarray]:
    """A frame with nodes on a rectangular grid, and their numbers [x, y, z]."""
    nodes = np.stack(np.meshgrid(x, y, z, indexing="ij"), -1)
    return Frame(nodes.reshape(-1, 3).astype(float)), np.arange(nodes[..., 0].size).reshape(nodes.shape[:3])
