"""A run's folder loses no record, counts none twice, and never contradicts itself."""

import json
import os
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.places import ROOT
from helpers.processes import PATIENCE_S, eventually, started
from helpers.stand_ins import stand_in
from modalfw import Engine, InputError, Record, Tracking

QUICK = "--out run --no-report --decomposer ssi --estimator none --option ssi.block_rows=12"
HOLDER = """
import time
from modalfw.studies.tracking.folder import Path, locked
with locked(Path("run")):
    print("held", flush=True)
    time.sleep(600)
"""


def save(path, seed, seconds=60, factor=1.0, day=None):
    start = day and f"2025-03-{day:02}T12:00:00"
    Record(chain.ambient(seconds, seed), factor * chain.FS, start_time=start).save(path)


def table(path, seed=0, seconds=240):
    pd.DataFrame(chain.ambient(480, seed)[: 50 * seconds], columns=list("abcde")).to_csv(path, index=False)


def names():
    return list(Tracking.load("run").records)


def stored():
    return {path.name: path.read_bytes() for path in Path("run").iterdir()}


def result(number, factor=1.0, **source):
    return stand_in(f"r{number}", factor * (1 + 1e-4 * number) * chain.FREQUENCIES, chain.SHAPES, **source)


@pytest.mark.parametrize("change", ["--window 60 --band 1 7", "", "--window 30"])
def test_new_settings_never_cost_the_days_of_a_rewritten_file(run, change):
    for day in (1, 2, 3):
        save("latest.npz", day, 120, day=day)
        assert run(f"track latest.npz --window 60 {QUICK}").status == 0
    before, ran = stored(), run(f"track latest.npz {change} {QUICK}")
    assert (len(names()), ran.status, stored()) == (6, 2, before)
    assert "4 of 6 cannot" in ran.err


def test_new_settings_need_every_file_to_be_there_and_to_work(run):
    save("a.npz", 1), save("b.npz", 2, factor=0.5)
    run(f"track a.npz b.npz {QUICK}")
    before = stored()
    assert (run(f"track a.npz b.npz --band 13 20 {QUICK}").status, stored()) == (2, before)  # above b's Nyquist
    Path("b.npz").rename("moved.npz")
    assert (run(f"track a.npz b.npz --band 1 7 {QUICK}").status, stored()) == (2, before)
    assert (run(f"track a.npz moved.npz --band 1 7 {QUICK}").status, names()) == (0, ["a", "moved"])


def test_a_corrected_rate_replaces_all_windows_also_of_a_grown_file(run):
    table("log.csv"), table("next.csv", 1, 60)
    run(f"track log.csv --fs 25 --window 60 {QUICK}")
    run(f"track next.csv --fs 50 --window 60 {QUICK}")
    assert len(names()) == 9
    table("log.csv", seconds=300)
    assert run(f"track log.csv --fs 50 --window 60 {QUICK}").status == 0
    assert names() == [*(f"log@{60 * index}s" for index in range(5)), "next@0s"]
    tracking = Tracking.load("run")
    assert all(one.figures[:, 0].max() > 8 for one in tracking.observations) and not tracking.replaced


def test_longer_windows_do_not_stretch_the_baseline(run):
    table("log.csv", seconds=480)
    run(f"track log.csv --fs 50 --window 60 --baseline 4 {QUICK}")
    assert "4 records (4 new), with a baseline of 2" in run(f"track log.csv --fs 50 --window 120 {QUICK}").out


def test_a_file_that_was_cut_short_keeps_its_dated_windows(run):
    whole = Record(chain.ambient(180), chain.FS, start_time="2025-03-01T12:00:00")
    for record, new in ((whole, 3), (whole.crop(0, 60), 0), (whole, 0)):
        record.save("log.npz")
        assert f"3 records ({new} new)" in run(f"track log.npz --window 60 {QUICK}").out


