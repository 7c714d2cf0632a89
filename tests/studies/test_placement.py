"""Planning a survey: the layout, the duration, and the files."""

import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

from helpers.drawings import UP, any_drawing, beam, changed, sines
from helpers.mode_files import write_beam
from modalfw import Engine, InputError, Mode, Record, Result, mac, place, read
from modalfw.io.drawings import read_geometry
from modalfw.simulation.structures.parts import lattice, lines
from modalfw.studies.placement.design import NOISE, Layout, Prior, best_layout, criterion
from modalfw.testing.samples import FREQUENCIES, SHAPES, beam_record

ENGINE = Engine(lazy=True)
BARE = beam().pick([])
FLOORS = [[f"{corner}{level}" for corner in "ABCD"] for level in range(4)]
HOUSE = {
    "nodes": {
        name: [6 * (name[0] in "BC"), 4 * (name[0] in "CD"), 3 * int(name[1])] for floor in FLOORS for name in floor
    },
    "lines": [*map(list, zip(*FLOORS, strict=True)), *([*floor, floor[0]] for floor in FLOORS[1:])],
    "supports": FLOORS[0],
    "rigid_floors": FLOORS[1:],
    "sensors": {'roof "<b>': ["A3", "-x"], "base": ["A0", "x"], "skew": ["C3", [1, 1, 0]]},
    "ground": ["base"],
}


def plan(geometry=BARE, sensors=5, **options):
    return place(geometry, sensors, engine=ENGINE, **options)


def nodes_of(placement):
    return [sensor["node"] for sensor in placement.sensors]


def error(drawing, shapes):
    modes = tuple(Mode((k + 1.0) ** 2, 0.01, values) for k, values in enumerate(drawing.at_sensors(shapes)))
    found = np.array([mode.shape.ravel() for mode in ENGINE.expand(drawing, modes)])
    return np.mean(1 - mac(found, shapes.reshape(len(shapes), -1)).diagonal())


def test_the_updates_are_the_gaussian_posterior_and_exchange_finds_the_best():
    rng = np.random.default_rng(0)
    readings, variances = rng.standard_normal((6, 9)), 4.0 ** -np.arange(6)
    inner = readings @ readings.T / 9
    prior = Prior(readings[None], inner[None], variances[None, None], np.eye(6)[None, :1], np.ones((1, 1)))

    def exact(sensors):
        seen = readings[:, sensors]
        covariance = np.linalg.inv(np.diag(variances @ inner.diagonal() / variances) + seen @ seen.T / NOISE)
        errors = np.trace(covariance @ (inner - np.outer(inner[0], inner[0]) / inner[0, 0]))
        return criterion(np.full((1, 1, 1), errors), prior.weights)[0]

    layout = Layout(prior)
    for sensor in (7, 2, 5):
        layout.add(sensor)
    layout.remove(2)
    np.testing.assert_allclose(layout.criteria()[:5], [exact([7, 5, sensor]) for sensor in range(5)], atol=1e-6)
    assert best_layout(prior, 0, 2) == min(combinations(range(9), 2), key=exact)


def test_the_plan_beats_even_layouts_on_unequal_spans():
    frame, grid = lattice(np.arange(41.0), np.zeros(1), np.zeros(1))
    frame.add(lines(grid), axial=1e4, bending=1.0, density=1.0)
    frame.keep_in_plane()
    frame.held[:, 0] = frame.held[[0, 9, 28, 40], 2] = True
    shapes, drawing = frame.modes()[1][:4], changed(beam(41), nodes=frame.nodes, fixed=frame.held[:, :3])
    free = np.flatnonzero(~drawing.fixed[:, 2])
    even = [error(changed(drawing, sensor_nodes=free[start::7][:5]), shapes) for start in range(7)]
    assert np.mean(error(plan(drawing.pick([])).geometry, shapes) < np.array(even)) > 0.8


