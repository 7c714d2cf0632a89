"""Tables of frequencies, as other tools and people save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.series import series
from modalfw import InputError, Tracking


def history(count=40):
    hz = (chain.FREQUENCIES[:3] * (1 + 0.001 * np.random.default_rng(0).standard_normal((count, 3)))).round(4)
    hz[5, 1] = np.nan
    table = pd.DataFrame(hz, columns=[f"mode {mode} [Hz]" for mode in (1, 2, 3)])
    table.insert(0, "time", pd.date_range("2025-01-05", periods=count, freq="12h"))
    return table


def long_form(table):
    rows = table.melt("time", var_name="mode", value_name="frequency_hz").dropna()
    return rows.assign(mode=rows["mode"].str[5])


def shifted_left(table):
    table.iloc[5, 2:] = table.iloc[5, 3], np.nan
    return table


SAVED = {
    "plain": lambda table: table.to_csv(index=False).encode(),
    "european": lambda table: (
        "Brücke 7\n\n" + table.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    ).encode("cp1252"),
    "day first": lambda table: table.to_csv(index=False, sep="\t", date_format="%d/%m/%Y %H:%M", na_rep="-").encode(
        "utf-16"
    ),
    "short headings": lambda table: (
        table.set_axis(["Date", "F1", "F2", "F3"], axis=1).to_csv(index=False, na_rep="0").encode()
    ),
    "empty rows": lambda table: table.to_csv(index=False).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "units and a footer": lambda table: (
        table.to_csv(index=False).replace("\n", "\n,Hz,Hz,Hz\n", 1) + "Mean,1.4,4.2,6.6\n"
    ).encode(),
    "units in cells, and a remark": lambda table: (
        table.to_csv(index=False, float_format="%.4f Hz") + "End of export\n"
    ).encode(),
    "newest first": lambda table: table[::-1].to_csv(index=False).encode(),
    "long": lambda table: long_form(table).to_csv(index=False).encode(),
    "long, unnumbered": lambda table: long_form(table).drop(columns="mode").to_csv(index=False).encode(),
    "filled from the left": lambda table: shifted_left(table).to_csv(index=False).encode(),
}


@pytest.mark.parametrize("form", [*SAVED, "workbook", "frame"])
def test_every_form_gives_the_same_trends(tmp_path, form):
    table, source = history(), tmp_path / ("history.xlsx" if form == "workbook" else "history.csv")
    if form == "workbook":
        table.to_excel(source, index=False)
    elif form != "frame":
        source.write_bytes(SAVED[form](table.copy()))
    run = modalfw.track(table.set_index("time") if form == "frame" else source)
    np.testing.assert_array_equal([trend.frequency_hz for trend in run.trends], table.iloc[:, 1:].T)
    assert [pd.Timestamp(one.start_time) for one in run.observations] == table["time"].tolist() and not run.alerts


def test_damping_temperature_and_covariates_are_read():
    table = history().assign(**{"damping 2 [%]": 1.5, "Air temp [°F]": 50.0, "Wind speed (m/s)": np.arange(40.0)})
    run = modalfw.track(table, covariates=["wind speed (m/s)"])
    assert run.trends[1].damping_ratio[0] == 0.015 and run.to_dataframe()["temperature"].eq(10).all()
    assert "wind speed" in run.analysis.monitor.covariates.names[1]
    with pytest.raises(InputError, match="no column 'traffic'"):
        modalfw.track(table, covariates=["traffic"])
    with pytest.raises(InputError, match=r"Row 3 has '4\.1x' under 'mode 2"):
        modalfw.track(table.astype(object).replace(table.iloc[2, 2], "4.1x"))


@pytest.mark.parametrize(("decimal", "traffic"), [(".", "1,200.5"), (",", "1.200,5"), (",", "1 200,5")])
def test_a_covariates_thousands_may_be_grouped(tmp_path, decimal, traffic):
    history(6).assign(traffic=traffic).to_csv(tmp_path / "f.csv", index=False, sep=";", decimal=decimal)
    assert modalfw.track(tmp_path / "f.csv").observations[0].covariates == {"traffic": 1200.5}


@pytest.mark.parametrize("columns", [["f1", "f2"], ["deck", "grid frequency [Hz]"]])
def test_a_record_is_not_taken_for_a_table(tmp_path, columns):
    samples = pd.DataFrame(chain.ambient(60)[:, :2] + [0, 50], columns=columns)
    samples.assign(time=np.arange(len(samples)) / 50).to_csv(tmp_path / "deck.csv", index=False)
    assert modalfw.track([tmp_path / "deck.csv"], decomposer="ssi", estimator="none").records == ("deck",)


def test_the_command_follows_a_growing_table_and_goes_on_with_results(run):
    table = history().drop(columns="time").assign(wind=np.arange(40.0) % 7)
    table[:30].to_csv("history.csv", index=False)
    assert "wind taken out" in run("track history.csv --covariate wind --out run").out
    table.iloc[7, 0] = 1.43
    table.to_csv("history.csv", index=False)
    assert "40 records (11 new), with a baseline of 10 and wind" in run("track history.csv --out run").out
    assert len(Tracking.load("run").replaced) == 1
    next(series(1)).save("own.json")
    assert run("track history.csv own.json --out run").status == 0
    assert pd.read_csv("run/tracks.csv").query("record == 'r0'")["mode"].tolist() == [1, 2, 3]
    assert "history, row 40" in Path("run/tracks.html").read_text()


def test_a_first_record_of_its_own_leaves_a_table_settled(tmp_path):
    record = modalfw.Record(chain.ambient(60), chain.FS, start_time="2026-01-01")
    modalfw.track(history()).save(tmp_path)
    run = Tracking.load(tmp_path).add([record], decomposer="ssi", estimator="none")
    run.save(tmp_path)
    assert run.settled and Tracking.load(tmp_path).settings["decomposer"] == "ssi"


def test_the_command_takes_a_covariate_from_each_window(run):
    winds = np.array([3.0, 9, 5]).repeat(3000)
    pd.DataFrame(chain.ambient(180), columns=list("abcde")).assign(wind=winds).to_csv("log.csv", index=False)
    line = "track log.csv --fs 50 --window 60 --out run --decomposer ssi --no-report"
    assert (first := run(f"{line} --covariate wind")).status == 0 and "Not taken" not in first.err
    assert run(f"{line} --covariate wnid").status == 1
    assert "(0 new)" in (again := run(line)).out and "No alerts" in again.out
    found = Tracking.load("run").observations
    assert [one.covariates["wind"] for one in found] == [3, 9, 5] and found[0].sensors == tuple("abcde")
