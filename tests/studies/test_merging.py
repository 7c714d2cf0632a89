import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.places import MEASURED, needs_measurements
from helpers.stand_ins import stand_in
from modalfw import InputError, Record, Result
from modalfw.data.mode import mac
from modalfw.data.result_json import result_schema

HERITAGE = MEASURED / "heritage_court"
DRAWING = {
    "nodes": [[x, 0, 0] for x in range(6)],
    "edges": [[x, x + 1] for x in range(5)],
    "fixed": [[True] * 3] + [[False, True, True]] * 5,
}


@pytest.fixture(scope="module")
def engine():
    return modalfw.Engine()


def setup(masses, seed, gain=1.0, signs=1.0, named=False):
    values = gain * chain.ambient(seed=seed)[:, np.subtract(masses, 1)] * signs
    if named:
        return Record(values, chain.FS, channel_names=[f"m{mass}" for mass in masses], name=f"setup-{seed}")
    directions = np.outer(np.broadcast_to(signs, len(masses)), [1, 0, 0])
    return Record(values, chain.FS, **DRAWING, sensor_nodes=masses, sensor_directions=directions, name=f"setup-{seed}")


def part(name, masses, modes=range(5), shift=0.0, **settings):
    modes = list(modes)
    shapes = chain.SHAPES[np.ix_(modes, np.subtract(masses, 1))]
    return stand_in(name, chain.FREQUENCIES[modes] * (1 + shift), shapes, [f"m{mass}" for mass in masses], **settings)


def assert_five_modes(result):
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx(chain.FREQUENCIES, rel=0.01)
    for mode, shape in zip(result.modes, chain.SHAPES, strict=True):
        assert 0.012 < mode.damping_ratio < 0.028
        assert mac(mode.sensor_shape, shape) >= 0.98


@pytest.mark.parametrize("named", [False, True])
def test_roving_setups_in_either_order(engine, named):
    setups = [setup([1, 2, 3], 1, named=named), setup([3, 4, 5], 2, gain=10, named=named)]
    result = modalfw.merge(setups, engine=engine)
    assert_five_modes(result)
    first = result.modes[0]
    assert first.sensor_shape[4] / first.sensor_shape[0] == pytest.approx(3.51, rel=0.05)
    assert modalfw.merge(setups[::-1], engine=engine).to_dict() == result.to_dict()
    assert [sensor["reference"] for sensor in result.extra["sensors"]] == [False, False, True, False, False]
    if not named:
        assert first.shape[5, 0] / first.shape[1, 0] == pytest.approx(3.51, rel=0.05)


@pytest.mark.parametrize(
    ("far_numbers", "joined"), [([60, 50, 40], [10, 20, 30, 40, 60, 50]), ([10, 20, 30], []), (None, [])]
)
def test_a_reversed_reference_and_drawings_that_differ(engine, far_numbers, joined):
    far = setup([5, 3, 4], 2, signs=np.array([1, -1, 1]))
    far = far.replace(nodes=DRAWING["nodes"][:2:-1], edges=[[0, 1], [1, 2]], fixed=None, sensor_nodes=[0, 2, 1])
    near = setup([1, 2, 3], 1).replace(
        nodes=DRAWING["nodes"][:4], edges=DRAWING["edges"][:3], fixed=DRAWING["fixed"][:4]
    )
    near, far = near.replace(node_numbers=[10, 20, 30, 40]), far.replace(node_numbers=far_numbers)
    result = modalfw.merge([near, far], engine=engine)
    assert result.geometry.node_numbers.tolist() == joined
    along = np.argsort(result.geometry.nodes[:, 0])
    assert len(along) == 6 and len(result.geometry.edges) == 5
    for mode, shape in zip(result.modes, chain.SHAPES, strict=True):
        assert mac(mode.shape[along[1:], 0], shape) > 0.98


def test_a_chain_of_setups_in_any_order(engine):
    shifts = (0, 0.02, -0.015, 0.01)
    for names in list(permutations("pqrs"))[::5]:
        setups = [part(names[i], [i + 1, i + 2], shift=shift) for i, shift in enumerate(shifts)]
        result = modalfw.merge(setups, engine=engine)
        assert mac(np.array([mode.sensor_shape for mode in result.modes]), chain.SHAPES).diagonal() == pytest.approx(1)
    assert result.modes[0].frequency_std_hz > 0.005 * chain.FREQUENCIES[0]  # the drift shows in the interval