def test_the_order_and_unit_of_the_nodes_do_not_matter():
    order = np.random.default_rng(0).permutation(31)
    moved = {"nodes": 50 * BARE.nodes[order], "edges": order.argsort()[BARE.edges], "fixed": BARE.fixed[order]}
    assert order[nodes_of(plan(moved))].tolist() == nodes_of(plan())


def test_directions_follow_the_lowest_modes_or_the_sensors_or_the_user():
    def axes(geometry, **options):
        return plan(geometry, 6, **options).geometry.observed_axes.tolist()

    bare = {key: HOUSE[key] for key in ("nodes", "lines", "supports")}
    assert axes(bare) == [True, True, False]
    assert axes(bare | {"sensors": {"one": ["A3", "y"]}}) == axes(bare, directions="Y") == [False, True, False]
    np.testing.assert_allclose(plan(bare, directions=["1,1,0"]).geometry.sensor_directions, [[0.5**0.5] * 2 + [0]] * 5)


def test_a_rigid_floor_gets_no_more_sensors_than_it_has_motions():
    placement = plan(HOUSE, 9, directions="xy", modes=9)
    assert sorted(sensor["position"][2] for sensor in placement.sensors) == [3] * 3 + [6] * 3 + [9] * 3


def test_only_allowed_nodes_are_used_and_kept_sensors_stay():
    assert set(nodes_of(plan(nodes="1-12,2*", avoid=[7, "21-29"]))) <= {*range(1, 13), 20} - {7}
    placement = plan(beam(sensors=(2, 4, 6)), keep="ch1,ch2")
    assert nodes_of(placement)[:2] == [2, 4] and min(nodes_of(placement)[2:]) > 8
    assert [(one["name"], one["kept"]) for one in placement.sensors][1:3] == [("ch2", True), ("ch3", False)]
    assert {one["node_name"] for one in plan(HOUSE, 3, nodes="d2-B2").sensors} == {"B2", "C2", "D2"}
    assert nodes_of(plan(beam(), keep="All")) == nodes_of(plan(beam(), keep=True)) == beam().sensor_nodes.tolist()


def test_a_fine_mesh_is_planned_on_the_nodes_that_are_allowed():
    coarse, fine = plan(), plan(beam(3001).pick([]), nodes=range(0, 3001, 100))
    assert np.abs(np.divide(nodes_of(fine), 100) - nodes_of(coarse)).max() <= 2
    assert not np.mod(nodes_of(fine), 100).any()


def test_given_modes_draw_the_sensors_to_where_they_move(monkeypatch):
    frame, grid = lattice(BARE.nodes[:, 0], np.zeros(1), np.zeros(1))
    frame.add(lines(grid), axial=1.0, bending=np.where(np.arange(30) < 10, 0.01, 1.0), density=1.0)
    frame.keep_in_plane()
    frame.held[:, 0] = frame.held[[0, -1], 2] = True
    shapes = frame.modes()[1][:2]  # its first third is soft, which the drawing does not show
    modes = [Mode(hz, 0.02, np.ones(1), shape=shape) for hz, shape in zip([2.0, 8.0], shapes, strict=True)]
    placement = plan(expected=modes[::-1])
    even = beam(sensors=(5, 10, 15, 20, 25))
    assert error(placement.geometry, shapes) < min(error(even, shapes) / 2, error(plan().geometry, shapes))
    assert ([mode.frequency_hz for mode in placement.modes], placement.least_rate_hz) == ([2, 8], 20)

    engine = Engine(lazy=True)
    monkeypatch.setattr(Engine, "setup", replace(engine.setup, model=Path("model")))
    monkeypatch.setattr(engine, "expected_modes", lambda geometry: modes * (len(geometry.nodes) == 31), raising=False)
    assert place(BARE, 5, engine=engine).sensors == placement.sensors
    assert "knows no design" in place(beam(41), 5, engine=engine).warnings[0]


