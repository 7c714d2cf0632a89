"""Which files are records, and joining several into one."""

import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

from helpers import chain
from helpers.commands import QUICK
from modalfw import Result, result_schema

TABLE = pd.DataFrame(chain.ambient(200), columns=list("abcde")).assign(time=np.arange(10000) / chain.FS)


def test_a_joined_record_resumes_reports_and_is_reviewed(run):
    Path("deck").mkdir()
    for name in "abcd":
        TABLE[["time", name]].to_csv(f"deck/{name}.csv", index=False)
    line = f"identify deck --join --out out {QUICK}"
    assert run(line).status == 0 and "unchanged" in run(line).out
    TABLE[["time", "e"]].to_csv("deck/e.csv.gz", index=False)
    assert run(line).status == 0 and [path.name for path in Path("out").iterdir()] == ["deck.json"]
    result = Result.load("out/deck.json")
    jsonschema.validate(result.to_dict(), result_schema())
    assert result.source["channel_names"] == list("abcde")
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx(chain.FREQUENCIES, rel=0.01)

    assert run(f"review out/deck.json --drop {result.modes[0].frequency_hz} --out far/signed").status == 0
    assert run("report far/signed").status == 0
    assert Path("far/signed/deck.html").read_text().count('class="signal"') == 5
    assert run(f"identify deck absent.csv --join --out none {QUICK}").status == 2 and not [*Path().glob("none/*")]
    shutil.move("deck", "moved")
    assert "--record" in run("report out").err and run("report out --record moved").status == 0


def test_compressed_text_is_a_record_and_the_geometry_workbook_is_none(run):
    Path("in").mkdir()
    TABLE.to_csv("in/deck.csv.gz", index=False)
    with pd.ExcelWriter("in/geometry.xlsx") as book:
        pd.DataFrame([list("abcde")], index=["setup"]).to_excel(book, sheet_name="sensors names")
        places = pd.DataFrame(np.outer(range(5), [1, 0, 0]), list("abcde"), list("xyz"))
        places.to_excel(book, sheet_name="sensors coordinates")
        (0 * places + [1, 0, 0]).to_excel(book, sheet_name="sensors directions")
    ran = run(f"identify in --geometry in/geometry.xlsx --out out {QUICK}")
    assert (ran.status, [path.name for path in Path("out").iterdir()]) == (0, ["deck.json"]), ran.err
    assert Result.load("out/deck.json").geometry and run("report out").status == 0
