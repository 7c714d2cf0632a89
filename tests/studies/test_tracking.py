import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.places import MEASURED, needs_measurements
from helpers.stand_ins import stand_in
from modalfw import Engine, InputError, Record, Tracking

LAB_BRIDGE = MEASURED / "lab_bridge"


@pytest.fixture(scope="module")
def engine():
    return Engine(shape_encoder="none")


def year(count=365, drop_from=None, dropped=slice(None), thermometer=True, scatter=0.0015, seed=0):
    """Daily and seasonal temperature moves the frequencies by 3 %."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        day = (index + rng.random()) * 365 / count
        temperature = 10 - 10 * np.cos(2 * np.pi * day / 365) - 5 * np.cos(2 * np.pi * day)
        frequencies = chain.FREQUENCIES * (1 - 0.001 * (temperature - 10) + scatter * rng.standard_normal(5))
        if drop_from is not None and index >= drop_from:
            frequencies[dropped] *= 0.99
        yield stand_in(
            f"r{index}",
            frequencies,
            chain.SHAPES + 0.01 * rng.standard_normal((5, 5)),
            start_time=(datetime(2025, 1, 1) + timedelta(days=day)).isoformat(),
            temperature=temperature if thermometer else None,
        )


def steady(factors, modes=lambda index: range(5)):
    rng = np.random.default_rng(1)
    for index, factor in enumerate(factors):
        frequencies, shown = chain.FREQUENCIES * factor * (1 + 0.001 * rng.standard_normal(5)), list(modes(index))
        yield stand_in(f"r{index}", frequencies[shown], chain.SHAPES[shown])


@pytest.mark.parametrize("baseline", [30, 120])
def test_a_year_flags_a_drop_of_one_mode_and_nothing_else(engine, baseline):
    run = modalfw.track(year(drop_from=220, dropped=1), baseline=baseline, engine=engine)
    (alert,) = run.alerts
    assert (alert.mode, alert.kind, alert.state, alert.last_index) == (2, "frequency", "open", 364)
    assert 220 <= alert.index < 230 and alert.records == run.trends[1].alert.sum() > 0.9 * 145
    assert alert.change_percent == pytest.approx(-1, abs=0.2)
    assert "Mode 2 (4.2" in alert.message and "fell by" in alert.message


def test_temperatures_may_be_missing_or_a_fault_code(engine):
    results = list(year(120))
    for index, reading in ((20, None), (30, -999.0), (60, None), (61, -999.0)):
        results[index].source["temperature"] = reading
    run = modalfw.track(results, baseline=40, engine=engine)
    assert not run.alerts and "4 of 120 records" in run.warnings[0]


def test_scatter_beyond_the_stated_intervals_is_learnt(engine):
    assert len(modalfw.track(year(200, scatter=0.01), baseline=40, engine=engine).alerts) < 2


def test_a_jump_is_followed_and_a_recovery_ends_the_alerts(engine):
    run = modalfw.track(steady([1] * 20 + [0.88] * 5 + [1] * 10), baseline=10, engine=engine)
    assert len(run.trends) == 5
    assert [(one.mode, one.index, one.last_index, one.state) for one in run.alerts] == [
        (mode, 20, 24, "ended") for mode in range(1, 6)
    ]
    assert [alert.change_percent for alert in run.alerts] == pytest.approx([-12] * 5, abs=0.4)


def test_modes_that_cross_keep_their_tracks(engine):
    rng, rising = np.random.default_rng(0), np.linspace(4.0, 4.4, 60)
    shapes = [chain.SHAPES[:3] + 0.02 * rng.standard_normal((3, 5)) for _ in rising]
    results = [stand_in(f"r{i}", [hz, 8.4 - hz, 9], shapes[i]) for i, hz in enumerate(rising)]
    first, second, _ = modalfw.track(results, baseline=10, engine=engine).trends
    assert first.frequency_hz == pytest.approx(rising) and second.frequency_hz == pytest.approx(8.4 - rising)


def test_temperature_tells_crossing_modes_apart_at_one_sensor(engine):
    temperatures = np.r_[0:8, np.random.default_rng(0).choice(np.r_[-5:10, 20:35], 60)].astype(float)
    results = [
        stand_in(f"r{i}", [4 + 0.006 * t, 4.18 - 0.006 * t], [[1], [1]], "a", temperature=t)
        for i, t in enumerate(temperatures)
    ]
    run = modalfw.track(results, baseline=30, engine=engine)
    assert run.trends[0].frequency_hz == pytest.approx(4 + 0.006 * temperatures) and not run.alerts


def test_a_mode_may_go_missing_and_come_back(engine):
    def shown(index):
        return [0, 1, 3, 4] if index in (3, 22, 23, 24) or 30 <= index < 50 else range(5)

    run = modalfw.track(steady([1] * 55, shown), baseline=20, engine=engine)
    assert len(run.trends) == 5 and np.isfinite(run.trends[2].frequency_hz).sum() == 31
    assert [(one.record, one.mode, one.kind, one.records, one.state) for one in run.alerts] == [
        ("r39", 3, "missing", 20, "ended")
    ]


def test_records_are_ordered_by_time_and_matched_by_channel_name(engine):
    results = list(year(30))
    expected = modalfw.track(results, engine=engine).to_dataframe()
    assert modalfw.track(results[::-1], engine=engine).to_dataframe().equals(expected)
    shuffled = stand_in("late", chain.FREQUENCIES, chain.SHAPES[:, [4, 2, 0, 1]], "ecab")
    run = modalfw.track([*steady([1] * 9), shuffled], engine=engine)
    assert [trend.mac[-1] for trend in run.trends] == pytest.approx([1] * 5)
    with pytest.raises(InputError, match="has the sensors v, w"):
        run.add([stand_in("other", [], [], "vwxyz")], engine=engine)


def test_adding_records_equals_one_run_and_keeps_the_baseline(engine, tmp_path):
    results = list(year(90, drop_from=50))
    modalfw.track(results[:60], engine=engine).save(tmp_path)
    later, whole = Tracking.load(tmp_path).add(results[55:], engine=engine), modalfw.track(results, baseline=20)
    assert later.baseline == 20 and later.alerts == whole.alerts and later.to_dataframe().equals(whole.to_dataframe())
    earlier = json.loads((tmp_path / "alerts.json").read_text())
    assert earlier and [(one["id"], one["index"]) for one in earlier] == [(one.id, one.index) for one in later.alerts]


def test_names_stay_text_and_empty_runs_are_written(engine, tmp_path):
    name = "=<img src=x>"
    run = modalfw.track([*steady([1] * 5), stand_in(name, 0.9 * chain.FREQUENCIES, chain.SHAPES)], engine=engine)
    run.save(tmp_path)
    run.report(tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text()
    assert pd.read_csv(tmp_path / "tracks.csv")["record"].iloc[-1] == f"'{name}"
    assert "<img" not in page and "=&lt;img src=x&gt;" in page and "fell by 10.0" in page

    silent = modalfw.track([stand_in("quiet", [], [])], engine=engine)
    silent.save(tmp_path, overwrite=True)
    silent.report(tmp_path / "run.html")
    assert pd.read_csv(tmp_path / "tracks.csv").empty and "No mode shows" in silent.warnings[1]
    with pytest.raises(InputError, match="from 1 up"):
        modalfw.track([], baseline=0)


def save(path, seed, factor=1.0, **fields):
    Record(chain.ambient(300, seed), chain.FS * factor, **fields).save(path)


def records_of(folder):
    return list(dict.fromkeys(pd.read_csv(f"{folder}/tracks.csv")["record"]))


def test_the_command_adds_to_a_run_without_redoing_it(run, monkeypatch):
    identified, identify = [], Engine.identify
    monkeypatch.setattr(
        Engine, "identify", lambda self, record: identified.append(record.name) or identify(self, record)
    )
    for number in (1, 2, 3, 10):
        save(f"in/day-{number}.npz", number)
    assert run("track in --out in --baseline 3").status == 0
    assert records_of("in") == identified == ["day-1", "day-2", "day-3", "day-10"]
    assert json.loads(Path("in/alerts.json").read_text()) == []

    save("later/day-11.npz", 11, factor=0.95)
    Path("later/day-12.npz").write_text("not a record")
    ran = run("track later --out in")
    assert ran.status == 1 and "day-12.npz" in ran.err and "5 records (1 new)" in ran.out
    *alerts, blind = json.loads(Path("in/alerts.json").read_text())
    assert (blind["record"], blind["kind"], blind["state"]) == ("day-12", "blind", "open")
    assert [(alert["record"], alert["mode"]) for alert in alerts] == [("day-11", mode) for mode in range(1, 6)]
    assert [alert["change_percent"] for alert in alerts] == pytest.approx([-5] * 5, abs=0.8)
    assert "Mode 5" in Path("in/tracks.html").read_text()

    save("in/day-2.npz", 20)
    assert run("track in --out in").status == 0 and identified[4:] == ["day-11", "day-2"]
    assert records_of("in") == ["day-1", "day-2", "day-3", "day-10", "day-11"]
    refused = run("track in --out in --band 1 7")
    assert refused.status == 2 and "band" in refused.err
    assert "5 records (5 new)" in run("track in later/day-11.npz --out in --band 1 7").out
    assert pd.read_csv("in/tracks.csv")["mode"].max() == 3


def test_the_command_keeps_a_given_order_and_takes_results(run):
    for result in steady([1] * 13):
        result.save(f"stored/{result.source['name']}.json")
    run("track stored/r1.json stored/r2.json stored/r12.json stored/r8.json --out given")
    assert records_of("given") == ["r1", "r2", "r12", "r8"]
    run(f"track {' '.join(sorted(map(str, Path('stored').iterdir())))} --out globbed --no-report")
    run("track stored --out folder")
    assert records_of("globbed") == records_of("folder") == [f"r{index}" for index in range(13)]

    stand_in("r1", chain.FREQUENCIES, chain.SHAPES, temperature=5).save("other/r1.json")
    run("track other/r1.json --out given")
    assert records_of("given") == ["stored/r1", "r2", "r12", "r8", "other/r1"]

    Path("mine").mkdir()
    Path("mine/tracks.csv").write_text("mine")
    assert run("track stored --out mine").status == 2 and Path("mine/tracks.csv").read_text() == "mine"
    assert run("track absent.npz --out folder").status == run("track stored --out new --window -1").status == 2


def test_the_command_follows_a_growing_file_through_windows(run):
    temperatures = np.array([0, 20, 5, 15, 10, 25, 18, 3.0])
    # Sampling a chain more slowly raises its frequencies, as a record at the usual rate.
    windows = [chain.ambient(400, i, chain.FS / (1 - 0.002 * t))[:15000] for i, t in enumerate(temperatures)]
    table = pd.DataFrame(np.vstack(windows), columns=list("abcde")).assign(temperature=temperatures.repeat(15000))
    table[: 6 * 15000].to_csv("log.csv", index=False, float_format="%.4g")
    assert "6 records (6 new)" in run("track log.csv --fs 50 --window 300 --baseline 5 --out out").out
    table.to_csv("log.csv", index=False, float_format="%.4g")
    assert "8 records (2 new)" in run("track log.csv --fs 50 --window 300 --out out").out
    tracks = pd.read_csv("out/tracks.csv").query("mode == 5")
    assert tracks["record"].tolist() == [f"log@{300 * index}s" for index in range(8)]
    assert tracks["temperature"].tolist() == temperatures.tolist()
    assert np.ptp(tracks["frequency_hz"]) > 0.4 and tracks["change_percent"].abs().max() < 0.7


@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_named_column_gives_the_temperature(run, noise):
    readings = np.linspace(10, 12, 10000) ** 2 / 10 + noise * np.random.default_rng(0).standard_normal(10000)
    pd.DataFrame(chain.ambient(200), columns=list("abcde")).assign(air_temp=30.0, probe7=readings).to_csv(
        "a.csv", index=False
    )
    assert run("track a.csv --fs 50 --temperature probe7 --out out").status == 0
    (observation,) = Tracking.load("out").observations
    assert observation.temperature == pytest.approx(readings.mean()) and observation.sensors == tuple("abcde")
    assert observation.figures[:, 0] == pytest.approx(chain.FREQUENCIES, rel=0.01)
    ran = run("track a.csv --fs 50 --temperature probe8 --out other")
    assert ran.status == 2 and "probe8" in ran.err


@needs_measurements
def test_lab_bridge_pull_tests(engine):
    pulls = {
        number: engine.identify(modalfw.read(LAB_BRIDGE / f"test-{number:02}.npz")) for number in (1, 2, 12, 8, 21)
    }

    def alerts(order, baseline):
        return modalfw.track([pulls[number] for number in order], baseline=baseline, engine=engine).alerts

    for order in ((1, 2, 12, 8, 21), (1, 2, 12, 21, 8)):
        found = alerts(order, 3)
        assert {alert.record for alert in found} == {"test-08"}
        assert (found[0].baseline_hz, found[0].change_percent) == pytest.approx((3.9, 3.7), abs=0.4)
    assert not alerts((1, 2, 12, 21), 2) and not alerts((1, 12, 2), 2)
