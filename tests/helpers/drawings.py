"""Drawings for the tests of shapes, plain and awkward."""

import numpy as np
from hypothesis import strategies as st

from modalfw import Geometry

UP = [0.0, 0.0, 1.0]


def geometry(nodes, edges, fixed, sensors, directions=None):
    directions = [UP] * len(sensors) if directions is None else directions
    return Geometry.checked([str(i) for i in range(len(sensors))], nodes, edges, fixed, sensors, directions)


def changed(original, **changes):
    names = "nodes", "edges", "fixed", "sensor_nodes", "sensor_directions"
    return geometry(*(changes.get(name, getattr(original, name)) for name in names))


def beam(count=31, sensors=(3, 9, 14, 20, 26)):
    """Simply supported, of unit length, along x."""
    fixed = np.zeros((count, 3), bool)
    fixed[[0, -1]] = fixed[:, 1] = True
    nodes = np.outer(np.linspace(0, 1, count), [1, 0, 0])
    return geometry(nodes, np.c_[: count - 1, 1:count], fixed, sensors)


def sines(drawing, count=3):
    """[count, N, 3] the modes of `beam`."""
    return np.sin(np.pi * np.outer(np.arange(1, count + 1), drawing.nodes[:, 0]))[..., None] * UP


def side_by_side(first, second):
    """One drawing of two separate structures."""
    count = len(first.nodes)
    return geometry(
        np.vstack([first.nodes, second.nodes + np.array([0, 0.05, 0])]),
        np.vstack([first.edges, second.edges + count]),
        np.vstack([first.fixed, second.fixed]),
        np.r_[first.sensor_nodes, second.sensor_nodes + count],
        np.vstack([first.sensor_directions, second.sensor_directions]),
    )


def rearranged(drawing, rng):
    """The same structure in other units, node order and channel order; each node's new number; the channels' order."""
    order, channels = rng.permutation(len(drawing.nodes)), rng.permutation(len(drawing.sensor_nodes))
    number = np.argsort(order)
    moved = geometry(
        1000 * drawing.nodes[order] - 70,
        rng.permutation(number[drawing.edges[:, ::-1]]),
        drawing.fixed[order],
        number[drawing.sensor_nodes[channels]],
        drawing.sensor_directions[channels],
    )
    return moved, number, channels


@st.composite
def any_drawing(draw):
    """Nodes that may coincide, with any lines, supports and sensors."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, sensors = draw(st.integers(1, 30)), draw(st.integers(1, 9))
    nodes = rng.integers(draw(st.sampled_from([1, 2, 4, 1000])), size=(count, 3)) * (rng.random(3) < 0.8)
    edges = rng.integers(count, size=(draw(st.integers(0, 60)), 2))
    fixed = rng.random((count, 3)) < draw(st.sampled_from([0, 0.1, 0.5, 1]))
    oblique = draw(st.booleans())
    directions = rng.standard_normal((sensors, 3)) if oblique else np.eye(3)[rng.integers(3, size=sensors)]
    return geometry(nodes, edges, fixed, rng.integers(count, size=sensors), directions)
