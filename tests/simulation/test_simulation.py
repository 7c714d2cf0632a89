"""Simulated records, their truth, and scoring against it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import csd

from modalfw import InputError, Mode
from modalfw.data.mode import mac
from modalfw.simulation import LOADS, NOISES, STRUCTURES, Truth, match, score, simulate


@pytest.fixture(scope="module")
def truth():
    return simulate(3, structure="beam", load="white", sensors=8, modes=4, noise=0.01).truth


def true_modes(truth):
    return [
        Mode(truth.frequency_hz[i], truth.damping_ratio[i], truth.sensor_shapes[i], shape=truth.shapes[i])
        for i in np.flatnonzero(truth.excited)
    ]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**40), st.sampled_from(STRUCTURES), st.sampled_from(LOADS), st.sampled_from([None, "dense", 1]))
def test_record_and_truth_agree(seed, structure, load, sensors):
    record, truth = simulate(seed, structure=structure, load=load, sensors=sensors)
    assert np.isfinite(record.acceleration).all()
    assert (record.acceleration.std(0) > 0).all()
    assert (np.diff(truth.frequency_hz, append=record.fs / 2) > 0).all()
    assert ((truth.damping_ratio >= 0.002) & (truth.damping_ratio <= 0.08)).all()
    assert (len(truth.frequency_hz) == 0) == (structure == "noise")
    np.testing.assert_allclose(record.geometry.at_sensors(truth.shapes), truth.sensor_shapes, atol=1e-12)
    assert not truth.shapes[:, record.geometry.fixed].any()


def test_the_seed_decides_everything():
    first, again, other = (simulate(seed).record.acceleration for seed in (5, 5, (5, 1)))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_settings_are_kept():
    record, truth = simulate(1, structure="tower", sensors=5, fs=80, duration_s=30, first_hz=2, modes=3, damping=0.01)
    assert (record.acceleration.shape, record.fs) == ((2400, 5), 80)
    assert truth.frequency_hz[0] == pytest.approx(2)
    assert np.isfinite(truth.signal_to_noise_db).sum() == 3
    assert (truth.damping_ratio == 0.01).all()


def test_sensors_leave_the_structure_as_it_was():
    sparse, dense = (simulate(4, structure="truss", sensors=sensors) for sensors in (3, "dense"))
    assert np.array_equal(sparse.truth.shapes, dense.truth.shapes)
    assert len(dense.record.channel_names) > 10


@pytest.mark.parametrize("load", [load for load in LOADS if load != "machine"])
def test_signals_resonate_with_the_true_shapes(load):
    record, truth = simulate(
        3, structure="beam", load=load, sensors=8, modes=3, damping=0.005, noise=0.002, faults=False
    )
    values = record.acceleration.T
    frequencies, spectra = csd(values[:, None], values, record.fs, nperseg=values.shape[1] // 2)
    assert truth.excited.any()
    for mode in true_modes(truth):
        near = np.abs(frequencies - mode.frequency_hz) <= max(0.005 * mode.frequency_hz, frequencies[1])
        assert mac(np.linalg.eigh(spectra[..., near].sum(-1))[1][:, -1], mode.sensor_shape) > 0.98


def test_machine_harmonics_are_in_the_signal():
    record, truth = simulate(2, structure="plate", load="machine", damping=0.05, noise=0.01, faults=False)
    power = (np.abs(np.fft.rfft(record.acceleration, axis=0)) ** 2).sum(1)
    assert np.abs(power.argmax() / record.duration_s / truth.harmonics_hz - 1).min() < 0.005


def test_loads_act_together_and_each_mode_may_have_its_damping():
    settings = {"structure": "beam", "sensors": 4, "modes": 3, "damping": [0.01, 0.1], "faults": False}
    (alone, _), (mixed, truth) = (simulate(3, load=load, **settings) for load in ("white", "white+rattle"))
    assert truth.damping_ratio[:3].tolist() == [0.01, 0.1, 0.01] and truth.excitation == "white+rattle"
    assert 0.2 < abs(np.corrcoef(alone.acceleration[:, 0], mixed.acceleration[:, 0])[0, 1]) < 0.99


def test_noise_hides_modes():
    quiet, loud = (simulate(3, structure="beam", load="white", noise=noise).truth for noise in (0.01, 100))
    assert quiet.excited.any()
    assert not loud.excited.any()


def test_each_kind_of_noise_has_its_spectrum():
    def fall(kind):
        record = simulate(0, structure="noise", noise_kind=kind, fs=100, first_hz=1, modes=2, faults=False).record
        power = np.abs(np.fft.rfft(record.acceleration[:, 0])) ** 2
        return power[1:20].mean() / power[-200:].mean()

    white, coloured, low_passed = map(fall, NOISES)
    assert 0.5 < white < 2 < coloured
    assert low_passed > 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"structure": "dam"}, "no structure 'dam'"),
        ({"load": "snow"}, "no load 'snow'"),
        ({"load": "wind+snow"}, "no load 'snow'"),
        ({"sensors": 0}, "sensors must be a positive whole"),
        ({"sensors": 5000}, "room for"),
        ({"fs": float("nan")}, "fs must be a positive"),
        ({"fs": 1, "first_hz": 5}, "too low"),
        ({"fs": 10, "duration_s": 1}, "only 10 samples"),
        ({"damping": 2}, "ratio below 1"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"seed": 0} | settings)


def test_truth_is_stored(truth, tmp_path):
    truth.save(tmp_path / "truth.npz")
    np.testing.assert_equal(vars(Truth.load(tmp_path / "truth.npz")), vars(truth))
    (tmp_path / "damaged.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=r"damaged\.npz"):
        Truth.load(tmp_path / "damaged.npz")


def test_score_measures_errors_and_coverage(truth):
    modes = [
        replace(
            mode,
            frequency_hz=1.01 * mode.frequency_hz,
            damping_ratio=0.8 * mode.damping_ratio,
            frequency_std_hz=0.001 * mode.frequency_hz,
            damping_std=0.2 * mode.damping_ratio,
        )
        for mode in true_modes(truth)
    ]
    np.testing.assert_allclose(list(vars(score([(truth, modes)])).values()), [1, 100, 0, 1, 20, 0, 0, 100], atol=1e-9)


def test_score_counts_missed_doubled_and_invented_modes(truth):
    first, second, *_ = true_modes(truth)
    found = [first, replace(first), replace(second, complex_shape=first.complex_shape)]
    assert list(match(truth, found)) == [0]
    figures = score([(truth, found), (truth, [])])
    assert (figures.found_pct, figures.spurious_per_record, figures.frequency_error_pct) == (12.5, 1, np.inf)


def test_any_mode_of_noise_is_spurious(truth):
    figures = score([(simulate(0, structure="noise").truth, true_modes(truth))])
    assert figures.spurious_per_record == 4
    assert np.isnan(figures.found_pct)
