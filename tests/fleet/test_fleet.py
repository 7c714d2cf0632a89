"""`identify` on many records in one process: resuming, the summary, and progress."""

import csv
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from helpers import chain
from helpers.commands import QUICK
from modalfw import Record, Result
from modalfw.fleet.batches import Batches
from modalfw.fleet.job import Task

LINE = f"identify in --out out {QUICK}"


@pytest.fixture
def redone(run):
    """Run on three records, and tell whose results were written."""
    for seed, name in enumerate("abc"):
        Record(chain.ambient(60, seed), chain.FS).save(f"in/{name}.npz")

    def stamps():
        return {path.stem: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path("out").glob("*.json")}

    def redone(more="", status=0):
        before = stamps()
        ran = run(f"{LINE} {more}")
        assert ran.status == status, ran.err
        return "".join(sorted(name for name, stamp in stamps().items() if before.get(name) != stamp))

    assert redone() == "abc"
    return redone


def summary(path="out/summary.csv"):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_only_changed_content_is_redone(redone):
    first = summary()
    Path("in/a.npz").touch()
    assert (redone("--threads 2"), summary()) == ("", first)
    stat = Path("in/b.npz").stat()
    Record(chain.ambient(60, 9), chain.FS).save("in/b.npz")
    os.utime("in/b.npz", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert Path("in/b.npz").stat().st_size == stat.st_size
    assert redone() == "b"
    assert redone("--redo") == "abc"


@pytest.mark.parametrize("setting", ["--band 1 5", "--option ssi.block_rows=20", "--imputer spline", "--fs 50.01"])
def test_a_changed_setting_redoes_all(redone, setting):
    assert [redone(setting), redone(setting), redone()] == ["abc", "", "abc"]


def test_a_changed_geometry_redoes_all(redone):
    outcomes = []
    for spacing in (1, 1, 2):
        drawing = {"nodes": np.outer(range(5), [spacing, 0, 0]), "edges": [[x, x + 1] for x in range(4)]}
        np.savez("drawing.npz", **drawing, sensor_nodes=range(5), sensor_directions=[[1, 0, 0]] * 5)
        outcomes.append(redone("--geometry drawing.npz"))
    assert outcomes == ["abc", "", "abc"]


def test_a_lost_or_cut_result_is_redone_under_its_name(redone):
    Path("out/a.json").unlink()
    Path("out/b.json").write_bytes(Path("out/b.json").read_bytes()[:200])
    abandoned = Path(f"out/.{'0' * 32}.partial")
    abandoned.touch()
    os.utime(abandoned, (0, 0))
    assert (redone(), abandoned.exists()) == ("ab", False)


def test_results_move_with_their_inputs(redone, monkeypatch):
    for folder in ("in", "out"):
        shutil.copytree(folder, f"copy/{folder}")
    monkeypatch.chdir("copy")
    assert redone() == ""


def test_further_outputs_are_added_and_never_stale(redone):
    def responses():
        with np.load("out/responses/a.npz") as stored:
            return len(stored["responses"])

    assert redone("--responses --export csv") == ""
    assert responses() == len(summary("out/exports/a.csv")) == 5
    assert redone("--band 1 5") == "abc"
    assert redone("--band 1 5 --responses --export csv") == ""
    assert responses() == len(summary("out/exports/a.csv")) == 2


def test_a_reviewed_result_is_never_replaced(redone):
    result = Result.load("out/a.json")
    result.drop(result.modes[0]).save("out/a.json")
    assert redone() == ""
    assert redone("--band 1 9") == "a.npzbc"
    assert Result.load("out/a.json").review


def test_the_summary_has_every_mode_and_failure_as_plain_text(redone):
    Path("in/damaged.npz").write_text("?")
    Record(np.random.default_rng(0).standard_normal((3000, 5)), 50, start_time="=1+1").save("in/still.npz")
    assert redone(status=1) == "still"
    *modes, damaged, still = summary()
    stored = [mode for name in "abc" for mode in json.loads(Path(f"out/{name}.json").read_text())["modes"]]
    assert [float(row["frequency_hz"]) for row in modes] == [mode["frequency_hz"] for mode in stored]
    assert (damaged["status"], damaged["result"], "damaged" in damaged["message"]) == ("failed", "", True)
    assert (still["status"], still["modes"], still["start_time"]) == ("ok", "0", "'=1+1")


def test_the_summary_replaces_no_file_and_is_no_record(redone, run):
    Path("out/summary.csv").write_text("my own")
    assert (redone(), redone()) == ("", "")
    assert Path("out/summary.csv").read_text() == "my own"
    assert [path.name for path in Path("out").glob("summary-*")] == ["summary-1.csv"]
    assert [run(f"identify in --out in {QUICK}").status for _ in range(2)] == [0, 0]


def test_a_large_run_shows_progress_in_place_of_tables(redone, run):
    for number in range(9):
        shutil.copy("in/a.npz", f"in/{number}.npz")
    ran = run(LINE)
    assert ran.out.splitlines() == [
        "Wrote 9 results to out, kept 3 unchanged.",
        "The summary is out/summary.csv.",
        "The overview is out/index.html.",
    ]
    assert "records 12/12" in ran.err


def test_only_a_cluster_needs_dask(redone, run, monkeypatch):
    for name in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    assert redone("--redo") == "abc"
    ran = run(f"{LINE} --workers 2")
    assert (ran.status, "[cluster]" in ran.err) == (2, True)


def batches(count, size=1000):
    task = Task(0, [], [], "", "", (), size)
    return Batches((replace(task, index=index) for index in range(count)), count, 0)


@pytest.mark.parametrize(("seconds", "size", "largest"), [(0.02, 1000, 50), (2.0, 1000, 1), (0.01, 10**8, 1)])
def test_batches_fit_the_records(seconds, size, largest):
    source, taken = batches(1000, size), []
    while source:
        taken.append(source.take([], 2))
        source.finished(taken[-1], seconds * len(taken[-1]))
    assert [task.index for batch in taken for task in batch] == list(range(1000))
    assert (len(taken[0]), max(map(len, taken)), len(taken[-1])) == (1, largest, 1)


def test_only_the_record_that_kills_workers_fails():
    source, done, failed = batches(40), [], []
    while source:
        running = []
        while batch := source.take(running, 1):
            running.append(batch)
        deadly = any(task.index == 17 for batch in running for task in batch)
        for batch in running:
            if deadly:
                failed += [outcome.task.index for outcome in source.lost(batch)]
            else:
                source.finished(batch, 0.01)
                done += [task.index for task in batch]
    assert (failed, sorted(done + failed)) == ([17], list(range(40)))
