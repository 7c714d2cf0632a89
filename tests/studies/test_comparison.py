"""Comparing two sets of modes: their points, their pairs and their changes."""

from dataclasses import replace

import numpy as np
import pytest

import modalfw
from helpers.mode_files import HERTZ, PLACES, along_x, indices, result_of, sines, vertical, write_beam, write_uff
from helpers.places import MEASURED, RELEASED, needs_measurements
from modalfw import InputError, compare

SAME = [(0, 0), (1, 1), (2, 2)]


def assert_same(comparison, warning=None, least_mac=0.9999):
    assert indices(comparison) == SAME
    assert min(pair.mac for pair in comparison.pairs) > least_mac
    assert any(warning in one for one in comparison.warnings) if warning else not comparison.warnings


def test_changes_and_whether_they_exceed_the_uncertainty():
    shapes = sines(PLACES)
    shapes[2, 3] += 0.3
    later = result_of(HERTZ * [1.004, 0.95, 1], -2 * shapes)
    later = replace(later, modes=(replace(later.modes[0], damping_ratio=0.03), *later.modes[1:]))
    pairs = compare(result_of(), later).pairs
    assert [pair.frequency_change_percent for pair in pairs] == pytest.approx([0.4, -5, 0])
    assert pairs[2].frequency_change_std_percent == pytest.approx(0.2 * np.sqrt(2))
    assert [pair.frequency_exceeds_uncertainty for pair in pairs] == [False, True, False]
    assert [pair.damping_exceeds_uncertainty for pair in pairs] == [True, False, False]
    assert [pair.shape_exceeds_uncertainty for pair in pairs] == [False, False, True]
    assert pairs[2].mac == pytest.approx(modalfw.mac(shapes[2], sines(PLACES)[2]))
    worst = pairs[2].largest_differences[0]
    assert (worst["name"], worst["node"], worst["position"], worst["direction"]) == ("a3", 3, [12, 0, 0], [0, 0, 1])


def test_swapped_modes_and_those_on_one_side_only():
    first, second = (
        result_of([2, 5, 5.5, 9], sines(PLACES, [1, 2, 3, 4])),
        result_of([2, 4.9, 5.4, 9], sines(PLACES, [1, 3, 2, 5])),
    )
    comparison = compare(first, second)
    assert (indices(comparison), comparison.unpaired_first, comparison.unpaired_second) == (
        [(0, 0), (1, 2), (2, 1)],
        [3],
        [3],
    )
    assert comparison.mac.shape == (4, 4)


def test_one_mode_that_changes_far_more_than_the_rest():
    x = np.arange(1.0, 20, 2)
    shapes, hertz = sines(x, range(1, 8)), np.arange(1, 8) ** 2
    changed = shapes + np.outer([1, 0, 0, 0, 0, 0, 0], x == 7)
    assert indices(compare(result_of(hertz, shapes, x), result_of([0.65, *hertz[1:]], changed, x))) == [
        (n, n) for n in range(7)
    ]


@pytest.mark.parametrize("degrees", [20, 45, 80])
def test_a_repeated_mode_that_is_turned(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turned = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ sines(PLACES)
    comparison = compare(result_of([2, 5, 5.1]), result_of([2.1, 5.3, 5.3], turned))
    assert (comparison.unpaired_first, comparison.unpaired_second) == ([], [])
    assert comparison.pairs[0].repeated is None
    for pair in comparison.pairs[1:]:
        assert (pair.repeated, pair.shape_exceeds_uncertainty, pair.rivals) == ({"second": [1, 2]}, False, [])
        assert pair.mac < 0.99 < pair.subspace_mac


@pytest.mark.parametrize("off", [0.8, 1.2])
def test_a_model_that_is_off_and_whose_shapes_alias(tmp_path, off):
    """At the quarter points, mode 7 looks as mode 1 does."""
    x, hertz = np.array([5.0, 10, 15]), 10 + np.arange(30) * 0.7
    comparison = compare(result_of(hertz[:3], sines(x), x), write_beam(tmp_path / "model.uff", off * hertz))
    assert comparison.mac[0, 6] > 0.999
    assert (indices(comparison), len(comparison.unpaired_second)) == (SAME, 27)
    assert not comparison.to_dict()["second"]["modes"][3]["seen"]


def test_a_mode_that_hardly_moves_the_sensors_is_no_partner(tmp_path):
    x = np.linspace(0, 20, 21)
    fields = np.concatenate([sines(x, [1])[..., None] * [0, 1, 0.002], vertical(sines(x))])
    model = write_uff(tmp_path / "model.uff", [2.0, 2.3, 8.4, 18], fields, range(1, 22), along_x(x))
    assert indices(compare(result_of(), model)) == [(0, 1), (1, 2), (2, 3)]


def test_a_pair_that_the_sensors_cannot_settle_names_its_rival():
    shape = sines(PLACES, [1])
    (pair,) = compare(result_of([5], shape), result_of([4.6, 5.45], [*shape, *shape])).pairs
    assert pair.rivals == [{"first": 0, "second": 1 - pair.second}]


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({}, None),
        ({"move": lambda at: 1000 * at, "per_metre": 1000}, None),
        ({"move": lambda at: 1000 * at}, "factor of 1000"),
        ({"move": lambda at: 1000 * at, "per_metre": 1}, "factor of 1000"),
        ({"move": lambda at: at / 0.3048}, "factor of 3.281"),
    ],
)
def test_nodes_by_position_in_any_unit(tmp_path, settings, warning):
    x = np.array([0, *PLACES, 20]) if warning == "factor of 3.281" else PLACES
    test = result_of(x=x, shapes=np.where(x % 20, sines(x), np.nan))
    assert_same(compare(test, write_beam(tmp_path / "model.uff", **settings)), warning)