def test_the_surer_reference_and_setup_count_for_more(engine):
    first = stand_in("first", [2.0], [[1, 1, 1]], ["a", "r1", "r2"], std=0.0005)
    second = stand_in("second", [2.004], [[1, 1, 0.6]], ["b", "r1", "r2"], std=0.005, shape_std=[0.01, 0.01, 0.4])
    (mode,) = modalfw.merge([first, second], engine=engine).modes
    assert mode.sensor_shape == pytest.approx([1, 1, 1, 1], abs=0.01)
    assert mode.frequency_hz == pytest.approx(2.0, abs=1e-4)
    assert mode.sensor_shape_std[1] > mode.sensor_shape_std[2]


def test_close_modes_keep_apart_under_a_drift_as_large_as_their_gap(engine):
    frequencies, shapes = np.array([2.0, 2.04, 5.0, 8.0]), np.array([[1, 1, 1], [1, -1, -0.5], [1, 2, -1], [1, -2, 1]])
    first = stand_in("first", frequencies, shapes[:, :2], "ab")
    second = stand_in("second", 1.02 * frequencies, shapes[:, ::2], "ac")
    found = np.array([mode.sensor_shape for mode in modalfw.merge([first, second], engine=engine).modes])
    assert mac(found, shapes.astype(float)).diagonal() == pytest.approx(1)


def test_references_undo_the_swap_and_the_mixing_of_close_modes(engine):
    shapes = np.array([[1, 0, 1, 1], [0, 1, -1, 1.0]])
    first = stand_in("first", [2.0, 2.005], shapes[:, :3], "abc", std=0.002)
    mixed = np.array([[1, 0.25], [0, 1]]) @ shapes[:, [0, 1, 3]]
    second = stand_in("second", [2.005, 2.0], mixed, "abd", std=0.002)
    found = np.array([mode.sensor_shape for mode in modalfw.merge([first, second], engine=engine).modes])
    assert len(found) == 2 and mac(found, shapes).max(0).min() > 0.98


def test_a_mode_of_some_setups_is_kept_and_expanded(engine):
    setups = [part("low", [1, 2, 3]), part("high", [3, 4, 5], modes=[0, 1, 3, 4])]
    places = {
        "sensor_nodes": {f"m{m}": m for m in range(1, 6)},
        "sensor_directions": {f"m{m}": [1, 0, 0] for m in range(1, 6)},
    }
    result = modalfw.merge(setups, geometry=DRAWING | places, engine=engine)
    third = result.modes[2]
    assert len(result.modes) == 5 and np.isnan(third.sensor_shape).tolist() == [False] * 3 + [True] * 2
    assert np.isfinite(third.shape).all() and mac(third.shape[1:4, 0], chain.SHAPES[2, :3]) > 0.98
    assert result.warnings == ("The mode at 6.592 Hz was not found in high.",)


def test_a_still_reference_gives_no_scale(engine):
    first = stand_in("first", [3.0], [[1, 0.5, 0.002]], ["a", "b", "r"])
    second = stand_in("second", [3.0], [[1, -0.001]], ["c", "r"])
    result = modalfw.merge([first, second], engine=engine)
    assert result.modes[0].sensor_shape == pytest.approx([1, 0.5, np.nan, 0.002], nan_ok=True)
    assert "no moving reference that ties second" in result.warnings[0]


def test_a_dead_reference_leaves_the_other_and_a_silent_setup_does_no_harm(engine):
    first = stand_in("first", [3.0], [[1, 0.5, np.nan]], ["a", "r1", "r2"])
    second = stand_in("second", [3.0], [[1, -1, 0.5]], ["b", "r1", "r2"])
    (mode,) = modalfw.merge([first, second, stand_in("third", [], [], ["c", "r1"])], engine=engine).modes
    assert mode.sensor_shape == pytest.approx([1, -0.5, np.nan, 0.5, -0.25], nan_ok=True)


