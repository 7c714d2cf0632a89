"""The `graphsage` shape encoder with its shipped weights, and the fixed rule beside it."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import product, starmap
from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given, settings

from helpers.drawings import UP, any_drawing, beam, changed, geometry, rearranged, side_by_side, sines
from helpers.places import MEASURED, needs_measurements
from modalfw import InputError, Mode, Setup, identify, read
from modalfw.data.mode import mac
from modalfw.mechanics import nominal
from modalfw.mechanics.bases import sensed_bases
from modalfw.mechanics.coarse import coarsened
from modalfw.mechanics.graph import graph_of
from modalfw.registry import installed_plugins
from modalfw.simulation import STRUCTURES, simulate
from modalfw.simulation.scoring import shape_error
from modalfw.simulation.structures.parts import lattice, lines
from modalfw_plugins.imputers.spline import Spline

LAB_BRIDGE = MEASURED / "lab_bridge"
KINDS = [kind for kind in STRUCTURES if kind != "noise"]


def encoding(method="encode", **options):
    encoder = installed_plugins().create("shape-encoder", "graphsage", Setup(options=options))

    def encode(drawing, modes):
        imputed = encoder.imputer.impute(drawing, np.array([mode.sensor_shape for mode in modes]))
        return getattr(encoder, method)(drawing, tuple(modes), imputed)

    return encode


@pytest.fixture(scope="module", params=["network", "prior"])
def encode(request):
    return encoding(rule=request.param)


@pytest.fixture(scope="module", params=["network", "prior"])
def infer(request):
    return encoding("infer", rule=request.param)


def measured(drawing, shapes, frequencies=None, noise=0.01):
    values = drawing.at_sensors(shapes)
    values += noise * values.std(1, keepdims=True) * np.random.default_rng(0).standard_normal(values.shape)
    frequencies = np.arange(1, len(shapes) + 1) ** 2 if frequencies is None else frequencies
    return [Mode(frequency, 0.01, shape) for frequency, shape in zip(frequencies, values, strict=True)]


def errors(first, second):
    return 1 - mac(first.reshape(len(first), -1), second.reshape(len(second), -1)).diagonal()


@cache
def simulated(seed, structure):
    record, truth = simulate(seed, structure=structure, load="white", fs=100, first_hz=1, duration_s=20, modes=5)
    seen = np.flatnonzero(truth.excited)
    return record.geometry, measured(record.geometry, truth.shapes[seen], truth.frequency_hz[seen]), truth, seen


def nominal_bases(drawing):
    return sensed_bases(graph_of(drawing), drawing.observed_axes)


def test_the_slender_frame_has_a_beams_modes():
    drawing = beam(61, sensors=(7, 19, 28, 40, 53))
    bases = nominal_bases(drawing)
    assert errors(bases.shapes[0, :3], sines(drawing)).max() < 1e-3
    np.testing.assert_allclose(np.exp(bases.log_stiffness[0, 1:3] - bases.log_stiffness[0, 0]), [16, 81], rtol=0.02)


def test_the_sparse_solver_agrees_with_the_banded(monkeypatch):
    drawing = simulated(0, "tower")[0]
    banded = nominal_bases(drawing)
    monkeypatch.setattr(nominal, "_WIDEST_BAND", 0)
    np.testing.assert_allclose(nominal_bases(drawing).log_stiffness, banded.log_stiffness, atol=1e-5)


def test_the_network_beats_its_rule_and_the_rule_beats_a_spline():
    cases = [case for kind in KINDS for seed in range(8) if (case := simulated(seed, kind))[1]]

    def typical_error(encode):
        found = [
            shape_error(truth, index, shape)
            for drawing, modes, truth, seen in cases
            for index, shape in zip(seen, encode(drawing, modes), strict=True)
        ]
        return np.exp(np.log(np.add(found, 1e-6)).mean())

    def spline(drawing, modes):
        return Spline().impute(drawing, np.array([mode.sensor_shape for mode in modes]))

    network, rule = typical_error(encoding()), typical_error(encoding(rule="prior"))
    assert network < 0.9 * rule
    assert network < 0.5 * typical_error(encoding(untrained_seed=0))
    assert rule < typical_error(spline) / 3


@pytest.mark.parametrize("structure", KINDS)
def test_order_sign_scale_and_units_do_not_matter(encode, structure):
    drawing, modes, *_ = simulated(1, structure)
    moved, number, channels = rearranged(drawing, np.random.default_rng(0))
    others = [Mode(50 * mode.frequency_hz, 0.01, -1e-7 * mode.complex_shape[channels]) for mode in modes[::-1]]
    assert errors(encode(moved, others)[::-1, number], encode(drawing, modes)).max() < 1e-6


def test_a_sensor_may_point_either_way(encode):
    flipped = changed(beam(), sensor_directions=np.outer([1, -1, 1, -1, -1], UP))
    first, second = (encode(drawing, measured(drawing, sines(drawing), noise=0)) for drawing in (beam(), flipped))
    assert errors(first, second).max() < 1e-6


AWKWARD = {
    "plain": (beam(), 1e-3),
    "no edges": (changed(beam(), edges=None), 1e-3),
    "duplicate sensors": (beam(sensors=(3, 9, 9, 14, 20, 26, 26)), 1e-3),
    "sensor on a support": (beam(sensors=(0, 3, 9, 14, 20, 26)), 1e-3),
    "oblique sensors": (changed(beam(), sensor_directions=[[0, 1, 2], UP, [0, -1, 1], UP, UP]), 1e-3),
    "doubled lines": (changed(beam(), edges=np.vstack([beam().edges, beam().edges[:9, ::-1], [[4, 4]]])), 1e-3),
    "2,000 nodes": (beam(2000, sensors=np.arange(20, 2000, 31)), 1e-3),
    "9,000 nodes": (beam(9000, sensors=np.arange(500, 9000, 1000)), 1e-3),
    "2,000 loose nodes": (changed(beam(2000, sensors=np.arange(20, 2000, 31)), fixed=None), 1e-3),
}


@pytest.mark.parametrize(("drawing", "limit"), AWKWARD.values(), ids=AWKWARD)
def test_a_beam_is_rebuilt(encode, drawing, limit):
    assert errors(encode(drawing, measured(drawing, sines(drawing))), sines(drawing)).max() < limit


def test_the_network_copes_without_supports():
    drawing = changed(beam(sensors=(1, 6, 12, 18, 24, 29)), fixed=None)
    assert errors(encoding()(drawing, measured(drawing, sines(drawing))), sines(drawing)).max() < 1e-2


def test_one_sensor_gives_the_first_mode(encode):
    drawing = beam(sensors=[12])
    assert errors(encode(drawing, measured(drawing, sines(drawing, 1))), sines(drawing, 1)).max() < 0.02


def test_each_of_two_structures_keeps_its_own_modes(encode):
    drawing, one = side_by_side(beam(), beam()), sines(beam(), 2)
    shapes = np.stack([np.hstack([one, 0 * one]), np.hstack([0 * one, one])], 1).reshape(4, -1, 3)
    assert errors(encode(drawing, measured(drawing, shapes, [1, 1.3, 4, 5.2])), shapes).max() < 5e-3


def test_a_plate_of_12000_nodes_is_rebuilt(encode):
    frame, grid = lattice(np.linspace(0, 1, 120), np.linspace(0, 0.8, 100), np.zeros(1))
    frame.held[grid[[0, -1]]] = frame.held[grid[:, [0, -1]]] = True
    sensors = np.random.default_rng(0).choice(grid[1:-1, 1:-1].ravel(), 64, replace=False)
    drawing = geometry(frame.nodes, np.vstack([lines(grid, 0), lines(grid, 1)]), frame.held[:, :3], sensors)
    waves = np.array([[1, 1], [2, 1], [1, 2], [2, 2]]) / [1, 0.8]
    shapes = np.sin(np.pi * waves[:, None] * frame.nodes[:, :2]).prod(2)[..., None] * UP
    found = encode(drawing, measured(drawing, shapes, (waves**2).sum(1)))
    assert errors(found, shapes).max() < 1e-3
    assert not found[:, drawing.fixed].any()


def test_a_coarser_drawing_keeps_its_sensors_and_its_parts_and_carries_linear_fields():
    frame, grid = lattice(np.arange(60), np.arange(30), np.zeros(1))
    frame.held[grid[0]] = True
    one = geometry(frame.nodes, np.vstack([lines(grid, 0), lines(grid, 1)]), frame.held[:, :3], [777, 778])
    drawing = side_by_side(one, one)  # the two overlap in plan, and share no line
    coarse = coarsened(drawing, 300)
    assert 100 < len(coarse.nodes) <= 304
    assert np.array_equal(coarse.nodes[coarse.geometry.sensor_nodes], drawing.sensor_nodes)
    field = (drawing.nodes[:, :1] * np.repeat([[1, 2, 3], [-3, 0, 1]], grid.size, 0))[None]
    np.testing.assert_allclose(coarse.lifted(field[:, coarse.nodes]), field, atol=0.05)


def test_nine_shapes_in_ten_reach_their_least_mac(infer):
    stated, true = [], []
    for drawing, modes, truth, seen in filter(itemgetter(1), starmap(simulated, product(range(8), KINDS))):
        shapes, least_macs = infer(drawing, modes)
        stated += list(least_macs)
        true += [1 - shape_error(truth, index, shape) for index, shape in zip(seen, shapes, strict=True)]
    stated, true = np.array([stated, true])
    assert 0.85 < np.mean(true >= stated) < 0.97
    assert np.median(stated[true < 0.6]) < 0.5 < 0.98 < np.median(stated[true > 0.99])


def test_very_many_sensors_make_a_shape_no_less_sure(infer):
    drawings = [beam(241, sensors=np.arange(1, 240, step)) for step in (10, 2)]
    some, many = (infer(drawing, measured(drawing, sines(drawing)))[1] for drawing in drawings)
    assert (many > some - 1e-3).all()


def test_a_drawing_that_changes_is_not_taken_for_the_last(encode):
    for sensors in (3, 9, 14, 20, 26), (3, 9, 14, 20, 22):
        drawing = beam(sensors=sensors)
        assert errors(encode(drawing, measured(drawing, sines(drawing), noise=0)), sines(drawing)).max() < 1e-3
    assert graph_of(beam()) is graph_of(beam())


def test_a_stated_doubt_discounts_a_wrong_reading(encode):
    drawing = beam()
    modes = [replace(m, complex_shape=m.sensor_shape + 0.3 * np.eye(5)[1]) for m in measured(drawing, sines(drawing))]
    trusting, doubting = (
        encode(drawing, [replace(mode, sensor_shape_std=np.array([1, doubt, 1, 1, 1]) / 100) for mode in modes])
        for doubt in (1, 30)
    )
    assert (errors(doubting, sines(drawing)) < errors(trusting, sines(drawing)) / 3).all()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(any_drawing())
def test_any_drawing_gives_finite_shapes_that_keep_their_supports(infer, drawing):
    values = np.random.default_rng(0).standard_normal((3, len(drawing.sensor_nodes)))
    shapes, least_macs = infer(drawing, [Mode(1.0 + index // 2, 0.01, shape) for index, shape in enumerate(values)])
    assert ((least_macs >= 0) & (least_macs <= 1)).all()
    assert np.isfinite(shapes).all()
    assert shapes.any((1, 2)).all()
    assert not shapes[..., ~drawing.observed_axes].any()
    graph = graph_of(drawing)
    assert not shapes[:, graph.restrained[graph.joint_of]].any()


def test_threads_share_one_encoder(encode):
    cases = [simulated(1, kind)[:2] for kind in KINDS]
    with ThreadPoolExecutor(4) as pool:
        for case, shapes in zip(cases, pool.map(lambda case: encode(*case), cases), strict=True):
            np.testing.assert_allclose(shapes, encode(*case), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"), [({"rule": "spline"}, "one of network, prior"), ({"rul": 1}, "no option")]
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        encoding(**options)


@needs_measurements
@pytest.mark.parametrize("test", ["test-01", "test-02", "test-12"])
def test_laboratory_bridge_matches_its_finite_element_shapes(test):
    modes = identify(read(LAB_BRIDGE / f"{test}.npz")).modes
    for reference in json.loads((LAB_BRIDGE / "reference.json").read_text())["modes"]:
        nearest = min(modes, key=lambda mode: abs(mode.frequency_hz - reference["frequency_hz"]))
        assert mac(nearest.shape[:, 2], np.array(reference["fe_shape"])[:, 2]) > 0.95
