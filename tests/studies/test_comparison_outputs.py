"""`modalfw compare`: what it prints, writes and keeps."""

import json
from pathlib import Path

from helpers import chain
from helpers.commands import QUICK
from helpers.mode_files import HERTZ, result_of, write_beam
from modalfw import Record


def test_a_result_against_a_model(run):
    result_of().save("test.json")
    write_beam(Path("model.unv"), [*(1.1 * HERTZ), 40])
    ran = run("compare test.json model.unv --out out")
    stored = json.loads(Path("out/comparison.json").read_text())
    assert (ran.status, ran.err, stored["unpaired_first"], stored["unpaired_second"]) == (0, "", [], [3])
    assert [
        (pair["first"], pair["second"], round(pair["frequency_change_percent"], 3)) for pair in stored["pairs"]
    ] == [(n, n, 10) for n in range(3)]
    assert "+10.00*" in ran.out and "only in model: 40 Hz" in ran.out
    assert run("compare test.json model.unv --out out").status == 0


def test_records_are_identified(run):
    Record(chain.ambient(200), chain.FS).save("before.npz")
    Record(chain.ambient(200), 0.97 * chain.FS).save("after.npz")
    assert run(f"compare before.npz after.npz --out out {QUICK}").status == 0
    pairs = json.loads(Path("out/comparison.json").read_text())["pairs"]
    assert [round(pair["frequency_change_percent"]) for pair in pairs] == [-3] * 5


def test_other_work_is_not_replaced(run):
    for name in "abc":
        result_of().save(f"{name}.json")
    run("compare a.json b.json --out out")
    before = Path("out/comparison.json").read_text()
    ran = run("compare a.json c.json --out out")
    assert (ran.status, Path("out/comparison.json").read_text()) == (2, before) and "--overwrite" in ran.err
    assert run("compare a.json c.json --out out --overwrite").status == 0
    Path("out/comparison.html").write_text("mine")
    assert "not written by modalfw" in run("compare a.json c.json --out out --overwrite").err
    result_of().save("comparison.json")
    assert "is an input" in run("compare a.json comparison.json --out . --overwrite").err