def test_a_populations_modes_are_tried_on_the_population(monkeypatch):
    def expand(geometry, modes):
        return tuple(replace(mode, shape=shapes[0], least_mac=mode.population_mode / 10) for mode in modes)

    shapes, engine = sines(BARE, 2), Engine(lazy=True)
    modes = [Mode(hz, 0.02, np.ones(1), shape=shapes[hz - 1], population_mode=10 - hz) for hz in (2, 1)]
    monkeypatch.setattr(engine, "expand", expand)
    assert [mode.least_mac for mode in place(BARE, 3, expected=modes, engine=engine).modes] == [0.9, 0.8]


def test_a_deck_drawn_without_its_supports_is_measured_between_its_ends():
    loose = changed(BARE, fixed=np.zeros((31, 3), bool))
    placement = plan(loose, 4, modes=2, directions="z")
    assert "no supports" in placement.warnings[0]
    assert error(placement.geometry, sines(BARE, 2)) < 0.02


def test_the_duration_follows_the_uncertainty_law():
    usual = plan()
    assert (usual.cycles, usual.duration_s) == (pytest.approx(1220, abs=5), None)
    assert plan(frequency_hz=2).duration_s == pytest.approx(usual.cycles / 2, abs=1)
    assert plan(damping=0.02, precision=0.075).cycles == pytest.approx(2 * usual.cycles, abs=2)
    light = [
        Mode(hz, ratio, np.ones(1), shape=one)
        for hz, ratio, one in zip([1, 2], [0.05, 0.005], sines(BARE, 2), strict=True)
    ]
    assert plan(expected=light).duration_s == pytest.approx(usual.cycles, abs=1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(any_drawing())
def test_any_drawing_gets_a_plan_or_has_no_room(drawing):
    try:
        placement = plan(drawing.pick([]), 2)
    except InputError as refusal:
        assert "room for" in str(refusal)
    else:
        assert len({(one["node"], *one["direction"]) for one in placement.sensors}) == 2
        json.dumps(placement.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensors": 0}, "from 1 to 300"),
        ({"sensors": 2.5}, "whole number"),
        ({"sensors": 30, "directions": "z"}, "room for 29 new sensors"),
        ({"directions": "y"}, "room for 0"),
        ({"directions": "up"}, "give an axis"),
        ({"nodes": "3,40"}, "no node '40'"),
        ({"avoid": [31]}, "from 0 to 30"),
        ({"keep": True}, "no sensors to keep"),
        ({"geometry": beam(), "sensors": 4, "keep": True}, "5 sensors are kept"),
        ({"damping": 2}, "0.02 for 2 %"),
        ({"frequency_hz": float("nan")}, "in Hz"),
        ({"expected": [Mode(1, 0.01, np.ones(1))]}, "shape on the 31 nodes"),
        ({"expected": []}, "no mode"),
        ({"expected": [Mode(1, 0.01, np.ones(1), shape=sines(BARE)[0])], "directions": "x"}, "allowed directions"),
        ({"geometry": Record(np.eye(300, 2), 10)}, "no geometry"),
    ],
)
def test_a_wrong_request_is_named(options, message):
    with pytest.raises(InputError, match=message):
        plan(**options)


def test_the_written_geometry_is_the_whole_drawing(tmp_path):
    placement = plan(HOUSE, 6, keep=True)
    assert placement.shown.sensor_nodes.tolist() == nodes_of(placement)
    placement.save(tmp_path)
    written = read_geometry(tmp_path / "geometry.toml")
    assert (written.node_names, written.ground) == (list(HOUSE["nodes"]), ["base"])
    assert [sensor.name for sensor in written.sensors] == [*HOUSE["sensors"], "new1", "new2", "new3"]
    record = read(np.random.default_rng(0).standard_normal((500, 6)), fs=10, geometry=tmp_path / "geometry.toml")
    for name, array in vars(placement.geometry).items():
        np.testing.assert_allclose(getattr(record.geometry, name), array, atol=1e-12)


