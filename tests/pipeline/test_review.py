from dataclasses import replace

import numpy as np
import pytest

from helpers import chain
from modalfw import Decomposition, Engine, InputError, Membership, Record, Rejected, Result, Unseen, identify
from modalfw.data.mode import Mode, mac
from modalfw.pipeline.review import droppable
from modalfw_plugins.cleaners.standard.cleaner import clean


@pytest.fixture(scope="module")
def record():
    values = chain.ambient()
    values[:, 2] = 0
    nodes, edges = [[x, 0, 0] for x in range(6)], [[x, x + 1] for x in range(5)]
    sensors = {"sensor_nodes": [1, 2, 3, 4, 5], "sensor_directions": [[1, 0, 0]] * 5}
    return Record(values, chain.FS, nodes=nodes, edges=edges, fixed=[[1, 1, 1]] + [[0, 1, 1]] * 5, **sensors)


@pytest.fixture(scope="module")
def result(record):
    return identify(record, band=(2, 20))


def reloaded(result):
    return Result.from_dict(result.to_dict())


def assert_is_first_mode(mode):
    assert mode.accepted
    assert abs(mode.frequency_hz - chain.FREQUENCIES[0]) < 3 * mode.frequency_std_hz < 0.02
    assert abs(mode.damping_ratio - chain.DAMPING) < 3 * mode.damping_std < 0.012
    assert np.isnan(mode.sensor_shape).tolist() == [False, False, True, False, False]
    assert mac(mode.shape[1:, 0], chain.SHAPES[0]) > 0.98


def test_an_accepted_candidate_is_estimated(result, record):
    reviewed = reloaded(reloaded(result).accept(1.43, "seen before", record=record))
    assert_is_first_mode(reviewed.modes[0])
    assert [mode.frequency_hz for mode in reviewed.modes[1:]] == [mode.frequency_hz for mode in result.modes]
    assert len(reviewed.rejected) == len(result.rejected) - 1
    (choice,) = reviewed.review
    assert (choice["action"], choice["note"]) == ("accept", "seen before")
    assert "outside the band" in choice["reason"]
    assert result.review == ()


def test_a_candidate_that_the_decomposer_rejected(record):
    strict = identify(record, options={"set-transformer": {"gate": 1}})
    candidate = min(strict.rejected, key=lambda one: abs(one.frequency_hz - chain.FREQUENCIES[0]))
    assert (strict.modes, candidate.complex_shape.shape) == ((), (5,))
    assert_is_first_mode(strict.accept(candidate).modes[0])


def test_a_candidate_without_shape_or_damping(result):
    assert_is_first_mode(replace(result, rejected=(Rejected(1.44, "from a plugin"),)).accept(1.44).modes[0])


def test_the_estimator_does_not_judge_an_accepted_mode(record):
    signals = clean(record.pick([0, 1, 3, 4])).signals
    twins = [Mode(chain.FREQUENCIES[1], 0.02, chain.SHAPES[1, [0, 1, 3, 4]]) for _ in range(2)]
    assert len(Engine().estimate(signals, Decomposition(tuple(twins))).modes) == 1
    found = Engine().estimate(signals, Decomposition((twins[0], replace(twins[1], accepted=True))))
    assert any(mode.accepted and mode.damping_std for mode in found.modes)


def test_what_cannot_be_estimated_is_kept_with_a_warning(result):
    reviewed = replace(result, rejected=(Rejected(0.002, "too slow", 0.02),)).accept(0.002)
    assert (reviewed.modes[0].frequency_hz, reviewed.modes[0].frequency_std_hz) == (0.002, None)
    assert "could not be estimated (outside what the record resolves)" in reviewed.warnings[-1]


