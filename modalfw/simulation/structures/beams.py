"""Line-like bridges: beams over one or more spans, cable-stayed decks and arches."""

import numpy as np

from modalfw.mechanics.frames import Frame
from modalfw.simulation.draws import log_uniform, one_of, scatter, wander
from modalfw.simulation.structures.parts import Structure, X, Y, Z, lattice, lines, links, stations


def beam(rng: np.random.Generator) -> Structure:
    """A cantilever, or one to five spans, on rigid or elastic bearings."""
    spans = one_of(rng, (1, 1, 2, 2, 3, 3, 4, 5))
    counts = np.maximum(3, rng.integers(max(5, 14 // spans), 8 + 26 // spans) * rng.uniform(0.6, 1.3, spans))
    piers, step = np.r_[0, counts.astype(int).cumsum()], log_uniform(rng, 0.3, 5)
    frame, deck = _deck(stations(rng, piers[-1], step))
    span = step * piers[-1] / spans
    in_plane = rng.random() < 0.8
    bending = _girder(rng, frame, deck, span)
    frame.held[deck[0], :4] = True
    layout = one_of(rng, ["simple"] * 5 + ["clamped", "elastic"] + ["cantilever"] * 3 * (spans == 1))
    if layout == "cantilever":
        frame.held[deck[0]] = True
    elif layout == "elastic":
        frame.held[piers[1:], Y] = True
        frame.springs[piers[1:], Z] = bending / span**3 * log_uniform(rng, 100, 3000)
        frame.springs[piers, 4] = bending / span * log_uniform(rng, 0.1, 10)
    else:
        frame.held[piers, Y:3] = True
        frame.held[one_of(rng, (deck[:1], deck[[0, -1]])), 3:] |= layout == "clamped"
    if in_plane:
        frame.keep_in_plane()
        frame.held[:, X] |= rng.random() < 0.5
    return Structure(frame, frame.members, (Z,) if in_plane else (Z, Y), deck)


def cable_stayed(rng: np.random.Generator) -> Structure:
    """A deck that hangs from one or two pylons. Most drawings show the deck alone."""
    count, step = int(rng.integers(20, 48)), log_uniform(rng, 0.2, 10)
    x = stations(rng, count, step)
    side = int(count * rng.uniform(0.18, 0.3))
    piers = one_of(rng, ([side, count - side], [int(count * rng.uniform(0.3, 0.5))]))
    span = np.diff(x[[0, *piers, count]]).max()
    height = span * rng.uniform(0.35, 0.6) / len(piers)
    frame, deck = _deck(x, np.array([(x[pier], 0, height) for pier in piers]))
    bending = _girder(rng, frame, deck, span)
    tops = count + 1 + np.arange(len(piers))
    pylon = bending * log_uniform(rng, 0.3, 10)
    frame.add(links(deck[piers], tops), axial=1e4 * pylon / height**2, bending=pylon, density=0.1)
    anchors = np.setdiff1d(np.r_[deck[:: rng.integers(2, 6)], count], piers)
    nearest = np.abs(anchors[:, None] - piers).argmin(1)
    stay = bending / span**2 * log_uniform(rng, 100, 5000) / len(anchors)
    frame.add(links(anchors, tops[nearest]), axial=stay * scatter(rng, len(anchors), 0.3))
    frame.keep_in_plane()
    frame.held[[0, *piers, count], Z] = frame.held[piers[0], X] = True
    return Structure(frame, frame.members if rng.random() < 0.25 else lines(deck), (Z,), deck)


def arch(rng: np.random.Generator) -> Structure:
    """A two-hinged or clamped arch, shallow or deep."""
    frame, rib = _deck(stations(rng, int(rng.integers(14, 40)), log_uniform(rng, 0.5, 5)))
    span = frame.nodes[-1, X]
    position = frame.nodes[:, X] / span
    frame.nodes[:, Z] = 4 * span * log_uniform(rng, 0.03, 0.35) * position * (1 - position)
    _girder(rng, frame, rib, span)
    frame.keep_in_plane()
    frame.held[rib[[0, -1]], : one_of(rng, (3, 6))] = True
    return Structure(frame, frame.members, (Z,), rib)


def _deck(x: np.ndarray, others: np.ndarray | None = None) -> tuple[Frame, np.ndarray]:
    frame, grid = lattice(x, np.zeros(1), np.zeros(1))
    return frame if others is None else Frame(np.vstack([frame.nodes, others])), grid.ravel()


def _girder(rng: np.random.Generator, frame: Frame, nodes: np.ndarray, span: float) -> float:
    """Join the nodes by a girder of varying section, and return its typical bending rigidity."""
    count = len(nodes) - 1
    bending = (span / log_uniform(rng, 50, 250)) ** 2
    section = scatter(rng, count, 0.25) * np.exp(rng.uniform(0, 0.3) * wander(rng, count, int(rng.integers(2, 8))))
    frame.add(
        lines(nodes),
        axial=section,
        bending=bending * section,
        sideways=bending * section * log_uniform(rng, 1.5, 12),
        shear=one_of(rng, (np.inf, log_uniform(rng, 0.05, 0.4))),
        density=scatter(rng, count, 0.2),
    )
    return bending


def cable(rng: np.random.Generator) -> Structure:
    """A taut string, whose frequencies are nearly whole multiples of the first. Shear stands in for its tension."""
    count = int(rng.integers(30, 64))
    frame, grid = lattice(np.linspace(0, rng.uniform(30, 200), count + 1), np.zeros(1), np.zeros(1))
    line = grid.ravel()
    frame.add(lines(line), axial=1.0, bending=1.0, density=0.0)
    frame.masses[:] = 1.0
    frame.held[:] = True
    frame.held[1:-1, Z] = False
    return Structure(frame, frame.members, (Z,), line)