def test_from_a_record_to_a_plan_to_a_result_to_a_better_plan(run):
    beam_record().save("deck.npz")
    ran = run("place deck.npz --sensors 5 --out plan")
    stored = json.loads(Path("plan/placement.json").read_text())
    assert ran.status == 0 and "1,223 cycles of the lowest mode" in ran.out
    assert [sensor["direction"] for sensor in stored["sensors"]] == [UP] * 5

    nodes, old = [sensor["node"] for sensor in stored["sensors"]], beam_record()
    responses = np.linalg.lstsq(old.geometry.at_sensors(SHAPES).T, old.acceleration.T)[0]
    values = responses.T @ SHAPES[:, nodes, 2] + 0.05 * np.random.default_rng(0).standard_normal((20_000, 5))
    Record(values, old.fs, channel_names=list("abcde")).save("survey.npz")
    assert run("identify survey.npz --geometry plan/geometry.toml --out results").status == 0
    for mode, true in zip(Result.load("results/survey.json").modes, SHAPES, strict=True):
        assert mac(mode.shape.ravel(), true.ravel()) > 0.999

    assert run("place results/survey.json --sensors 6 --keep all --out plan").status == 0
    stored = json.loads(Path("plan/placement.json").read_text())
    assert [mode["frequency_hz"] for mode in stored["modes"]] == pytest.approx(FREQUENCIES, rel=0.01)
    assert stored["duration_s"] == pytest.approx(1222 / 2 / 1.5, rel=0.3)


def test_a_models_file_is_a_drawing_or_goes_with_one(run):
    write_beam(Path("model.uff"), hertz=(2.0, 8.0, 18.0))
    own = plan("model.uff", 4)
    assert own.from_modes and own.duration_s == 612 and own.geometry.observed_axes.tolist() == [False, False, True]
    span = np.ptp(own.geometry.nodes)
    assert plan(changed(beam(), nodes=span * BARE.nodes), 4, expected="model.uff").duration_s == 612
    Path("modes.csv").write_text("mode,frequency_hz\n1,4\n2,9\n")
    table = plan(expected="modes.csv")
    assert table.duration_s == 306 and "only its frequencies" in table.warnings[0]
    rows = [f"{node},{1000 * node},0,0,{np.sin(np.pi * node / 10):.4f}" for node in range(11)]
    Path("shape.csv").write_text("\n".join(["node,x,y,z,Mode 1 (3 Hz) uz", *rows]))
    assert np.ptp(plan("shape.csv", 2).geometry.nodes) == 10  # from millimetres
    assert "--expected" in run("place modes.csv --sensors 3 --out plan").err
    np.savetxt("plain.csv", np.random.default_rng(0).standard_normal((300, 2)), delimiter=",")
    assert "is no geometry" in run("place plain.csv --sensors 3 --out plan").err and not Path("plan").exists()


def test_only_a_plan_of_the_same_structure_is_replaced(run):
    Path("house.json").write_text(json.dumps(HOUSE))
    beam_record(2000).save("deck.npz")
    assert [run(f"place deck.npz --sensors {count} --out plan").status for count in (3, 4)] == [0, 0]
    assert "another structure" in run("place house.json --sensors 3 --out plan").err
    assert "is an input" in run("place plan/geometry.toml --sensors 3 --out plan --overwrite").err
    edited = Path("plan/geometry.toml").read_text().replace("ch1", "west")
    Path("plan/geometry.toml").write_text(edited)
    assert "was edited" in run("place deck.npz --sensors 3 --out plan").err
    assert Path("plan/geometry.toml").read_text() == edited
    assert run("place house.json --sensors 3 --out plan --overwrite").status == 0
    Path("plan/geometry.toml").write_text("# mine")
    assert "not written by modalfw" in run("place house.json --sensors 3 --out plan --overwrite").err
