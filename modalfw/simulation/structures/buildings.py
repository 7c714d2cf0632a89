"""Buildings: moment frames in two and three dimensions, and shear chains."""

import numpy as np

from modalfw.mechanics.frames import Frame
from modalfw.simulation.draws import log_uniform, one_of, scatter
from modalfw.simulation.structures.parts import Structure, X, Y, Z, bracing, lattice, lines, links, stations


def plane_frame(rng: np.random.Generator) -> Structure:
    storeys, bays = int(rng.integers(3, 15)), int(rng.integers(1, 4))
    frame, grid = lattice(stations(rng, bays, rng.uniform(4, 8)), np.zeros(1), stations(rng, storeys, 3.3))
    _add_storeys(rng, frame, grid)
    skeleton = frame.members
    if rng.random() < 0.3:  # a braced bay, which drawings often leave out
        frame.add(bracing(rng, grid[0, 0], grid[1, 0]), axial=log_uniform(rng, 0.01, 0.3))
    frame.keep_in_plane()
    drawn = one_of(rng, (frame.members, skeleton, skeleton, lines(grid[0, 0])))
    return Structure(frame, drawn, (X,), grid[0, 0])


def building(rng: np.random.Generator) -> Structure:
    """Stiff floors on columns, with uneven mass and walls that couple sway and twist."""
    bays = one_of(rng, (1, 1, 2))
    storeys = int(rng.integers(3, 13 if bays == 1 else 9))
    plan = stations(rng, bays, rng.uniform(5, 14)), stations(rng, 1, rng.uniform(5, 14))
    frame, grid = lattice(*plan, stations(rng, storeys, 3.3))
    _add_storeys(rng, frame, grid)
    skeleton, floors = frame.members, grid[..., 1:]
    slabs = np.vstack([links(floors[:-1, 0], floors[1:, 1]), links(floors[:-1, 1], floors[1:, 0])])
    frame.add(slabs, axial=log_uniform(rng, 1, 10))
    if rng.random() < 0.5:
        wall = log_uniform(rng, 0.005, 0.2)
        for first, second in ((grid[0, 0], grid[0, 1]), (grid[-1, 0], grid[-1, 1]), *grid[:2].transpose(1, 0, 2)):
            frame.add(bracing(rng, first, second), axial=wall * log_uniform(rng, 0.5, 2))
    frame.masses[grid] *= scatter(rng, grid[..., 0].size, 0.3).reshape(*grid.shape[:2], 1)
    corners = grid[[0, -1]]
    outline = np.vstack([lines(corners, axis) for axis in range(3)])
    return Structure(frame, one_of(rng, (skeleton, skeleton, outline, frame.members)), (X, Y), grid[0, 0])


def shear_building(rng: np.random.Generator) -> Structure:
    """A chain of floors that slide on each other, drawn as one line."""
    storeys = int(rng.integers(4, 26))
    frame, grid = lattice(np.zeros(1), np.zeros(1), stations(rng, storeys, 3.3))
    column = grid.ravel()
    stiffness = scatter(rng, storeys, 0.3) * np.linspace(1, rng.uniform(0.3, 1), storeys)
    frame.add(lines(column), axial=1.0, bending=stiffness, sideways=stiffness * log_uniform(rng, 1.05, 2.5))
    frame.masses[:] = scatter(rng, storeys + 1, 0.2)
    frame.held[:, Z:] = frame.held[0] = True
    axes = one_of(rng, ((X,), (X,), (X, Y)))
    frame.held[:, Y] |= Y not in axes
    return Structure(frame, frame.members, axes, column)


def _add_storeys(rng: np.random.Generator, frame: Frame, grid: np.ndarray) -> None:
    columns = lines(grid, 2)
    girders = np.vstack([lines(grid[..., 1:], axis) for axis in (0, 1)])
    taper = 1 - rng.uniform(0, 0.6) * frame.nodes[columns[:, 0], Z] / frame.nodes[:, Z].max()
    section, bending = taper * scatter(rng, len(columns), 0.3), log_uniform(rng, 0.1, 0.4) ** 2
    sideways = bending * log_uniform(rng, 0.5, 2)
    frame.add(columns, axial=section, bending=bending * section, sideways=sideways * section, density=0.1)
    girder = bending * log_uniform(rng, 0.1, 10) * scatter(rng, len(girders), 0.3)
    frame.add(girders, axial=5.0, bending=girder, density=scatter(rng, len(girders), 0.25))
    frame.held[grid[..., 0], : one_of(rng, (6, 6, 6, 3))] = True
