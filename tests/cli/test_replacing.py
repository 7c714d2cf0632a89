"""What each command may replace, and that a result's outputs never contradict it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import chain
from helpers.commands import QUICK
from helpers.places import ROOT
from modalfw import Record, Result
from modalfw.fleet.summary import is_summary
from modalfw.report.outputs import Place

ALL = "--report --export csv,uff --responses"


def save(path, seed=0, factor=1.0, masses="abcde"):
    Record(chain.ambient(100, seed), factor * chain.FS, channel_names=list("abcde")).pick(list(masses)).save(path)


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("[!.]*.*")}


def first_hz(result):
    return Result.load(result).modes[0].frequency_hz


def assert_agree(folder, name="deck", result=None):
    modes = [mode.frequency_hz for mode in Result.load(result or f"{folder}/{name}.json").modes]
    assert pd.read_csv(f"{folder}/exports/{name}.csv")["frequency_hz"].tolist() == pytest.approx(modes)


@pytest.fixture
def signed(run):
    """`out/deck.json`, and its review in `signed`."""
    save("deck.npz")
    assert run(f"identify deck.npz --out out {QUICK}").status == 0
    assert run(f"review out/deck.json --drop {first_hz('out/deck.json')} --out signed --export csv").status == 0


def test_outputs_follow_a_changed_result_unasked(run):
    save("deck.npz")
    run(f"identify deck.npz --out out {ALL} {QUICK}")
    before = files("out")
    save("deck.npz", factor=1.2)
    assert run(f"identify deck.npz --out out {QUICK}").status == 0
    assert files("out").keys() == before.keys() and all(files("out")[name] != before[name] for name in before)
    assert_agree("out")
    assert np.load("out/responses/deck.npz")["frequency_hz"][0] == first_hz("out/deck.json")

    result = Result.load("out/deck.json")
    result.drop(result.modes[0]).save("out/deck.json")
    assert run(f"identify deck.npz --out out {QUICK}").status == 0
    assert_agree("out")


def test_a_changed_input_that_fails_takes_its_result_along_and_no_other_failure_does(run):
    save("deck.npz")
    run(f"identify deck.npz --out out {ALL} {QUICK}")
    before = files("out")
    assert run(f"identify deck.npz --out out --channels z {QUICK}").status == 2
    Path("deck.npz").unlink()
    assert run(f"identify deck.npz --out out {QUICK}").status == 2
    assert files("out") == before
    Path("deck.npz").write_text("?")
    ran = run(f"identify deck.npz --out out {QUICK}")
    assert (ran.status, files("out"), "Removed" in ran.err) == (2, {}, True)


def test_a_review_outlives_its_input(run, signed):
    before = files("signed")
    Path("deck.npz").write_text("?")
    assert (run(f"identify deck.npz --out signed {QUICK}").status, files("signed")) == (2, before)


def test_a_summary_goes_when_one_of_its_results_changes(run):
    for seed, name in enumerate(("in/a", "in/b", "c")):
        save(f"{name}.npz", seed)
    run(f"identify in --out out {QUICK}")
    run(f"identify c.npz --out out {QUICK}")
    assert Path("out/summary.csv").exists()
    assert "summary.csv" in run(f"identify in/a.npz --out out --band 3 9 {QUICK}").err
    assert not Path("out/summary.csv").exists()


@pytest.mark.parametrize(
    ("mine", "line"),
    [
        ("out/responses/deck.npz", f"identify deck.npz --out out --responses {QUICK}"),
        ("out/model.json", "fit deck.npz --out out"),
        ("out/trace.json", "profile deck.npz --trace out/trace.json"),
        ("out/tracks.html", f"track deck.npz --out out {QUICK.removesuffix(' --shape-encoder none')}"),
        ("out/alerts.json", f"track deck.npz --out out {QUICK.removesuffix(' --shape-encoder none')}"),
        ("out/merged.json", "merge deck.npz --out out --overwrite"),
    ],
)
def test_a_users_own_file_is_kept(run, mine, line):
    save("deck.npz")
    save(mine, 1)
    before = Path(mine).read_bytes()
    ran = run(line)
    assert (ran.status, Path(mine).read_bytes(), "was not written by modalfw" in ran.err) == (2, before, True)


def test_simulate_keeps_true_modes_whose_record_has_moved(run):
    line = "simulate --out sim --count 1 --structure beam --duration 30"
    assert run(line).status == 0
    next(Path("sim").glob("*.npz")).unlink()
    assert "--overwrite" in run(line).err


@pytest.mark.parametrize("command", ["report --no-signals", "export --to csv", "export --to uff"])
def test_outputs_apart_from_their_result_keep_their_review_and_their_record(run, signed, command):
    save("other/deck.npz", 1)
    run(f"identify other/deck.npz --out other {QUICK}")
    assert run(f"{command} out --out pages").status == 0
    assert "other records" in run(f"{command} other --out pages").err
    assert run(f"{command} signed --out pages").status == run(f"{command} signed --out pages").status == 0
    before = files("pages")
    assert "review" in run(f"{command} out --out pages").err
    assert run(f"identify deck.npz --out pages {QUICK}").status == 0
    assert files("pages").items() > before.items() and "deck.json" not in files("pages")
    assert run(f"{command} out --out pages --overwrite").status == 0
    assert not files("pages").items() > before.items()


def test_outputs_apart_from_their_result_agree_with_each_other(run, signed):
    run("export out --to csv --out pages")
    run("report out --no-signals --out pages")
    assert sorted(files("pages")) == ["deck.html", "exports/deck.csv"]
    assert "Removed" in run("report signed --no-signals --out pages").err
    assert sorted(files("pages")) == ["deck.html"]


def test_a_reviewed_report_from_python_is_kept(run, signed):
    Result.load("signed/deck.json").report("out/deck.html")
    before = files("out")
    assert run("report out").status == run("report out --out out").status == 2
    run(f"identify deck.npz --out out --band 1 9 {QUICK}")
    assert files("out").items() > before.items()


def test_outputs_follow_a_review_that_is_overwritten(run, signed):
    run("report signed")
    last = Result.load("out/deck.json").modes[-1].frequency_hz
    assert run(f"review out/deck.json --drop {last} --note second --out signed --overwrite").status == 0
    assert_agree("signed")
    page = Path("signed/deck.html").read_text()
    assert "“second”" in page and 'id="signals"' in page


def test_merge_keeps_a_review_and_another_survey(run):
    for seed, folder in enumerate(("east", "west")):
        save(f"{folder}/low.npz", seed, masses="abc")
        save(f"{folder}/high.npz", seed + 2, masses="cde")
    assert run(f"merge east --out out --export csv {QUICK}").status == 0
    before = files("out")
    assert ("other records" in run(f"merge west --out out {QUICK}").err, files("out")) == (True, before)

    save("east/low.npz", 5, masses="abc")
    save("east/mid.npz", 6, masses="bcd")
    shutil.copy("east/mid.npz", "east/mid2.npz")
    assert "3 setups" in run(f"merge east --out out {QUICK}").out
    assert_agree("out", "merged")

    result = Result.load("out/merged.json")
    result.drop(result.modes[0]).save("out/merged.json")
    assert "review" in run(f"merge east --out out {QUICK}").err and Result.load("out/merged.json").review
    assert run(f"merge west --out out --overwrite {QUICK}").status == 0
    assert_agree("out", "merged")


def test_the_first_releases_outputs_are_modalfws_own(run):
    shutil.copytree(ROOT / "tests/released/outputs-format-1", "out")
    assert Place(Path("out"), "deck").present() == ("report", "csv", "shapes-csv", "uff", "responses")
    assert is_summary(Path("out/summary.csv"))
    assert run("export out/pier.json --to csv,uff,shapes-csv").status == 0
    assert run("report out --no-signals").status == 0
    save("small/deck.npz")
    save("small/pier.npz", 1)
    ran = run(f"identify small --out out {QUICK}")
    assert ran.status == 0 and str(Path("shapes/deck.csv")) in ran.err  # these records have no geometry
    assert sorted(path.name for path in Path("out").glob("*.[cj]s*")) == ["deck.json", "pier.json", "summary.csv"]
    assert_agree("out")


def test_a_new_version_redoes_a_result(run, monkeypatch):
    save("deck.npz")
    assert ["unchanged" in run(f"identify deck.npz --out out {QUICK}").out for _ in range(2)] == [False, True]
    monkeypatch.setattr("modalfw.pipeline.engine._versions", lambda: {"modalfw": "99"})
    assert "unchanged" not in run(f"identify deck.npz --out out {QUICK}").out
    assert json.loads(Path("out/deck.json").read_text())["produced_by"]["versions"] == {"modalfw": "99"}