def test_sensors_between_the_nodes_of_a_model_and_off_it(tmp_path):
    model = write_beam(tmp_path / "model.uff", nodes=14)
    assert_same(compare(model, result_of()), least_mac=0.999)
    assert_same(compare(result_of(x=np.r_[PLACES, 25]), model), "no motion at a5", 0.999)
    with pytest.raises(InputError, match=r"share no point.*\(52, 0, 0\) to \(66, 0, 0\) m"):
        compare(result_of(x=PLACES + 50), model)


def test_equal_numbers_at_other_places(tmp_path):
    test, model = result_of(numbers=[1, 2, 3, 4, 5]), write_beam(tmp_path / "model.uff")
    assert_same(compare(test, model), "different places")
    assert compare(test, model, match="number").mac[2, 2] < 0.5


def test_other_origins_and_axes(tmp_path):
    fields, numbers = vertical(sines(PLACES)), [11, 12, 13, 14, 15]
    moved = write_uff(tmp_path / "moved.uff", HERTZ, fields, numbers, along_x(PLACES - 10))
    assert_same(compare(result_of(), moved), "different origins")
    test = result_of(numbers=numbers)
    nodes = along_x(PLACES) + np.outer([0, 3, 0, 3, 0], [0, 1, 0])
    y_up = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    turned = write_uff(tmp_path / "turned.uff", HERTZ, fields @ y_up, numbers, 1000 * nodes @ y_up)
    assert_same(compare(replace(test, geometry=replace(test.geometry, nodes=nodes)), turned), "different axes")


def test_nodes_by_number_or_by_channel_name(tmp_path):
    model = write_uff(tmp_path / "model.uff", HERTZ, vertical(sines(PLACES[::-1])), [50, 40, 30, 20, 10])
    assert_same(compare(result_of(numbers=[10, 20, 30, 40, 50]), model))
    names = ["10+Z", "20-Z", "N30 z", "40:uz", "50_Z+"]
    assert_same(compare(result_of(shapes=sines(PLACES) * [1, -1, 1, 1, 1], names=names, placed=False), model))
    with pytest.raises(InputError, match="--geometry"):
        compare(result_of(placed=False), model)
    nodes = {str(10 * n + 10): [x, 0, 0] for n, x in enumerate(PLACES)}
    drawing = {"nodes": nodes, "sensors": {f"a{n}": [name, "z"] for n, name in enumerate(nodes)}}
    assert_same(compare(result_of(placed=False), model, geometry=drawing))


def test_two_campaigns_share_only_what_both_measured():
    x = np.array([16.0, 14, 12, 5, 2])
    later = result_of(shapes=sines(x) * [1, 1, -1, 1, 1], x=x, directions=["z", "z", "-z", "z", "z"])
    comparison = compare(result_of(), later)
    assert_same(comparison, "no motion at a2")
    assert comparison.to_dict()["shared_points"] == 4
    names = ["A4", "other", "a3", "a1", "a0"]
    assert_same(compare(result_of(), result_of(x=x, names=names, placed=False)), "no motion at a2")
    assert_same(compare(result_of(), result_of(names=[f"ch{n}" for n in range(1, 6)], placed=False)), "in turn")


