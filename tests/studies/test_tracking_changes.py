"""Changes that the plain limits would miss: in a mode that comes late, in a sudden step, and under a population."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.series import scaled, series
from modalfw import Tracking


def history(count, daily=0.0):
    rng, common = np.random.default_rng(3), daily * np.sin(np.arange(count) * np.pi / 24)
    return chain.FREQUENCIES * (1 + common[:, None] + 0.0008 * rng.standard_normal((count, 5)))


def tracked(hz, baseline):
    return modalfw.track(pd.DataFrame(hz).add_prefix("f"), baseline=baseline)


def test_a_mode_that_becomes_common_is_watched_against_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("modalfw.studies.tracking.analysis._OPEN", 10)
    hz = history(400, daily=0.01)
    hz[:100, 1] = hz[::3, 1] = np.nan
    hz[330:, 1] *= 0.99
    run = tracked(hz, 60)
    (alert,), late = run.alerts, run.trends[4]
    assert (alert.mode, alert.state) == (5, "open") and 330 <= alert.index < 354
    assert alert.change_percent == pytest.approx(-1, abs=0.3)
    assert late.watched and late.detectable_percent < 1 and np.isnan(late.expected_hz[:180]).all()

    tracked(hz[:300], 60).save(tmp_path)
    added = Tracking.load(tmp_path).add(pd.DataFrame(hz).add_prefix("f"))
    assert added.settled and added.alerts == run.alerts
    added.report(tmp_path / "tracks.html")
    assert f"alert-{alert.id}" in (tmp_path / "tracks.html").read_text()


def test_a_sudden_fall_of_all_modes_shows_sooner_than_their_daily_swing_allows():
    hz = history(400, daily=0.004)
    assert not tracked(hz, 200).alerts
    hz[336:] *= 0.99  # as they rise
    alerts = tracked(hz, 200).alerts
    assert {alert.mode for alert in alerts} == {1, 2, 3, 4, 5} and all(336 <= alert.index < 360 for alert in alerts)


def test_a_jam_is_no_step():
    hz = history(400, daily=0.004)
    hz[336:346] *= 0.99
    assert not tracked(hz, 200).alerts


def test_a_weak_mode_is_judged_by_its_own_frequency_and_not_by_its_populations():
    def leaning(result):
        first, *others = result.modes
        extra = {"own_frequency_hz": first.frequency_hz}
        return replace(result, modes=(replace(first, frequency_hz=chain.FREQUENCIES[0], extra=extra), *others))

    (alert,) = modalfw.track(map(leaning, series(50, scaled("hz", [0.98, 1, 1, 1, 1], 40))), baseline=30).alerts
    assert alert.mode == 1 and alert.change_percent == pytest.approx(-2, abs=0.3)


def test_rows_that_repeat_the_one_before_are_named():
    hz = history(60)
    assert not tracked(hz, 20).warnings
    hz[40:] = hz[40]
    assert "19 rows repeat" in tracked(hz, 20).warnings[0]