def test_content_tells_a_rewrite_and_a_copy(run):
    save("in/a.npz", 1), save("in/b.npz", 2)
    run(f"track in {QUICK}")
    shutil.copy("in/a.npz", "in/0-copy.npz")
    np.savez_compressed("in/packed.npz", **np.load("in/b.npz"))
    assert "2 records (0 new)" in run(f"track in {QUICK}").out

    stat = Path("in/a.npz").stat()
    save("in/a.npz", 3)
    os.utime("in/a.npz", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert Path("in/a.npz").stat().st_size == stat.st_size
    assert "3 records (2 new)" in run(f"track in {QUICK}").out
    assert names() == ["0-copy", "a", "b"] and not Tracking.load("run").replaced


def test_an_undated_rewrite_is_told_and_its_old_records_are_kept_aside(run):
    table("log.csv", 0, 180)
    run(f"track log.csv --fs 50 --window 60 {QUICK}")
    table("log.csv", 1, 120)
    assert "without a start time" in run(f"track log.csv --fs 50 --window 60 {QUICK}").err
    assert (len(names()), len(Tracking.load("run").replaced)) == (2, 3)


def test_two_calls_at_once_keep_all_records_and_a_killed_one_blocks_nothing(run):
    for number in range(24):
        result(number).save(f"{'ab'[number % 2]}/r{number}.json")
    Path("holder.py").write_text(HOLDER)
    with (
        started("holder", "") as holder,
        Path("log").open("w") as log,
    ):
        assert holder.stdout.readline() == "held\n"
        with (
            started("modalfw", f"track a {QUICK}", stderr=log) as a,
            started("modalfw", f"track b {QUICK}", stderr=log) as b,
        ):
            eventually(lambda: Path("log").read_text().count("Waiting") == 2, a)
            holder.kill()
            assert (a.wait(PATIENCE_S), b.wait(PATIENCE_S), len(names())) == (0, 0, 24)


def test_the_report_follows_the_run_or_goes(run):
    for number in range(6):
        result(number).save(f"in/r{number}.json")
    run("track in --out run")
    assert "No alerts" in Path("run/tracks.html").read_text()
    Tracking.load("run").add([result(6, 0.9)]).save("run")
    assert "No alerts" not in Path("run/tracks.html").read_text()
    run("track in --out run --no-report")
    assert not Path("run/tracks.html").exists()
    Path("run/tracks.html").write_text("mine")
    assert [run(f"track in --out run {flag}").status for flag in ("--no-report", "")] == [0, 2]
    assert Path("run/tracks.html").read_text() == "mine"


def test_python_saves_over_no_record_and_counts_no_copy(tmp_path):
    engine = Engine(decomposer="ssi", estimator="none", shape_encoder="none")
    modalfw.track([result(0)], engine=engine).save(tmp_path)
    one, other = (Tracking.load(tmp_path).add([result(number)], engine=engine) for number in (1, 2))
    one.save(tmp_path)
    with pytest.raises(InputError, match="lacks, such as 'r1'"):
        other.save(tmp_path)
    assert Tracking.load(tmp_path).records == ("r0", "r1")
    copies = [Record(chain.ambient(60), chain.FS, name=name) for name in "ab"]
    assert modalfw.track(copies, engine=engine).records == ("a",)


def test_the_first_releases_run_opens_whole_and_goes_on(run, monkeypatch):
    shutil.copytree(ROOT / "tests/released/tracking-format-1", "run")
    old = Tracking.load("run")
    assert (old.baseline, old.settings["cleaner"]) == (4, "standard")
    then, now = pd.read_csv("run/tracks.csv"), old.to_dataframe()
    measured = [name for name in then if not name.startswith(("expected", "change", "mac"))]
    pd.testing.assert_frame_equal(now[measured], then[measured], check_dtype=False)
    assert now["change_percent"].tolist() == pytest.approx(then["change_percent"].tolist(), abs=0.1)
    for alert, was in zip(old.alerts, json.loads(stored()["alerts.json"]), strict=True):
        assert {key: getattr(alert, key) for key in ("record", "mode", "kind")}.items() <= was.items()
        assert (
            alert.change_percent == pytest.approx(was["change_percent"], abs=0.1) and was.keys() <= vars(alert).keys()
        )

    monkeypatch.setattr("modalfw.studies.tracking.observation.__version__", "99")
    save("in/day-7.npz", 7, 300, 0.95, day=7)
    assert "cleaner" in run("track in --out run --cleaner none").err
    ran = run("track in --out run")
    assert ran.status == 0 and "7 records (1 new)" in ran.out and "modalfw 0.1.0 and 99" in ran.err
    assert "day-7" in Path("run/tracks.html").read_text()

    for day in range(1, 7):
        save(f"in/day-{day}.npz", day, 300, 0.95 if day == 6 else 1, day=day)
    ran = run("track in --out run")
    assert "7 records (0 new)" in ran.out and "6 records of another version" in ran.out and "0.1.0" not in ran.err
    assert {(one.record, one.last_record) for one in Tracking.load("run").alerts} == {("day-6", "day-7")}


def dated(days, form):
    """Results as a reader gives them, for dates that were written day first or month first."""
    for day in days:
        source = {"start_time": day.isoformat()}
        if day.day <= 12 and day.day != day.month:
            readings = day.isoformat(), day.replace(day=day.month, month=day.day).isoformat()
            source = {"possible_start_times": readings if form == "day" else readings[::-1]}
        yield result(day.timetuple().tm_yday, **source)


@pytest.mark.parametrize("form", ["day", "month"])
@pytest.mark.parametrize(("count", "step", "order"), [(20, 3, -1), (73, 5, 1)])
def test_the_series_settles_day_and_month(form, count, step, order):
    days = [date(2025, 1, 2) + timedelta(step * index) for index in range(count)]
    tracking = modalfw.track(list(dated(days, form))[::order], decomposer="ssi")
    assert [one.start_time for one in tracking.observations] == [day.isoformat() for day in days]
    assert f"{form} first" in tracking.warnings[-1]


@pytest.mark.parametrize("days", [((9, 1), (6, 15)), ((3, 2), (2, 15)), ((2, 25), (9, 2), (5, 20))])
def test_sparse_dates_are_not_guessed_from_names_or_chance(days):
    with pytest.raises(InputError, match="cannot be told apart"):
        modalfw.track(dated([date(2025, *day) for day in days], "day"), decomposer="ssi")


def test_unclear_dates_are_refused_only_if_the_order_depends_on_them(run):
    def log(name, day):
        stamps = pd.date_range(day, periods=3000, freq="20ms").strftime("%d/%m/%Y %H:%M:%S.%f")
        pd.DataFrame(chain.ambient(60, ord(name)), pd.Index(stamps, name="time")).add_prefix("s").to_csv(f"{name}.csv")

    log("a", "2025-02-05"), log("b", "2025-02-04"), log("c", "2025-03-01")
    assert (run(f"track a.csv b.csv {QUICK}").status, names()) == (0, ["b", "a"])
    ran = run(f"track c.csv {QUICK}")
    assert (ran.status, names()) == (2, ["b", "a"]) and "--option .csv.day_first=true" in ran.err
    assert run(f"track a.csv b.csv c.csv {QUICK} --option .csv.day_first=true").status == 0
    assert names() == ["b", "a", "c"]
