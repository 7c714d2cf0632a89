"""The overview of several records, and what the terminal and the tables say of a population."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

from helpers import chain
from helpers.commands import QUICK
from modalfw import InputError, Membership, Record, Result, Unseen
from modalfw.cli.briefs import mode_lines
from modalfw.fleet.attention import Entry
from modalfw.fleet.brief import Brief
from modalfw.fleet.index import save_index, write_index

LINE = f"identify in --out out {QUICK}"
STANDING = Membership(True, 6.04, (12.504, -0.001, 3.0), 1, (Unseen(6, 10.5),))


@pytest.fixture
def fleet(run):
    for seed, name in enumerate(("a", "b&c")):
        Record(chain.ambient(40, seed), chain.FS).save(f"in/{name}.npz")
    Record(np.random.default_rng(0).standard_normal((2000, 3)), 50).save("in/still.npz")
    Path("in/torn.npz").write_text("?")
    return run(LINE)


def listed(index="out/index.html"):
    """Each row's name, and the file that it links to."""
    rows = re.findall(r'<tr><td>(?:<a href="([^"]*)">)?([^<\n]*)', Path(index).read_text("utf-8"))
    assert all((Path(index).parent / unquote(href)).exists() for href, _ in rows)
    return [(name, unquote(href)) for href, name in rows]


def test_the_overview_follows_the_reports_and_keeps_failures(run, fleet):
    assert "out/index.html: 2 records need attention" in fleet.out
    assert listed() == [("torn.npz", ""), ("still", "still.json"), ("a", "a.json"), ("b&amp;c", "b&c.json")]
    assert run("report out/a.json out/still.json --no-signals").status == 0
    assert [href for _, href in listed()] == ["", "still.html", "a.html", "b&c.json"]
    written = Path("out/index.html").read_bytes()
    assert write_index("out").read_bytes() == written
    assert run("report out --no-signals --out pages").status == 0
    assert [href for _, href in listed("pages/index.html")] == ["still.html", "a.html", "b&c.html"]
    assert listed(write_index(["out/a.json", "out/gone.json"], "elsewhere")) == [
        ("gone.json", ""),
        ("a", "../out/a.html"),
    ]
    run("report out/a.json")
    write_index([Result.load("out/a.json")], "out")
    assert listed() == [("a", "a.html")] and 'id="signals"' in Path("out/a.html").read_text("utf-8")
    with pytest.raises(InputError, match="a folder for the page"):
        write_index(["out/a.json"])


def test_the_overview_goes_when_one_of_its_results_changes(run, fleet):
    assert "index.html" not in run(f"identify in/a.npz --out out {QUICK}").err
    run("report out --no-signals --out pages")
    assert "index.html" in run(f"identify in/b&c.npz --out out --band 3 9 {QUICK}").err
    assert "index.html" in run("export out/b&c.json --to csv --out pages").err
    assert not list(Path().glob("*/index.html"))


def test_the_overview_replaces_no_file_and_gives_way_to_a_report(run, fleet):
    Path("in/a.npz").rename("in/index.npz")
    run(LINE)
    assert run("report out/index.json --no-signals").status == 0
    run(LINE)
    assert ("index", "index.html") in listed("out/index-1.html")
    Path("out/index-1.html").write_text("mine")
    assert "index-2.html" in run(LINE).out and Path("out/index-1.html").read_text() == "mine"


def test_a_population_in_the_terminal_and_the_tables(run, fleet):
    result = Result.load("out/a.json")
    modes = (replace(result.modes[0], population_mode=2, least_mac=0.976), result.modes[1])
    member = replace(result, modes=modes, population=STANDING)
    member.save("out/a.json")
    first, headings, numbered, _, last = mode_lines(Brief.of(member.to_dict()))
    assert first.endswith("(score 6.0); it most likely differs near x = 12.5, y = 0, z = 3 m")
    assert headings.endswith("least MAC  population mode") and numbered.split()[-2:] == ["0.97", "2"]
    assert last == "  not seen: population mode 6 (expected near 10.5 Hz)"
    assert "! a: Unusual" in run(f"{LINE} --export csv").out and listed()[0] == ("a", "a.json")
    for table in (pd.read_csv("out/summary.csv")[:2], pd.read_csv("out/exports/a.csv"), member.to_dataframe()):
        values = table[["population_mode", "least_mac"]].to_numpy(float, na_value=np.nan)
        np.testing.assert_array_equal(values, [[2, 0.976], [np.nan] * 2])


def test_ten_thousand_records_make_a_small_page(run, fleet):
    entry = Entry.of("a", "a.json", Brief.of(Result.load("out/a.json").to_dict()))
    index = save_index([entry._replace(name=f"bridge-{number}") for number in range(10_000)], Path("out"))
    assert index.stat().st_size < 1_500_000 and index.read_text("utf-8").count("<tr><td>") == 10_000


def test_a_result_names_how_its_record_was_read(run):
    rows = (
        f"01/02/2024 00:00:{sample / chain.FS:05.2f},{values[0]}" for sample, values in enumerate(chain.ambient(40))
    )
    Path("deck.csv").write_text("\n".join(["time,deck", *rows]))
    assert run(f"identify deck.csv --out out --option .csv.day_first=true {QUICK}").status == 0
    assert Result.load("out/deck.json").source["reader_options"] == {".csv": {"day_first": True}}
    assert run("report out").status == 0
