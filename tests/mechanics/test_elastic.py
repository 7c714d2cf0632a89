"""The elastic model that populations train through, and the place of a change."""

import numpy as np
import pytest

from modalfw import Geometry, mac
from modalfw.mechanics import (
    MASS,
    ModeTable,
    Skeleton,
    aligned_positions,
    graph_of,
    locate_change,
    uniform_properties,
)
from modalfw.simulation import DESIGNS

SLENDER = np.log([1e-4, 1.3, 0.7, 1e9, 1, 1e-9, 1e-9, 1])


def line(spans, count, sensors=(3, 7)):
    x = np.r_[0, np.repeat(np.divide(spans, count), count).cumsum()]
    fixed = np.c_[np.ones((len(x), 2), bool), np.arange(len(x)) % count == 0]
    edges = np.c_[: len(x) - 1, 1 : len(x)]
    return Geometry.checked(
        list(map(str, sensors)), np.outer(x, [1, 0, 0]), edges, fixed, sensors, ["z"] * len(sensors)
    )


def building():
    frame = DESIGNS["building"](np.random.default_rng(0), np.random.default_rng(0)).frame
    return Geometry.checked("abc", frame.nodes, frame.members, frame.held[:, :3], [3, 5, 20], ["x", "y", "x"])


def model_of(geometry):
    skeleton = Skeleton(graph_of(geometry), geometry.observed_axes)
    return skeleton, uniform_properties(skeleton.graph, SLENDER)


def test_a_simple_beam_has_eulers_modes():
    skeleton, properties = model_of(line([30], 40))
    properties[40:] = -40  # no springs and no point masses
    solution = skeleton.solve(properties, 4)
    orders = np.arange(1, 5)
    assert np.exp(solution.log_frequency) == pytest.approx(0.01 * (np.pi * orders) ** 2, rel=1e-3)
    sines = np.sin(np.pi * np.outer(orders, skeleton.graph.positions[:, 0]))
    assert mac(solution.shapes[..., 2], sines).diagonal() == pytest.approx(1)


@pytest.mark.parametrize("drawing", [line([20, 30], 8), building()], ids=["beam", "building"])
def test_the_derivatives_match_differences(drawing):
    rng = np.random.default_rng(0)
    skeleton, properties = model_of(drawing)
    properties = properties.clip(-15, 0) + rng.normal(0, 0.5, properties.shape)
    solution, modes = skeleton.solve(properties, 24), np.array([0, 2])

    def values(change):
        other = skeleton.solve(properties + change, 24, solution, 3)
        readings = other.at_sensors[modes] * np.sign((other.at_sensors * solution.at_sensors)[modes].sum(1))[:, None]
        return np.c_[other.log_frequency[modes], readings]

    def slope(direction):
        return (values(1e-4 * direction) - values(-1e-4 * direction)) / 2e-4

    readings = solution.at_sensors[modes]
    weights, direction = rng.normal(size=(2, 1 + readings.shape[1])), rng.normal(size=properties.shape)
    weights[:, 1:] -= readings * ((weights[:, 1:] * readings).sum(1) / (readings**2).sum(1))[:, None]  # no scale
    assert (solution.gradient(modes, weights) * direction).sum() == pytest.approx(
        (slope(direction) * weights).sum(), rel=0.03
    )
    stiffer = slope(np.outer(direction[:, 0], np.arange(7) != MASS))
    assert solution.slopes(modes, direction[:, :1])[..., 0] == pytest.approx(stiffer, abs=0.03 * np.abs(stiffer).max())


def test_supports_lie_at_the_same_aligned_place_whatever_the_spans():
    for spans, count in (([20, 35, 25], 6), ([30, 30, 10], 9)):
        along = aligned_positions(graph_of(line(spans, count)))[:, 0]
        assert along == pytest.approx(np.linspace(0, 1, 3 * count + 1))


def tables(drawing, softer):
    skeleton, properties = model_of(drawing)
    properties[:36, :MASS] += 0.3 * np.sin(np.arange(36) / 4)[:, None]  # which the drawing does not show
    for change in (0, -0.4):
        properties[softer, :MASS] += change
        solution = skeleton.solve(properties, 6)
        shapes = solution.at_sensors[:6] / np.abs(solution.at_sensors[:6]).max(1, keepdims=True)
        yield ModeTable(solution.log_frequency, np.full(6, 0.001), shapes, np.full(shapes.shape, 0.005))


@pytest.mark.parametrize(("members", "x"), [(slice(4, 8), 10), (slice(16, 20), 35), (slice(28, 32), 62.5)])
def test_a_softer_stretch_is_located(members, x):
    drawing = line([20, 30, 25], 12, (4, 16, 21, 29))
    assert locate_change(drawing, *tables(drawing, members)) == pytest.approx([x, 0, 0], abs=4)


def test_a_change_of_the_whole_structure_has_no_place():
    drawing = line([20, 30, 25], 12, (4, 16, 21, 29))
    assert locate_change(drawing, *tables(drawing, slice(None))) is None
