"""How sure the shapes on all nodes are, and the warning that a poor one earns."""

from dataclasses import replace

import numpy as np
import pytest

from helpers.drawings import beam, sines
from modalfw import Engine, Mode, PluginError, Result, mac, merge
from modalfw.pipeline.shapes import guessed_shapes
from modalfw.testing.samples import SHAPES, beam_record


@pytest.fixture(scope="module")
def engine():
    return Engine()


def modes_at(drawing, doubts=()):
    values = drawing.at_sensors(sines(drawing, 4))
    values += np.random.default_rng(0).normal(0, 0.01, values.shape)
    return tuple(Mode((order + 1.0) ** 2, 0.01, shape, doubts=doubts) for order, shape in enumerate(values))


def test_a_sound_layout_gives_sure_shapes_that_are_stored(engine):
    result = Result.from_dict(engine.identify(beam_record()).to_dict())
    for mode, true in zip(result.modes, SHAPES, strict=True):
        assert 0.8 < mode.least_mac < mac(mode.shape.ravel(), true.ravel())
        assert not mode.doubts


def test_too_few_sensors_earn_a_warning_and_no_doubt(engine):
    few, spread = beam(sensors=(10, 20)), beam(sensors=(3, 7, 12, 18, 23, 27))  # the few lie where mode 3 stands still
    first = engine.expand(few, modes_at(few, ("faint",)))
    assert first[2].least_mac < 0.25
    assert first[2].doubts == ("faint",)
    assert "the shape at 9 Hz is a guess" in guessed_shapes(first[2:3])[0]
    assert not guessed_shapes(engine.expand(spread, modes_at(spread)))


def test_a_merged_shape_is_surer_than_its_setups(engine):
    setups = [engine.identify(beam_record(sensors=sensors)) for sensors in ((0, 1), (1, 2, 3))]
    merged = merge(setups, engine=engine).modes[2]
    assert not merged.doubts
    assert merged.least_mac > max(setup.modes[2].least_mac for setup in setups)


def test_an_encoder_that_returns_a_bare_array_states_nothing():
    modes = Engine(shape_encoder="none").expand(beam(), tuple(replace(m, least_mac=0.5) for m in modes_at(beam())))
    assert [(mode.least_mac, mode.doubts) for mode in modes] == [(None, ())] * 4


@pytest.mark.parametrize("stated", [[0.5], [0.5, 0.5, 0.5, np.nan], [0.5, 0.5, 0.5, 2]])
def test_an_encoders_wrong_least_macs_are_named(stated, monkeypatch):
    engine = Engine(shape_encoder="none")
    monkeypatch.setattr(engine.stages["shape-encoder"], "infer", lambda *given: (given[2], stated), raising=False)
    with pytest.raises(PluginError, match="4 numbers from 0 to 1"):
        engine.expand(beam(), modes_at(beam()))