def test_a_dropped_mode_comes_back_whole_without_its_record(result):
    mode = result.modes[1]
    dropped = reloaded(result.drop(mode, "a pump"))
    assert len(dropped.modes) == len(result.modes) - 1
    assert "dropped in review: a pump" in [one.reason for one in dropped.rejected]
    with pytest.raises(InputError, match="dropped already"):
        dropped.drop(mode.frequency_hz)
    back = dropped.accept(mode.frequency_hz)
    assert (back.modes[1].frequency_hz, back.modes[1].damping_std) == (mode.frequency_hz, mode.damping_std)
    np.testing.assert_array_equal(back.modes[1].shape, mode.shape)
    assert [choice["action"] for choice in back.review] == ["drop", "accept"]


@pytest.mark.parametrize(
    ("which", "cause"),
    [(2, "as a float"), ("4.18", "as a float"), (5.0, "nearest are at 4.1"), (np.nan, "no mode"), (np.inf, "no mode")],
)
def test_a_choice_must_name_a_mode(result, which, cause):
    with pytest.raises(InputError, match=cause):
        result.drop(which)


def test_a_frequency_between_close_modes_is_refused(result):
    close = replace(result, modes=tuple(replace(result.modes[0], frequency_hz=hz) for hz in (4.0, 4.02)))
    with pytest.raises(InputError, match="give more digits"):
        close.drop(4.011)
    assert [mode.frequency_hz for mode in close.drop(4.019).modes] == [4.0]


def test_accepting_needs_the_record_and_the_weights(result):
    with pytest.raises(InputError, match="pass its record"):
        reloaded(result).accept(1.43)
    settings = {**result.produced_by["settings"], "model": {"graphsage.safetensors": "0"}}
    with pytest.raises(InputError, match="--model"):
        replace(result, produced_by={**result.produced_by, "settings": settings}).accept(1.43)


@pytest.mark.parametrize("channels", [[0, 1, 3, 4], [0]])
def test_a_candidate_beside_a_mode_adds_no_copy_of_it(record, channels):
    result = identify(Record(record.acceleration[:, channels], chain.FS), band=(2, 20))
    mode = result.modes[0]
    candidate = Rejected(1.02 * mode.frequency_hz, "a lesser pole", 0.04)
    result = replace(result, rejected=(candidate,))
    reviewed = reloaded(result.accept(candidate))
    assert [one.frequency_hz for one in reviewed.modes] == [one.frequency_hz for one in result.modes]
    assert reviewed.review[0]["same_mode"] and "no mode was added" in reviewed.warnings[-1]

    swapped = result.drop(mode).accept(candidate)
    assert swapped.modes[0].accepted and len(swapped.modes) == len(result.modes)
    assert len(swapped.accept(swapped.rejected[0]).modes) == len(result.modes)


def test_a_close_mode_of_another_shape_is_accepted():
    rng, time = np.random.default_rng(0), np.arange(2000) / 50
    rings = [np.exp(-0.01 * 2 * np.pi * hz * time) * np.sin(2 * np.pi * hz * time) for hz in (4.0, 4.03)]
    responses = np.array([np.convolve(rng.standard_normal(20_000), ring, "valid") for ring in rings])
    values = responses.T @ [[1, 0.8, 0.1], [0.1, -0.4, 1]] + 0.5 * rng.standard_normal((responses.shape[1], 3))
    result = identify(Record(values, 50))
    first, second = result.modes
    missed = replace(result, modes=(first,), rejected=(Rejected.of(second, "doubtful"),))
    assert [mode.accepted for mode in missed.accept(missed.rejected[0]).modes] == [False, True]


def test_a_review_keeps_the_population(result):
    standing = Membership(True, 7.5, (1.0, 0.0, 0.0), 2, (Unseen(9, 12.0),))
    member = replace(result, population=standing, modes=tuple(replace(one, population_mode=3) for one in result.modes))
    reviewed = reloaded(member.drop(member.modes[0]).accept(1.43))
    assert reviewed.population == standing
    assert [mode.population_mode for mode in droppable(reviewed)] == [None] + [3] * len(result.modes)