def test_without_a_geometry_stated_places_or_picked_columns_tell_the_references(engine):
    first = stand_in("first", [3.0], [[1, 0.5]], ["ch1", "ch2"], places=["1+Z", "2+Z"])
    second = stand_in("second", [3.0], [[1, -0.5]], ["ch1", "ch2"], places=["2-Z", "3+Z"])
    result = modalfw.merge([first, second], engine=engine)
    assert result.source["channel_names"] == ["1+Z", "2+Z", "3+Z"]
    assert result.modes[0].sensor_shape == pytest.approx([1, 0.5, 0.25])
    picks = [Record(chain.ambient(seed=first), chain.FS).pick([first, first + 1, first + 2]) for first in (0, 2)]
    assert_five_modes(modalfw.merge(picks, engine=engine))


def test_what_cannot_be_merged_is_named(engine):
    low = part("low", [1, 2])
    numbered = replace(low, source={**low.source, "channel_names": ["ch1", "ch2"]})
    for setups, cause in (
        ([low], "two setups or more"),
        (low, "takes a list"),
        ([low, part("mid", [2, 3]), part("high", [4, 5])], "No channel name of 'high'"),
        ([numbered, numbered], "only numbered"),
        ([low, setup([1, 2], 1)], "'low' has no geometry"),
    ):
        with pytest.raises(InputError, match=cause):
            modalfw.merge(setups, engine=engine)


def test_the_command_takes_records_or_results(run):
    setup([1, 2, 3], 1).save("in/low.npz")
    setup([3, 4, 5], 2, gain=10).save("in/high.npz")
    ran = run("merge in --out out --report")
    assert ran.status == 0 and "2 setups, 5 sensors, 1 shared: 5 modes" in ran.out
    direct = Result.load("out/merged.json")
    assert_five_modes(direct)
    stored = json.loads(Path("out/merged.json").read_text())
    jsonschema.validate(stored, result_schema())
    assert stored["sensors"][2]["node"] == 3
    assert "joined from 2 setups" in Path("out/merged.html").read_text()

    run("identify in --out stored")
    assert [run("merge stored --out stored").status for _ in range(2)] == [0, 0]
    for mode, other in zip(Result.load("stored/merged.json").modes, direct.modes, strict=True):
        assert mode.shape == pytest.approx(other.shape, abs=1e-5)

    Path("in/bad.npz").write_text("not a record")
    assert run("merge in --out out").status == 1
    assert "bad.npz could not be used" in Result.load("out/merged.json").warnings[0]
    assert run("merge in/low.npz in/bad.npz --out other").status == 2
    Path("other/merged.json").write_text("mine")
    assert run("merge in --out other").status == 2 and Path("other/merged.json").read_text() == "mine"


def test_one_geometry_places_the_columns_of_every_table(run):
    for name, masses in (("a", [1, 2, 3]), ("b", [5, 3, 4])):
        record = setup(masses, masses[0], named=True)
        pd.DataFrame(record.acceleration, columns=record.channel_names).to_csv(f"{name}.csv", index=False)
    names = [f"m{mass}" for mass in range(1, 6)]
    np.savez("chain.npz", **DRAWING, channel_names=names, sensor_nodes=range(1, 6), sensor_directions=[[1, 0, 0]] * 5)
    assert run("merge a.csv b.csv --fs 50 --geometry chain.npz --out out").status == 0
    result = Result.load("out/merged.json")
    assert result.source["channel_names"] == names and result.modes[0].shape.shape == (6, 3)
    assert_five_modes(result)


@needs_measurements
def test_heritage_court(engine):
    result = modalfw.merge(sorted(HERITAGE.glob("*.npz")), engine=engine)
    for frequency in (1.228, 1.285, 1.449, 3.86, 4.25, 5.35, 6.40):
        (mode,) = [mode for mode in result.modes if abs(mode.frequency_hz / frequency - 1) < 0.01]
        assert 0.008 < mode.damping_ratio < 0.026 and mode.shape.shape == (46, 3)
        assert np.isfinite(mode.sensor_shape).sum() >= (18 if frequency == 1.285 else 24)
    # The first mode sways along x, the more the higher the floor.
    corners = [result.source["channel_names"].index(f"node {node} +x") for node in range(15, 44, 4)]
    first = min(result.modes, key=lambda mode: abs(mode.frequency_hz - 1.228))
    assert (np.diff(first.sensor_shape[corners]) > 0).all()
