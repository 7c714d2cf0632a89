"""Structures of one design, which share an elastic model."""

import numpy as np
import pytest

import modalfw
from helpers.populations import sibling
from modalfw import Engine, Result, mac, training
from modalfw.simulation import match, score
from modalfw.testing.samples import beam_record

MEMBERS, NEWCOMERS = range(24), (30, 31, 32, 33, 34, 35)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    strangers = [beam_record(4000), sibling(0, "plate").record]
    return training.fit([*(sibling(index).record for index in MEMBERS), *strangers], tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def engine(fitted):
    return Engine(model=fitted.folder)


def shape_error(engine):
    return score((truth, engine.identify(record).modes) for record, truth in map(sibling, NEWCOMERS)).shape_error


def test_newcomers_with_other_nodes_and_sensors_gain(engine):
    assert len({len(sibling(index).record.geometry.nodes) for index in NEWCOMERS}) > 1
    assert shape_error(engine) < shape_error(Engine()) / 10


def test_the_same_mode_has_the_same_number(engine):
    for record, truth in map(sibling, NEWCOMERS):
        found = match(truth, engine.identify(record).modes)
        assert [found[index].population_mode for index in range(4)] == [1, 2, 3, 4]


def test_the_damaged_lead_the_ranking_and_strangers_are_left_out(fitted):
    unusual = {name for name, member in fitted.census.ranking if member.unusual}
    assert unusual == {sibling(index).record.name for index in (9, 19)}
    assert [entry.membership for entry in fitted.census.entries[-2:]] == [None, None]


def test_a_damaged_newcomer_keeps_its_frequencies_and_gets_a_place(engine):
    record, truth = sibling(39)
    result = Result.from_dict(engine.identify(record).to_dict())
    assert result.population.unusual
    assert result.population.place == pytest.approx(truth.damage_at[0], abs=8)
    own = [(mode.frequency_hz, mode.frequency_std_hz) for mode in Engine().identify(record).modes]
    for mode, (frequency, std) in zip(result.modes, own, strict=True):
        assert mode.frequency_hz == pytest.approx(frequency, abs=2 * std)


@pytest.mark.parametrize("other", [("plate", 3), ("bridge", 8)], ids=["another drawing", "a like drawing"])
def test_another_kind_gets_its_own_result_and_a_warning(engine, other):
    record = sibling(1, *other).record
    result, alone = engine.identify(record).to_dict(), Engine().identify(record).to_dict()
    assert (result["population"], result["modes"]) == (None, alone["modes"])
    assert any("like no member" in warning for warning in result["warnings"])


def test_noise_on_a_members_drawing_has_no_modes(engine):
    record = sibling(30).record
    noise = np.random.default_rng(0).standard_normal(record.acceleration.shape)
    assert not engine.identify(record.replace(acceleration=noise)).modes


def test_a_member_may_have_one_sensor_or_a_dead_one(engine):
    record, truth = sibling(31)
    dead = record.replace(acceleration=record.acceleration * [1, 1, 1, 0])
    for fewer in (record.pick([1]), dead):
        first = min(engine.identify(fewer).modes, key=lambda mode: abs(mode.frequency_hz - truth.frequency_hz[1]))
        assert mac(first.shape.ravel(), truth.shapes[1].ravel()) > 0.98


def test_an_unmeasured_drawing_has_expected_modes_and_a_plan(engine):
    record, truth = sibling(32)
    modes = engine.expected_modes(record.geometry.pick([]))
    assert [mode.frequency_hz for mode in modes[:4]] == pytest.approx(truth.frequency_hz[:4], rel=0.06)
    assert mac(modes[2].shape.ravel(), truth.shapes[2].ravel()) > 0.98
    assert not engine.expected_modes(sibling(0, "plate").record.geometry)
    assert not any("not used" in note for note in modalfw.place(record, 3, engine=engine).to_dict()["warnings"])


def test_merged_setups_keep_their_numbers_and_gain(engine):
    record, truth = sibling(33)
    setups = [record.pick([0, 1]).replace(name="west"), record.pick([1, 2]).replace(name="east")]
    alone, together = (modalfw.merge(setups, engine=one).modes for one in (Engine(), engine))
    assert [mode.population_mode for mode in together[:4]] == [1, 2, 3, 4]
    errors = [
        sum(1 - mac(one[k].shape.ravel(), truth.shapes[k].ravel()) for k in range(4)) for one in (alone, together)
    ]
    assert errors[1] < errors[0] / 5


def test_the_page_names_the_unusual_and_shows_the_stiffness(fitted):
    page = (fitted.folder / "population.html").read_text("utf-8")
    assert f"{sibling(9).record.name} (unusual)" in page
    assert "Stiffness along the structure" in page
    assert "Records like no other (2)" in page
