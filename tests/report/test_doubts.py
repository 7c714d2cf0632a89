"""Doubts and variations, wherever a result is shown."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import pyuff

from helpers import chain
from modalfw import InputError, Record, Result, Variation, identify, result_schema
from modalfw.cli.briefs import mode_lines
from modalfw.fleet.brief import Brief
from modalfw.fleet.summary import Summary, is_summary
from modalfw.report.outputs import is_own

DOUBTS = ("=<b>faint</b>", "vague")
CURVE = Variation("amplitude", np.array([0.1, 1, 10]), np.array([4.2, 4.18, 4.1]), np.array([0.011, 0.015, 0.013]))
RANGES = "with amplitude: 4.100 to 4.200 Hz, 1.10 to 1.50 % damping"


@pytest.fixture(scope="module")
def result():
    found = identify(Record(chain.ambient(200), chain.FS, units="m/s²"))
    first, second, third = (replace(mode, doubts=(), variation=None) for mode in found.modes[:3])
    return replace(found, modes=(replace(first, doubts=DOUBTS), replace(second, variation=CURVE), third))


def test_a_variation_is_stored_with_its_ranges(result):
    stored = result.to_dict()
    jsonschema.validate(stored, result_schema())
    assert stored["modes"][1]["variation"]["damping_range"] == [0.011, 0.015]
    assert Result.from_dict(stored).to_dict()["modes"][1]["variation"] == stored["modes"][1]["variation"]


def test_a_damaged_variation_is_refused(result, tmp_path):
    result.save(tmp_path / "a.json")
    (tmp_path / "a.json").write_text((tmp_path / "a.json").read_text().replace('"amplitude"', '"mood"'))
    with pytest.raises(InputError, match="no curve"):
        Result.load(tmp_path / "a.json")


def test_the_terminal_starts_with_doubts_and_ends_with_ranges(result):
    first, _, doubted, plain, _, last = mode_lines(Brief.of(result.to_dict()))
    assert first == "  ? mode 1: =<b>faint</b>; vague"
    assert (doubted.split()[:2], plain.split()[0]) == (["?", "1"], "2")
    assert last == f"  mode 2 varies {RANGES}"


def test_the_report_and_the_notebook(result, tmp_path):
    result.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    for text in (page, result._repr_html_()):
        assert text.index(">Doubts</th>") < text.index("Frequency (Hz)</th>")
        assert "=&lt;b&gt;faint&lt;/b&gt;; vague" in text
        assert RANGES in text
    assert page.count('aria-label="Damping against amplitude"') == 1
    assert "Amplitude at the loudest sensor (m/s²)" in page


def test_tables_and_uff(result, tmp_path):
    summary = Summary(io.BytesIO(), 1)
    summary.add(0, Path("a.csv"), "a.json", Brief.of(result.to_dict()), None)
    result.to_csv(tmp_path / "modes.csv")
    for path in (summary.save(tmp_path, ()), tmp_path / "modes.csv"):
        rows = list(csv.DictReader(path.read_text().splitlines()))
        assert [row["doubts"] for row in rows] == ["'=<b>faint</b>; vague", "", ""]
        assert [row["varies_with"] for row in rows] == ["", "amplitude", ""]
        assert [row["damping_high"] for row in rows] == ["", "0.015", ""]
    assert is_summary(tmp_path / "summary.csv")
    assert is_own(tmp_path / "modes.csv", "csv")
    result.to_uff(tmp_path / "modes.uff")
    _, first, second, _ = pyuff.UFF(str(tmp_path / "modes.uff")).read_sets()
    assert (first["id3"], second["id4"]) == ("Doubts: =<b>faint</b>; vague", f"Varies {RANGES}")


def test_a_released_summary_is_still_known(tmp_path):
    (tmp_path / "summary.csv").write_text(
        "record,result,status,start_time,temperature,modes,mode,frequency_hz,frequency_std_hz,damping_ratio,"
        "damping_std,signal_to_noise_db,phase_collinearity,message\n",
        newline="",
    )
    assert is_summary(tmp_path / "summary.csv")
