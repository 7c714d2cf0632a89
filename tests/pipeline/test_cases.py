"""Kinds of input that trouble users of modal analysis, each on Chain5 with default settings."""

import json

import numpy as np
import pytest
from scipy import signal

import modalfw
from helpers import chain
from helpers.five_modes import ALL, assert_five_modes, frequencies, identify
from modalfw import InputError, Record
from modalfw.cli import main
from modalfw.data.mode import mac


@pytest.fixture(scope="module")
def ambient():
    return chain.ambient()


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


@pytest.mark.parametrize("seed", range(3))
def test_plain(seed):
    result = identify(chain.ambient(seed=seed))
    assert_five_modes(result)
    assert not result.warnings and not result.harmonics_hz


def test_few_channels(ambient):
    result = identify(ambient[:, 0])
    assert frequencies(result) == pytest.approx(chain.FREQUENCIES, rel=0.01)
    assert [mode.sensor_shape.tolist() for mode in result.modes] == [[1.0]] * 5


@pytest.mark.parametrize("value", [0.0, 9.81, np.nan])
def test_faulty_channel(ambient, value):
    faulty = ambient.copy()
    faulty[:, 2] = value
    result = identify(faulty)
    assert_five_modes(result, [0, 1, 3, 4])
    assert len(result.warnings) == 1 and "'ch3'" in result.warnings[0]
    assert result.to_dict()["modes"][0]["sensor_shape"][2] is None


def test_channel_that_dies_midway(ambient):
    faulty = ambient.copy()
    faulty[9000:, 2] = faulty[9000, 2]
    result = identify(faulty)
    assert_five_modes(result, [0, 1, 3, 4])
    assert "'ch3'" in result.warnings[0]


@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0, -9999.0])
def test_gap(ambient, value):
    gapped = ambient.copy()
    gapped[10_000:10_100, 2] = value
    result = identify(gapped)
    assert_five_modes(result)
    assert len(result.warnings) == 1 and "'ch3'" in result.warnings[0] and "200 to 202 s" in result.warnings[0]


def test_many_gaps_in_all_channels(ambient):
    gapped = ambient.copy()
    for start in range(1000, 30_000, 2500):
        gapped[start : start + 400] = np.nan
    assert_five_modes(identify(gapped))


def test_scattered_missing_samples_and_spikes(ambient):
    rng, damaged = np.random.default_rng(0), ambient.copy()
    damaged[rng.random(damaged.shape) < 0.01] = np.nan
    damaged[rng.integers(30_000, size=20), rng.integers(5, size=20)] = 1e4 * ambient.std()
    result = identify(damaged)
    assert_five_modes(result)
    assert any("spike" in warning for warning in result.warnings)


@pytest.mark.parametrize(("factor", "dtype"), [(1e-9, np.float32), (1e30, np.float32), (1e-200, np.float64)])
def test_scale(ambient, factor, dtype):
    plain, scaled = identify(ambient), identify((factor * ambient).astype(dtype))
    assert frequencies(scaled) == pytest.approx(frequencies(plain), rel=1e-5)
    for first, second in zip(plain.modes, scaled.modes, strict=True):
        assert second.damping_ratio == pytest.approx(first.damping_ratio, rel=1e-3)
        assert second.sensor_shape == pytest.approx(first.sensor_shape, abs=1e-4)


@pytest.mark.parametrize("blank", [False, True])
def test_slow_sensors_in_a_fast_logger(ambient, blank):
    held = np.repeat(ambient, 3, axis=0)
    if blank:
        held[np.arange(len(held)) % 3 > 0] = np.nan
    result = identify(held, 3 * chain.FS)
    assert_five_modes(result)
    assert len(result.warnings) == 1 and "50 new values a second" in result.warnings[0]


def test_computed_tone_leaves_no_modes():
    result = identify(np.sin(0.3 * np.arange(6000)[:, None] + np.arange(3)))
    assert not result.modes and result.harmonics_hz == pytest.approx([0.3 * chain.FS / (2 * np.pi)])


def test_gravity_drift_and_unequal_gains(ambient):
    gains, time = np.array([1, 1e3, 1, 1e-3, 1]), np.linspace(0, 1, len(ambient))[:, None]
    result = identify((ambient + ambient.std() * (1e3 + 50 * time + 30 * np.sin(5 * time))) * gains)
    assert frequencies(result) == pytest.approx(chain.FREQUENCIES, rel=0.01)
    assert all(
        mac(mode.sensor_shape / gains, shape) > 0.98 for mode, shape in zip(result.modes, chain.SHAPES, strict=True)
    )


def test_mixed_units(ambient):
    result = modalfw.identify(
        Record(ambient / [1, 9.80665, 1, 1e-3, 1], chain.FS, units=["m/s^2", "g", "m/s²", "mm/s2", "m/s^2"])
    )
    assert_five_modes(result)
    assert len(result.warnings) == 1 and "g is converted to m/s^2" in result.warnings[0]


def test_channel_order(ambient):
    order = [3, 0, 4, 2, 1]
    plain, shuffled = identify(ambient), identify(ambient[:, order])
    assert frequencies(shuffled) == pytest.approx(frequencies(plain), rel=1e-5)
    assert shuffled.modes[1].sensor_shape == pytest.approx(plain.modes[1].sensor_shape[order], abs=1e-4)


def test_repeated_channel(ambient):
    assert_five_modes(identify(ambient[:, [0, 1, 2, 3, 4, 4]]), slice(5))


