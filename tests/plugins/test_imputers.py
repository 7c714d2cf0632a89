"""Feature Propagation, the spline, and the graph that they share."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.interpolate import CubicSpline

from helpers.drawings import UP, any_drawing, beam, changed, geometry, rearranged, side_by_side
from modalfw import InputError, Setup
from modalfw.mechanics.graph import graph_of
from modalfw.simulation import simulate
from modalfw_plugins.imputers.feature_propagation import FeaturePropagation
from modalfw_plugins.imputers.spline import Spline

VALUES = np.random.default_rng(0).standard_normal((2, 5))


@pytest.fixture(scope="module", params=["feature-propagation", "spline"])
def impute(request):
    return Setup().start("imputer", request.param).impute


@pytest.mark.parametrize("count", [31, 400])
def test_feature_propagation_is_the_published_iteration(count):
    drawing = beam(count)
    adjacency = np.eye(count, k=1) + np.eye(count, k=-1)
    diffusion = adjacency / np.sqrt(np.outer(adjacency.sum(0), adjacency.sum(0)))
    field = np.zeros((count, 2))
    for _ in range(41):  # the first pass only puts the readings in
        field = diffusion @ field
        field[[0, -1]], field[drawing.sensor_nodes] = 0, VALUES.T
    np.testing.assert_allclose(FeaturePropagation(Setup()).impute(drawing, VALUES), field.T[..., None] * UP, atol=1e-12)


def test_iterations_are_checked():
    with pytest.raises(InputError, match="iterations"):
        FeaturePropagation(Setup(options={"iterations": -1}))


def test_spline_on_a_line_is_the_natural_cubic_spline():
    drawing = beam()
    x = drawing.nodes[:, 0]
    expected = CubicSpline(x[[0, *drawing.sensor_nodes, -1]], np.pad(VALUES, [(0, 0), (1, 1)]), 1, "natural")(x)
    np.testing.assert_allclose(Spline().impute(drawing, VALUES)[..., 2], expected, atol=1e-9)


def test_spline_keeps_a_linear_field_under_oblique_sensors():
    rng = np.random.default_rng(0)
    drawing = geometry(rng.random((40, 3)), None, None, np.arange(20), rng.standard_normal((20, 3)))
    field = (drawing.nodes @ rng.standard_normal((3, 3)) + 1)[None]
    np.testing.assert_allclose(Spline().impute(drawing, drawing.at_sensors(field)), field, atol=1e-8)


def test_time_samples_spread_like_shapes(impute):
    samples = np.random.default_rng(0).standard_normal((50, 5))
    np.testing.assert_allclose(impute(beam(), samples)[:2], impute(beam(), samples[:2]), atol=1e-12)


def test_duplicate_sensors_are_averaged(impute):
    doubled = changed(beam(), sensor_nodes=[3, 9, 9], sensor_directions=[UP, UP, [0, 0, -1]])
    np.testing.assert_allclose(impute(doubled, np.array([[1.0, 2, -4]]))[0, [3, 9], 2], [1, 3])


def test_oblique_sensors_read_their_values(impute):
    drawing = changed(beam(), sensor_nodes=[3, 3, 9, 14, 20], sensor_directions=[[1, 0, 1], UP, [1, 1, 2], UP, UP])
    fields = impute(drawing, VALUES)
    np.testing.assert_allclose(drawing.at_sensors(fields), VALUES, atol=1e-9)
    assert not fields[:, drawing.fixed].any()


def test_a_sensor_overrules_a_support(impute):
    fields = impute(beam(sensors=(0, 9, 14, 20, 26)), VALUES)
    np.testing.assert_allclose(fields[:, 0, 2], VALUES[:, 0])
    assert not fields[:, -1].any()


def test_separate_structures_do_not_mix(impute):
    fields = impute(side_by_side(beam(), beam()), np.hstack([VALUES, 0 * VALUES]))
    np.testing.assert_allclose(fields, np.hstack([impute(beam(), VALUES), np.zeros((2, 31, 3))]), atol=1e-9)


def test_a_line_without_edges_is_joined_up(impute):
    np.testing.assert_allclose(impute(changed(beam(), edges=None), VALUES), impute(beam(), VALUES), atol=1e-12)


def test_coincident_nodes_are_one_joint(impute):
    whole = beam()
    loose = whole.edges.ravel()  # each member has its own two nodes
    drawing = geometry(whole.nodes[loose], np.arange(60).reshape(-1, 2), whole.fixed[loose], 2 * whole.sensor_nodes)
    np.testing.assert_allclose(impute(drawing, VALUES), impute(whole, VALUES)[:, loose], atol=1e-12)


def test_far_clusters_without_edges_are_tied_together():
    cluster = np.random.default_rng(0).random((20, 3))
    assert not graph_of(geometry(np.vstack([cluster, cluster + 50]), None, None, [0])).parts.any()


@pytest.mark.parametrize("structure", ["truss", "tower", "plate"])
def test_order_and_units_do_not_matter(impute, structure):
    drawing = simulate(0, structure=structure, sensors=5, fs=50, duration_s=2).record.geometry
    moved, number, channels = rearranged(drawing, np.random.default_rng(0))
    np.testing.assert_allclose(impute(moved, VALUES[:, channels])[:, number], impute(drawing, VALUES), atol=1e-6)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(any_drawing())
def test_any_drawing_gives_a_finite_field_that_keeps_its_supports(impute, drawing):
    fields = impute(drawing, np.eye(len(drawing.sensor_nodes)))
    assert np.isfinite(fields).all()
    graph = graph_of(drawing)
    unmeasured = ~np.isin(graph.joint_of, graph.sensor_joints)
    assert not fields[:, drawing.fixed & unmeasured[:, None]].any()
