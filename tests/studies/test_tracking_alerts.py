"""Each kind of change raises its own kind of alert, and healthy series raise none."""

import numpy as np
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.places import MEASURED, needs_measurements
from helpers.series import scaled, series
from modalfw import Record


def tracked(count, change, baseline=30, **more):
    return modalfw.track(series(count, change), baseline=baseline, **more)


def summary(run):
    return [(alert.kind, alert.mode or alert.sensor, alert.state) for alert in run.alerts]


@pytest.mark.parametrize("factors", [[1, 0.85, 1, 1, 1], [0.85] * 5, [0.99, 0.97, 1, 0.99, 1], [1, 1, 1.03, 1, 1]])
def test_an_alert_names_the_modes_that_moved_and_by_how_much(factors):
    run = tracked(70, scaled("hz", factors, 50))
    moved = {mode: 100 * (factor - 1) for mode, factor in enumerate(factors, 1) if factor != 1}
    assert {alert.mode: alert.change_percent for alert in run.alerts} == pytest.approx(moved, abs=0.3)
    assert all((one.kind, one.state, one.last_index) == ("frequency", "open", 69) for one in run.alerts)


@pytest.mark.parametrize(("sensors", "factor"), [(1, 0.85), (5, 0.6)])
def test_a_jump_too_far_to_follow_at_once_is_still_a_fall(sensors, factor):
    run = modalfw.track(series(50, scaled("hz", [factor, 1, 1, 1, 1], 35), sensors=sensors), baseline=30)
    assert summary(run) == [("frequency", 1, "open")] and len(run.trends) == 5
    assert run.alerts[0].change_percent == pytest.approx(100 * (factor - 1), abs=0.3)


def test_the_worst_change_outlasts_a_partial_recovery():
    def change(index, state):
        state["hz"][1] *= 1 if index < 40 else 0.85 if 45 <= index < 48 else 0.97

    (alert,) = tracked(80, change).alerts
    assert (alert.index, alert.records) == (40, 40) and 45 <= alert.worst_index < 48
    assert alert.change_percent == pytest.approx(-15, abs=0.3)


def test_the_seasons_are_followed_but_neither_a_step_nor_a_slow_decline():
    rng, days = np.random.default_rng(0), np.arange(3000)
    common = 0.012 * np.sin(days / 480) + 0.003 * np.sin(days / 3.8)
    hz = chain.FREQUENCIES * (1 + np.outer(common, [1, 0.8, 1.2, 0.9, 1.1]) + 0.001 * rng.standard_normal((3000, 5)))
    hz[900:, 1] *= 0.99
    hz[:, 3] *= 1 - 0.02 * (days - 1000).clip(0) / 2000
    step, decline = modalfw.track(pd.DataFrame(hz).add_prefix("f")).alerts[:2]
    assert (step.mode, step.state) == (2, "open") and 900 <= step.index < 910 and step.records > 2000
    assert decline.mode == 4 and 1000 < decline.index < 2500


def test_a_covariate_is_taken_out():
    winds = np.random.default_rng(1).gamma(3, 2, 160)

    def change(index, state):
        state["source"]["wind"] = winds[index]
        state["hz"][0] *= (1 - 0.004 * winds[index]) * (0.99 if index >= 140 else 1)

    assert not tracked(160, change, 100).alerts
    (alert,) = tracked(160, change, 100, covariates=["Wind"]).alerts
    assert alert.mode == 1 and 140 <= alert.index < 145


def test_a_records_own_vibration_level_is_a_covariate():
    levels, samples = np.exp(np.random.default_rng(1).uniform(-2, 2, 110)), chain.ambient(10)

    def change(index, state):
        state["hz"][0] *= levels[index] ** -0.01 * (0.99 if index >= 100 else 1)

    results = list(series(110, change))
    assert not modalfw.track(results, baseline=80).alerts
    for result, level in zip(results, levels, strict=True):
        object.__setattr__(result, "record", Record(level * samples, chain.FS))
    assert summary(modalfw.track(results, baseline=80)) == [("frequency", 1, "open")]


def test_lasting_damping_raises_an_alert_and_one_record_does_not():
    assert not tracked(70, scaled("damping", [1, 4, 1, 1, 1], 50, 51)).alerts
    run = tracked(80, scaled("damping", [1, 1.6, 1, 1, 1], 50))
    assert summary(run) == [("damping", 2, "open")] and run.alerts[0].change_percent == pytest.approx(60, abs=15)


def test_a_changed_shape_raises_an_alert_and_its_mac_does_not_heal():
    def change(index, state):
        state["shapes"][2] += 0.2 * chain.SHAPES[1] * (index >= 40)

    run = tracked(140, change)
    assert summary(run) == [("shape", 3, "open")]
    assert run.trends[2].mac[40:] == pytest.approx(1 / 1.04, abs=0.02)