@pytest.mark.parametrize(("channels", "lead"), [(ALL, 0), ([4], 0), (ALL, 200)])
def test_free_decay(channels, lead):
    result = identify(np.pad(chain.free_decay(), ((lead, 0), (0, 0)))[:, channels])
    assert frequencies(result) == pytest.approx(chain.FREQUENCIES, rel=0.001)
    assert all(0.019 <= mode.damping_ratio <= 0.021 for mode in result.modes)


def with_machine(ambient, phase):
    force = np.zeros_like(ambient)
    force[:, 4] = np.sin(phase)
    hum = chain.respond(force)
    return ambient + hum * ambient[:, 4].std() / hum[:, 4].std()


@pytest.mark.parametrize(("hz", "wander"), [(5.3, 0), (5.3007, 0), (5.3, 20), (4.2, 0)])
def test_machinery(ambient, hz, wander):
    time = np.arange(len(ambient)) / chain.FS
    result = identify(with_machine(ambient, 2 * np.pi * hz * time + wander * np.sin(time / 70)))
    assert_five_modes(result)
    assert result.harmonics_hz == pytest.approx([hz], rel=0.005)


def test_machine_that_stops(ambient):
    time = np.arange(len(ambient)) / chain.FS
    result = identify(with_machine(ambient, 2 * np.pi * 5.3 * time * (time < 350)))
    assert_five_modes(result)
    assert result.harmonics_hz == pytest.approx([5.3], rel=0.005)


@pytest.mark.parametrize(("seconds", "interval_s"), [(60, 10), (600, 30), (600, 15)])
def test_blows_at_even_intervals(seconds, interval_s):
    rng = np.random.default_rng(0)
    force = 0.001 * rng.standard_normal((2 * round(seconds * chain.FS), 5))
    force[60 :: round(interval_s * chain.FS), 4] += 1
    motion = chain.respond(signal.lfilter([0.5, 1, 0.5], 1, force, axis=0))[: len(force) // 2]
    assert_five_modes(identify(motion + 0.02 * motion.std() * rng.standard_normal(motion.shape)))


def test_a_loud_machine_with_many_harmonics(ambient):
    harmonics_hz, force = 1.23 * np.arange(1, 20), np.zeros_like(ambient)
    force[:, 4] = 3 * np.sin(2 * np.pi * np.outer(np.arange(len(force)) / chain.FS, harmonics_hz)).sum(1)
    result = identify(ambient + chain.respond(force))
    assert_five_modes(result)
    assert result.harmonics_hz == pytest.approx(harmonics_hz, rel=0.001)


@pytest.mark.parametrize("colour", [[1], [1, -0.95], [1, -1]])
def test_nothing_there(tmp_path, capsys, colour):
    noise = signal.lfilter([1], colour, np.random.default_rng(1).standard_normal((30_000, 5)), axis=0)
    Record(noise, chain.FS).save(tmp_path / "quiet.npz")
    assert run("identify", tmp_path / "quiet.npz", "--out", tmp_path / "out") == 0
    assert "no modes" in capsys.readouterr().out
    assert json.loads((tmp_path / "out/quiet.json").read_text())["modes"] == []


def test_too_short(ambient):
    with pytest.raises(InputError, match=r"at least 256 \(5.12 s"):
        identify(ambient[:50])


def test_layout(ambient):
    with pytest.raises(InputError, match="transpose"):
        identify(ambient.T)


def test_time_column_and_no_rate(ambient, tmp_path, capsys):
    timed = np.column_stack([np.arange(len(ambient)) / chain.FS, ambient])
    np.savetxt(tmp_path / "timed.csv", timed, "%.7g", ",", header="time,a,b,c,d,e", comments="")
    np.savetxt(tmp_path / "bare.csv", ambient, "%.7g", ",", header="a,b,c,d,e", comments="")
    record = modalfw.read(tmp_path / "timed.csv")
    assert record.channel_names == tuple("abcde") and record.fs == pytest.approx(50)
    assert_five_modes(modalfw.identify(record))
    assert run("identify", tmp_path / "bare.csv", "--out", tmp_path / "out") == 2
    assert "--fs" in capsys.readouterr().err


def test_band(ambient, tmp_path):
    Record(ambient, chain.FS).save(tmp_path / "chain.npz")
    assert run("identify", tmp_path / "chain.npz", "--out", tmp_path / "out", "--band", 5, 9) == 0
    result = modalfw.Result.load(tmp_path / "out/chain.json")
    assert frequencies(result) == pytest.approx([6.5917, 8.4679], rel=0.01)
    assert sum("outside the band" in candidate.reason for candidate in result.rejected) == 3


def test_each_rejected_candidate_has_its_reason(ambient):
    rejected = identify(ambient + 0.3 * np.random.default_rng(0).standard_normal(ambient.shape)).to_dict()["rejected"]
    assert rejected and all(len(entry["reason"]) > 10 and entry["frequency_hz"] > 0 for entry in rejected)


def test_logger_a_hundred_times_faster_than_the_modes():
    fast = chain.ambient(seconds=300, fs=1000.0)
    assert_five_modes(identify(fast + 0.3 * np.random.default_rng(0).standard_normal(fast.shape), 1000.0))


@pytest.mark.parametrize("fs", [50.0, 1000.0])
def test_triggered_minute(fs):
    rng, length = np.random.default_rng(2), round(60 * fs)
    force = 0.02 * rng.standard_normal((2 * length, 5))
    force[round(3 * fs) : round(12 * fs)] *= 50
    motion = chain.respond(force, fs)[:length]
    assert_five_modes(identify(motion + 0.01 * motion.std() * rng.standard_normal(motion.shape), fs))
