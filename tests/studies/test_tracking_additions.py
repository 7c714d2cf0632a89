"""An addition to a long run reads and judges only its end, and each alert is delivered once."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import modalfw
from helpers.series import scaled, series
from modalfw import ModalError, Tracking
from modalfw.cli import main
from modalfw.studies.tracking.observation import Observation

RECEIVER = """
import pathlib, sys
if pathlib.Path("broken").exists():
    sys.exit(3)
with open("got", "a") as file:
    file.write(sys.stdin.read())
"""


@pytest.fixture
def short_end(monkeypatch):
    monkeypatch.setattr("modalfw.studies.tracking.analysis._OPEN", 10)


def eventful(index, state):
    scaled("hz", [1, 0.98, 1, 1, 1], 70, 150)(index, state)
    scaled("shapes", [1, 1, 1, 1.5, 1], 120)(index, state)
    if index >= 133:  # a new mode takes the place of the last
        state["hz"][4] = 20


def same_files(first, second):
    pd.testing.assert_frame_equal(*(pd.read_csv(f"{folder}/tracks.csv") for folder in (first, second)))
    alerts = [pd.read_json(f"{folder}/alerts.json") for folder in (first, second)]
    pd.testing.assert_frame_equal(*alerts)
    return json.loads(Path(first, "tracking.json").read_text()) == json.loads(Path(second, "tracking.json").read_text())


def test_additions_read_only_the_end_and_equal_one_run(run, short_end, monkeypatch):
    for index, result in enumerate(series(170, eventful)):
        result.save(f"{'early' if index < 130 else 'late'}/r{index}.json")
    run("track early --baseline 30 --out run --no-report")
    read, from_dict = [], Observation.from_dict
    monkeypatch.setattr(Observation, "from_dict", lambda stored: read.append(stored["name"]) or from_dict(stored))
    for first, last in ((130, 131), (131, 137), (137, 160), (160, 170)):
        assert run(f"track {' '.join(f'late/r{i}.json' for i in range(first, last))} --out run").status == 0
    assert "r50" not in read
    run("track early late --baseline 30 --out once")
    assert same_files("run", "once") and len(Tracking.load("run").alerts) == 3
    assert pd.read_csv("run/tracks.csv")["mode"].eq(6).sum() == 37


@pytest.mark.parametrize("trouble", ["late record", "same name", "no index", "edited table", "baseline"])
def test_what_reaches_into_the_settled_records_is_judged_anew(tmp_path, short_end, trouble):
    *results, last = series(101, eventful, dated=True)
    if trouble in ("late record", "same name"):
        change = {"name": "r3"} if trouble == "same name" else {"start_time": "2025-01-01T03:30:00"}
        last = replace(last, source=last.source | change)
    modalfw.track(results, baseline=30).save(folder := tmp_path / "run")
    if trouble == "no index":
        (folder / ".index").write_bytes(b"damaged")
    elif trouble == "edited table":
        (folder / "tracks.csv").write_text((folder / "tracks.csv").read_text()[:500])
    baseline = 40 if trouble == "baseline" else 30
    replace(Tracking.load(folder), chosen_baseline=baseline).add([last]).save(folder)
    modalfw.track([*results, last], baseline=baseline).save(tmp_path / "once")
    assert same_files(folder, tmp_path / "once")


def test_a_stop_in_the_middle_of_an_addition_loses_nothing(tmp_path, short_end, monkeypatch):
    *results, last = series(61)
    modalfw.track(results, baseline=20).save(folder := tmp_path / "run")
    loaded = Tracking.load(folder)

    def killed(folder):
        with (folder / "tracking.json").open("r+b") as file:
            file.truncate(loaded.settled.offsets[-1] + 100)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("modalfw.studies.tracking.storage.state_file.finish_writing", killed)
        loaded.add([last]).save(folder)
    Tracking.load(folder).save(folder)
    assert len(json.loads((folder / "tracking.json").read_text())["records"]) == 61
    shutil.rmtree(folder)
    assert len(loaded.records) == 60


def hooked(line):
    with pytest.raises(SystemExit) as ended:
        main([*f"track {line} --out run --no-report --on-alert".split(), f'"{sys.executable}" -S receiver.py'])
    return ended.value.code


def received():
    return [(alert["record"], alert["kind"]) for alert in map(json.loads, Path("got").read_text().splitlines())]


def test_the_command_gets_each_alert_once_and_again_if_it_fails(run, capsys):
    Path("receiver.py").write_text(RECEIVER)
    results, name = list(series(16, scaled("hz", [1, 0.9, 1, 1, 1], 12))), "r12 $(echo a) & 'b\""
    results[12].source["name"] = name
    for index, result in enumerate(results):
        result.save(f"{'in' if index < 13 else 'later'}/r{index}.json")
    Path("broken").touch()
    assert hooked("in --baseline 10") == 1 and "status 3" in capsys.readouterr().err and not Path("got").exists()
    Path("broken").unlink()
    assert hooked("in") == hooked("later") == 0
    assert received() == [(name, "frequency")]

    Path("latest.npz").write_text("cut short")
    assert hooked("latest.npz") == hooked("latest.npz") == 2
    assert received()[1:] == [("latest", "blind")]
    list(series(17))[-1].save("good.json")
    hooked("good.json")
    assert [alert.state for alert in Tracking.load("run").alerts if alert.kind == "blind"] == ["ended"]


def test_python_delivers_what_a_stop_or_an_error_left(tmp_path):
    run, got = modalfw.track(series(14, scaled("hz", [0.9, 0.9, 1, 1, 1], 12)), baseline=10), []

    def stopped(alert):
        if got:
            raise KeyboardInterrupt
        got.append(alert)

    with pytest.raises(KeyboardInterrupt):
        run.save(tmp_path, on_alert=stopped)
    with pytest.raises(ModalError, match="failed for 1 alerts"):
        run.save(tmp_path, on_alert=lambda alert: 1 / 0)
    for _ in range(2):
        run.save(tmp_path, on_alert=got.append)
    assert tuple(got) == run.alerts and len(got) == 2
