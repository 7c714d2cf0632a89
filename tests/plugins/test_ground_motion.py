"""Fixed-base modes from measured ground motion, on shear buildings whose modes are known exactly."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from modalfw import Engine, InputError, Mode, Record, Result, identify, mac, match_modes

FS, SOIL_HZ = 40, 2.0
STOREYS = np.arange(1, 5)
SHAPES = np.sin(np.outer(STOREYS, 2 * STOREYS - 1) * np.pi / 9)  # [storey, mode] of a uniform shear building
HZ = 1.1 * np.sin((2 * STOREYS - 1) * np.pi / 18) / np.sin(np.pi / 18)
DAMPING = np.array([0.03, 0.02, 0.04, 0.025])
RIGID = np.linalg.solve(SHAPES, np.ones(4))
NAMES = ["base", "first", "second", "third", "roof"]


def spectrum_of_shaking(rng, seconds, steady=False):
    time = np.arange(4 * seconds * FS) / FS
    hz = np.fft.rfftfreq(len(time), 1 / FS)[:, None]
    envelope = 1 if steady else (time / 4) ** 2 * np.exp(2 - time / 4) / 4
    soil = (SOIL_HZ**2 + 0.2j * SOIL_HZ * hz) / (SOIL_HZ**2 - hz**2 + 0.2j * SOIL_HZ * hz)
    return hz, np.fft.rfft(rng.standard_normal(len(time)) * envelope)[:, None] * soil


def resonances(hz, natural=HZ, damping=DAMPING):
    return hz**2 / (natural**2 - hz**2 + 2j * damping * natural * hz)


def shaken(seconds=60, steady=False, stiffer=1.0, seed=0):
    """[T, 5] the base and the storeys, without noise."""
    hz, ground = spectrum_of_shaking(np.random.default_rng(seed), seconds, steady)
    storeys = ground * (1 + resonances(hz, stiffer * HZ) * RIGID @ SHAPES.T)
    return np.fft.irfft(np.hstack([ground, storeys]), axis=0)[: seconds * FS]


def blown(seconds, natural=HZ, damping=DAMPING):
    """[T, M] modal accelerations under white loads."""
    loads = np.fft.rfft(np.random.default_rng(5).standard_normal((seconds * FS, len(natural))), axis=0)
    return np.fft.irfft(loads * resonances(np.fft.rfftfreq(seconds * FS, 1 / FS)[:, None], natural, damping), axis=0)


def measured(values, noise=0.01, ground=(0,), seed=1, **fields):
    noise = noise * np.nanstd(values) * np.random.default_rng(seed).standard_normal(values.shape)
    return Record(values + noise, FS, ground_channels=ground, **fields)


def assert_modes(result, hz=HZ, damping=DAMPING, within=0.003):
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx(hz, rel=within)
    assert [mode.damping_ratio for mode in result.modes] == pytest.approx(damping, rel=40 * within)


@cache
def quake():
    return identify(measured(shaken(), channel_names=NAMES))


def test_the_modes_are_those_on_a_fixed_base():
    assert_modes(quake())
    for mode, shape in zip(quake().modes, SHAPES.T, strict=True):
        assert mode.sensor_shape[0] == 0
        assert mac(mode.sensor_shape[1:], shape) > 0.999
        assert np.abs(mode.sensor_shape[1:] - shape / shape[np.abs(mode.sensor_shape[1:]).argmax()]).max() < (
            6 * mode.sensor_shape_std.max()
        )
        assert mode.confidence > 0.9 and mode.signal_to_noise_db > 10 and not mode.doubts


def test_the_soil_is_listed_as_rejected():
    (soil,) = (one for one in quake().rejected if "soil" in one.reason)
    assert soil.frequency_hz == pytest.approx(SOIL_HZ, rel=0.1)


def test_intervals_cover():
    errors = []
    for seed in range(10):
        found = identify(measured(shaken(seed=seed), 0.03, seed=100 + seed)).modes
        true = [Mode(*mode, np.r_[0, shape]) for *mode, shape in zip(HZ, DAMPING, SHAPES.T, strict=True)]
        for own, other in match_modes(true, found):
            mode = found[other]
            errors += [(mode.frequency_hz - HZ[own]) / mode.frequency_std_hz]
            errors += [(mode.damping_ratio - DAMPING[own]) / mode.damping_std]
    assert len(errors) == 80
    assert np.mean(np.abs(errors) < 1.96) >= 0.9
    assert np.std(errors) > 0.5


@pytest.mark.parametrize("part", [np.s_[:, [0, 4]], np.s_[8 * FS : 24 * FS]], ids=["roof", "mid-shaking"])
def test_a_part_of_the_record(part):
    assert_modes(identify(measured(shaken()[part], 0.003)))


def test_gaps_in_the_strong_shaking():
    values = shaken()
    values[300:330] = values[420:440, 0] = values[600:625, 3] = np.nan
    assert_modes(identify(measured(values)), within=0.005)


def test_steady_ground_noise():
    assert_modes(identify(measured(shaken(300, steady=True), 0.05)), within=0.005)


def test_two_directions_at_nearly_one_frequency_and_a_vertical_channel():
    across, vertical = shaken(stiffer=1.01, seed=2), shaken(seed=3)[:, :1]
    result = identify(measured(np.hstack([shaken(), across, vertical]), ground=(0, 5, 10)))
    assert_modes(result, np.outer(HZ, [1, 1.01]).ravel(), np.repeat(DAMPING, 2))


def test_two_supports_that_move_differently():
    (hz, left), (_, right) = (spectrum_of_shaking(np.random.default_rng(seed), 60) for seed in (0, 1))
    right = 0.5 * right + left * np.exp(-2j * np.pi * hz * 0.05)
    deck = 0
    for support, static in (left, 1 - STOREYS / 5), (right, STOREYS / 5):
        shapes = np.sin(np.outer(STOREYS, STOREYS) * np.pi / 5)
        deck = deck + support * (static + resonances(hz) * np.linalg.solve(shapes, static) @ shapes.T)
    values = np.fft.irfft(np.hstack([left, right, deck]), axis=0)[: 60 * FS]
    assert_modes(identify(measured(values, 0.003, ground=(0, 1))))


def test_a_mode_that_only_the_wind_drives_keeps_its_output_only_estimate():
    values = shaken(300, steady=True)
    torsion = blown(300, np.array([4.0]), 0.01)
    values[:, 1:] += 0.5 * values.std() / torsion.std() * torsion * [1, -1, 1, -1]
    record = measured(values)
    engine = Engine()
    modes = engine.identify(record).modes
    alone = engine.find_modes(replace(engine.clean(record).signals, ground=None)).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(sorted([*HZ, 4.0]), rel=0.005)
    assert modes[2].damping_ratio == min(alone, key=lambda mode: abs(mode.frequency_hz - 4)).damping_ratio


@pytest.mark.parametrize("picked_up", [0, 0.02])
def test_ground_channels_that_explain_nothing(picked_up):
    storeys = blown(200) @ SHAPES.T
    record = measured(np.hstack([picked_up * storeys[:, :1], storeys]))
    result, alone = identify(record), identify(record.pick([1, 2, 3, 4]))
    assert any("ground channels explain none" in warning for warning in result.warnings)
    assert_modes(result, *np.transpose([(mode.frequency_hz, mode.damping_ratio) for mode in alone.modes]), 5e-4)
    assert len(result.modes) == 4


def test_a_rigid_block_has_no_modes():
    result = identify(measured(np.tile(shaken()[:, :1], 3)))
    assert not result.modes and any("soil" in one.reason for one in result.rejected)


def test_the_shortest_record_and_a_repeated_ground_channel():
    values = measured(shaken()).acceleration[300:557]
    assert_modes(identify(Record(np.hstack([values[:, :1], values]), FS, ground_channels=(0, 1))), within=0.01)


def test_a_dead_ground_channel_is_left_out():
    values = np.hstack([measured(shaken()).acceleration, np.zeros((60 * FS, 1))])
    result = identify(Record(values, FS, channel_names=[*NAMES, "dead"], ground_channels=(0, 5)))
    assert_modes(result)
    assert any("'dead'" in warning for warning in result.warnings)
    alone = identify(Record(values[:, 1:], FS, ground_channels=(4,)))
    assert any("No ground channel" in warning for warning in alone.warnings)
    with pytest.raises(InputError, match="only the ground"):
        identify(Record(values[:, [0, 5]], FS, ground_channels=(0,)))


def test_picking_keeps_the_ground():
    assert_modes(identify(quake().record.pick(["roof", "second", "base"])))


def test_an_engineer_may_accept_the_soil():
    soil = next(one for one in quake().rejected if "soil" in one.reason)
    reviewed = quake().accept(soil)
    (accepted,) = (mode for mode in reviewed.modes if mode.accepted)
    assert accepted.frequency_hz == pytest.approx(SOIL_HZ, rel=0.1) and len(reviewed.modes) == 5


def test_responses_add_up_to_the_absolute_motion():
    values, shapes = shaken(), np.array([mode.sensor_shape for mode in quake().modes])
    roof = values[:, 4]
    assert np.std(quake().responses().T @ shapes[:, 4] - roof) < 0.2 * np.std(roof)


@pytest.mark.parametrize("how", ["", "--ground base", "--ground 1", "--geometry tower.json"])
def test_naming_the_ground_on_the_command_line(run, how):
    measured(shaken(), ground=None if how else (0,), channel_names=NAMES).save("quake.npz")
    drawing = {
        "nodes": {name: [0, 0, 3 * level] for level, name in enumerate(NAMES)},
        "lines": [NAMES],
        "sensors": {name: [name, "x"] for name in NAMES},
        "ground": ["base"],
    }
    Path("tower.json").write_text(json.dumps(drawing))
    ran = run(f"identify quake.npz --out out --report {how}")
    assert not ran.status, ran.err
    assert_modes(Result.load("out/quake.json"))
    assert "own resonance" in Path("out/quake.html").read_text(encoding="utf-8")
