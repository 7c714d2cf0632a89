"""Towers and masts. Their near symmetry puts the bending modes in close pairs."""

import numpy as np

from modalfw.mechanics.frames import Frame
from modalfw.simulation.draws import log_uniform, one_of, scatter
from modalfw.simulation.structures.parts import Structure, X, Y, bracing, lattice, lines, links, stations


def lattice_tower(rng: np.random.Generator) -> Structure:
    legs, levels, step = one_of(rng, (3, 4, 4)), int(rng.integers(6, 17)), rng.uniform(2, 6)
    z = stations(rng, levels, step)
    radius = step * rng.uniform(0.5, 1.3) * (1 - rng.uniform(0, 0.7) * (z / z[-1]) ** rng.uniform(0.6, 1))
    angles = 2 * np.pi * (np.arange(legs) + one_of(rng, (0.5, 0.5, rng.random()))) / legs
    x, y = np.outer(radius, np.cos(angles)), np.outer(radius, np.sin(angles)) * (1 + log_uniform(rng, 0.005, 0.2))
    frame = Frame(np.stack(np.broadcast_arrays(x, y, z[:, None]), -1).reshape(-1, 3))
    rings = np.arange(len(frame.nodes)).reshape(-1, legs)
    turned = np.roll(rings, 1, 1)
    posts, hoops = lines(rings), links(rings[1:], turned[1:])
    web = np.vstack([hoops, bracing(rng, rings, turned), *([links(rings[1:, 0], rings[1:, 2])] if legs == 4 else [])])
    gyration = step * one_of(rng, (0.0, 0.0, log_uniform(rng, 0.01, 0.04)))
    for members, area in ((posts, 1.0), (web, log_uniform(rng, 0.1, 1))):
        axial = area * scatter(rng, len(members), 0.3)
        frame.add(members, axial=axial, bending=axial * gyration**2, density=area)
    frame.masses[rings[-1]] *= one_of(rng, (1.0, log_uniform(rng, 1, 8)))
    frame.held[rings[0], :3] = True
    drawn = one_of(rng, [frame.members] * 4 + [np.vstack([posts, hoops])])
    return Structure(frame, drawn, (X, Y), rings[:, 0])


def mast(rng: np.random.Generator) -> Structure:
    """A tapered tube, maybe with a heavy head, a soft foundation or guys that the drawing lacks."""
    count = int(rng.integers(10, 32))
    z = stations(rng, count, log_uniform(rng, 0.5, 6))
    frame, grid = lattice(np.zeros(1), np.zeros(1), z)
    shaft = grid.ravel()
    radius = np.linspace(1, rng.uniform(0.4, 1), count)
    base = (z[-1] / log_uniform(rng, 40, 150)) ** 2
    bending = base * radius**3 * scatter(rng, count, 0.15)
    sideways = bending * (1 + log_uniform(rng, 0.015, 0.4))
    frame.add(lines(shaft), axial=radius, bending=bending, sideways=sideways, density=radius * scatter(rng, count, 0.2))
    frame.masses[-1] += frame.masses.sum() * one_of(rng, (0.0, log_uniform(rng, 0.02, 0.8)))
    frame.held[0] = True
    if rng.random() < 0.3:
        frame.held[0, 3:5] = False
        frame.springs[0, 3:5] = base / z[-1] * log_uniform(rng, 3, 100)
    if rng.random() < 0.25:
        frame.springs[int(count * rng.uniform(0.5, 0.85)), :2] = base / z[-1] ** 3 * log_uniform(rng, 10, 300)
    return Structure(frame, frame.members, (X, Y), shaft)
