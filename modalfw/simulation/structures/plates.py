"""Floors and slab decks, as grillages."""

import numpy as np

from modalfw.simulation.draws import log_uniform, one_of, scatter
from modalfw.simulation.structures.parts import Structure, Z, lattice, lines, links, stations


def plate(rng: np.random.Generator) -> Structure:
    along, across, step = int(rng.integers(6, 14)), int(rng.integers(1, 7)), log_uniform(rng, 0.2, 4)
    x, y = stations(rng, along, step), stations(rng, across, step * rng.uniform(0.7, 1.5))
    frame, grid = lattice(x, y, np.zeros(1))
    grid = grid[..., 0]
    twist = log_uniform(rng, 0.2, 1.5)
    for axis, rigidity in enumerate((1.0, log_uniform(rng, 0.2, 1.5))):
        members = lines(grid, axis)
        bending = rigidity * scatter(rng, len(members), 0.3)
        frame.add(members, axial=1.0, bending=bending, torsion=twist * bending, density=scatter(rng, len(members), 0.2))
    frame.held[:, [0, 1, 5]] = True
    layout = one_of(rng, ["ends", "ends", "two-span", "corners", "cantilever"] + ["all-round"] * 3 * (across > 2))
    if layout == "cantilever":
        frame.held[grid[0]] = True
    elif layout == "corners":
        frame.held[grid[[0, -1]][:, [0, -1]], Z] = True
    else:
        frame.held[grid[[0, along // 2, -1] if layout == "two-span" else [0, -1]], Z] = True
        frame.held[grid[:, [0, -1]], Z] |= layout == "all-round"
    triangles = np.vstack([frame.members, links(grid[:-1, :-1], grid[1:, 1:])])
    return Structure(frame, one_of(rng, [frame.members] * 3 + [triangles]), (Z,), grid[:, across // 2])
