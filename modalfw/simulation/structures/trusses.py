"""Truss girders: simply supported, continuous or cantilevered, with pinned or rigid joints."""

from itertools import pairwise

import numpy as np

from modalfw.mechanics.frames import Frame
from modalfw.simulation.draws import log_uniform, one_of, scatter
from modalfw.simulation.structures.parts import Structure, X, Y, Z, bracing, lattice, lines, links, stations


def plane_truss(rng: np.random.Generator) -> Structure:
    panels, step = int(rng.integers(7, 28)), rng.uniform(1.5, 6)
    x, depth = stations(rng, panels, step), step * log_uniform(rng, 0.6, 2.0)
    layers = one_of(rng, (2, 2, 3)) if panels < 22 else 2
    frame, grid = lattice(x, np.zeros(1), np.linspace(0, depth, layers))
    rows = grid[:, 0].T
    bow = one_of(rng, (0.0, 0.0, rng.uniform(-0.3, 1.0)))
    frame.nodes[:, Z] *= 1 + bow * np.sin(np.pi * frame.nodes[:, X] / x[-1])
    if rng.random() < 0.4:  # the upper joints lie between the lower ones
        frame.nodes[rows[1], X] += step / 2
        web = np.vstack([links(low[1:], rows[1][:-1]) for low in rows[::2]])
    else:
        web = np.vstack([bracing(rng, low, high) for low, high in pairwise(rows)])
    chords, posts = lines(rows, 1), lines(rows, 0)
    _add_bars(rng, frame, chords, np.vstack([posts, web]), rows[0], step)
    frame.keep_in_plane()
    _support(rng, frame, rows.T, rows[:1].T)
    drawn = one_of(rng, [frame.members] * 6 + [np.vstack([chords, posts]), lines(rows[0])])
    return Structure(frame, drawn, (Z,), rows[0])


def space_truss(rng: np.random.Generator) -> Structure:
    panels, step, sides = int(rng.integers(6, 15)), rng.uniform(2, 6), one_of(rng, (3, 4))
    width, depth = step * rng.uniform(0.6, 1.5, 2)
    section = [(0, 0), (width, 0), *([(width / 2, depth)] if sides == 3 else [(width, depth), (0, depth)])]
    frame = Frame(np.array([(x, y, z) for x in stations(rng, panels, step) for y, z in section]))
    rings = np.arange(len(frame.nodes)).reshape(-1, sides)
    turned = np.roll(rings, 1, 1)
    chords, hoops = lines(rings), links(rings, turned)
    web = [hoops, bracing(rng, rings, turned), *([links(rings[:, 0], rings[:, 2])] if sides == 4 else [])]
    _add_bars(rng, frame, chords, np.vstack(web), rings[:, :2].ravel(), step)
    _support(rng, frame, rings, rings[:, :2])
    deck = np.vstack([lines(rings[:, :2], 0), lines(rings[:, :2], 1)])
    drawn = one_of(rng, [frame.members] * 4 + [np.vstack([chords, hoops]), deck])
    return Structure(frame, drawn, (Z, Y), rings[:, 0])


def _add_bars(
    rng: np.random.Generator, frame: Frame, chords: np.ndarray, web: np.ndarray, deck: np.ndarray, step: float
) -> None:
    members = np.vstack([chords, web])
    areas = np.r_[np.ones(len(chords)), np.full(len(web), one_of(rng, (1.0, log_uniform(rng, 0.2, 1.0))))]
    axial = areas * scatter(rng, len(members), 0.4)
    gyration = step * one_of(rng, (0.0, log_uniform(rng, 0.01, 0.06)))
    frame.add(members, axial=axial, bending=axial * gyration**2, density=areas * scatter(rng, len(members), 0.2))
    frame.masses[deck] *= one_of(rng, (1.0, rng.uniform(1, 5)))


def _support(rng: np.random.Generator, frame: Frame, sections: np.ndarray, bearings: np.ndarray) -> None:
    layout = one_of(rng, ("simple", "simple", "simple", "pinned", "continuous", "cantilever"))
    if layout == "cantilever":
        frame.held[sections[0], :3] = True
        return
    frame.held[bearings[0], :3] = True
    frame.held[bearings[-1], (X if layout == "pinned" else Y) : 3] = True
    if layout == "continuous":
        frame.held[bearings[int(len(bearings) * rng.uniform(0.35, 0.65))], Y:3] = True