def test_inferred_and_missing_values_are_not_compared(tmp_path):
    shapes = sines(PLACES)
    shapes[1, 0] = np.nan  # as in a merged result
    test = result_of(shapes=shapes)
    test = replace(test, modes=tuple(replace(mode, shape=np.ones((5, 3))) for mode in test.modes))
    assert_same(compare(test, write_beam(tmp_path / "model.uff")))


@pytest.mark.parametrize("placed", [True, False])
def test_our_exports_read_back(tmp_path, placed):
    test = result_of(placed=placed)
    if placed:
        test = replace(test, modes=tuple(replace(mode, shape=vertical(mode.sensor_shape)) for mode in test.modes))
        test.to_csv(tmp_path / "shapes.csv", "shapes")
    test.to_csv(tmp_path / "modes.csv")
    test.to_uff(tmp_path / "modes.uff")
    for path in sorted(tmp_path.iterdir()):
        for comparison in (compare(test, path), compare(path, test), compare(path, path)):
            assert indices(comparison) == SAME
            assert [(pair.mac, pair.frequency_change_percent) for pair in comparison.pairs] == [
                pytest.approx((1, 0), abs=1e-4)
            ] * 3
            comparison.save(tmp_path / "out", overwrite=True)


def test_an_export_without_its_dead_channel(tmp_path):
    test = result_of(shapes=sines(PLACES) * [1, np.nan, 1, 1, np.nan], placed=False)
    test.to_uff(tmp_path / "modes.uff")
    assert_same(compare(tmp_path / "modes.uff", test), "in turn")


@pytest.mark.parametrize("export", ["deck.csv", "deck.uff", "shapes/deck.csv"])
def test_released_exports_read_back(export):
    folder = RELEASED / "outputs-format-1"
    pairs = compare(folder / "deck.json", folder / "exports" / export).pairs
    assert [pair.mac for pair in pairs] == pytest.approx([1, 1], abs=1e-3)


def test_frequencies_alone_and_no_modes(tmp_path):
    (path := tmp_path / "model.csv").write_text("Mode,Frequency\n1,0\n2,2.3\n3,5\n4,9.1\n5,20.8\n6,40\n")
    comparison = compare(result_of(), path)
    assert (indices(comparison), comparison.pairs[0].mac) == ([(0, 1), (1, 3), (2, 4)], None)
    comparison.save(tmp_path / "a")
    comparison = compare(replace(result_of(name="still"), modes=()), result_of())
    assert (comparison.unpaired_second, comparison.warnings) == ([0, 1, 2], ("still has no modes.",))
    comparison.save(tmp_path / "b")


@pytest.mark.parametrize("structure", ["space-truss", "building", "plate"])
def test_a_simulated_record_against_its_truth_made_too_stiff(tmp_path, structure):
    record, truth = modalfw.simulation.simulate(3, structure=structure, load="white", sensors=5, faults=False)
    nodes = record.geometry.nodes
    model = write_uff(tmp_path / "model.unv", 1.2 * truth.frequency_hz, truth.shapes, range(len(nodes), 0, -1), nodes)
    comparison = compare(record, model)
    assert len(comparison.pairs) >= 3 and not comparison.unpaired_first
    assert [pair.frequency_change_percent for pair in comparison.pairs] == pytest.approx(
        [20] * len(comparison.pairs), abs=2
    )


def test_bad_arguments():
    for arguments, message in [({"match": "name"}, "by position or by number"), ({"tolerance": -1}, "distance")]:
        with pytest.raises(InputError, match=message):
            compare(result_of(), result_of(), **arguments)
    with pytest.raises(InputError, match="not a list"):
        compare(result_of(), [])
    with pytest.raises(InputError, match="Cannot read the result"):
        compare(result_of(), "absent.json")


@needs_measurements
def test_the_laboratory_bridge_before_and_after_it_was_altered():
    pairs = compare(*(MEASURED / "lab_bridge" / f"test-0{n}.npz" for n in (1, 8)), band=(2, 12.4)).pairs
    assert [pair.frequency_change_percent for pair in pairs] == pytest.approx([3.8, 0.6, 3.5], abs=0.8)
    assert pairs[0].frequency_exceeds_uncertainty and min(pair.mac for pair in pairs) > 0.9