@pytest.mark.parametrize("gain", [0.8, 10, 0.05, -1])
def test_one_channels_gain_is_a_sensor_fault(gain):
    run = tracked(90, scaled("shapes", [1, 1, gain, 1, 1], 40, 70))
    assert summary(run) == [("sensor", "c", "ended")] and len(run.trends) == 5
    assert 1 + run.alerts[0].change_percent / 100 == pytest.approx(gain, rel=0.1)


def test_a_dead_channel_is_a_sensor_fault():
    assert summary(tracked(60, scaled("shapes", [1, np.nan, 1, 1, 1], 40))) == [("sensor", "b", "open")]


def test_records_without_modes_are_blindness_and_no_missing_modes():
    def change(index, state):
        if 40 <= index < 60 or index == 70:
            state["hz"] = state["shapes"] = []

    run = tracked(75, change)
    assert summary(run) == [("blind", None, "ended")] and (run.alerts[0].onset_index, run.alerts[0].records) == (40, 20)


@pytest.mark.parametrize("other", [[2.1, 3.2, 5.4, 11, 14], 0.8 * chain.FREQUENCIES])
def test_another_structure_in_the_baseline_is_not_pooled(other):
    def change(index, state):
        if index % 3 == 1 and index < 30:
            state["hz"] = np.array(other)

    run = tracked(45, change)
    assert summary(run) == [("structure", None, "ended")] and run.alerts[0].records == 10
    assert [np.isfinite(trend.frequency_hz).sum() for trend in run.trends] == [35] * 5
    assert max(trend.detectable_percent for trend in run.trends) < 1


def test_another_structure_later_on_is_noticed():
    run = tracked(50, scaled("hz", [1.6, 0.7, 0.8, 1.5, 1.6], 35))
    assert summary(run) == [("structure", None, "open")] and len(run.trends) == 5


def test_a_close_pair_whose_shapes_turn_stays_two_tracks():
    rng = np.random.default_rng(2)

    def change(index, state):
        turn = rng.uniform(0, np.pi)
        state["hz"][1] = state["hz"][0] * (1.012 + 0.001 * rng.standard_normal())
        state["shapes"][:2] = [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]] @ state["shapes"][:2]

    run = tracked(200, change, 60)
    assert [np.isfinite(trend.frequency_hz).sum() for trend in run.trends] == [200] * 5 and not run.alerts


def test_following_trusts_a_populations_numbers():
    def change(index, state):
        state["labels"], state["shapes"] = [1, 2, 3, 4, 5], np.ones((5, 5))
        if index >= 35:
            state["hz"][3:] = state["hz"][:2:-1]

    run = tracked(40, change)
    assert summary(run) == [("frequency", 4, "open"), ("frequency", 5, "open")]


def test_the_stated_least_change_shows_and_a_third_of_it_does_not():
    least = tracked(100, lambda index, state: None, 100).trends[2].detectable_percent / 100
    assert summary(tracked(124, scaled("hz", [1, 1, 1 - least, 1, 1], 100), 100))[0][:2] == ("frequency", 3)
    assert not tracked(124, scaled("hz", [1, 1, 1 - least / 3, 1, 1], 100), 100).alerts


def test_a_weakened_storey_is_placed():
    def modes(stiffness):
        springs = np.r_[stiffness, 0]
        matrix = np.diag(springs[:-1] + springs[1:]) - np.diag(springs[1:-1], 1) - np.diag(springs[1:-1], -1)
        squares, shapes = np.linalg.eigh(matrix)
        return np.sqrt(squares) / (2 * np.pi), shapes.T

    def change(index, state):
        (hz, shapes), usual = (
            modes(1000 * np.array([1, 1, 1, 0.7 if index >= 35 else 1, 1])),
            modes(np.full(5, 1000))[0],
        )
        state["hz"], state["shapes"] = state["hz"] * hz / usual, shapes + 0.5 * (state["shapes"] - chain.SHAPES)

    fixed = np.array([[True] * 3, *[[False, True, True]] * 5])
    nodes, edges = np.outer(np.arange(6.0), [3, 0, 0]), np.column_stack([np.arange(5), np.arange(1, 6)])
    geometry = modalfw.Geometry.checked("abcde", nodes, edges, fixed, np.arange(1, 6), ["x"] * 5)
    run = modalfw.track(series(50, change, geometry=geometry), baseline=30)
    assert {alert.kind for alert in run.alerts} == {"frequency", "shape"}
    assert all(9 <= alert.place[0] <= 12 and "most likely near" in alert.message for alert in run.alerts)


@needs_measurements
def test_a_real_bridges_winter_raises_few_alerts_and_shows_a_drop():
    table = pd.read_csv(MEASURED / "guanhe_year/frequencies.csv")[3000:6500]
    table.loc[6400:, "mode 2 [Hz]"] *= 0.99
    run = modalfw.track(table)
    flags = np.array([trend.alert for trend in run.trends])
    assert flags[:, :3400].any(0).mean() <= 0.003 and flags[1, 3400:3424].any() and flags[1, 3424:].mean() > 0.9
