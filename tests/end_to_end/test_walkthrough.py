"""Runs docs/walkthrough.md as it is written, and the command line's handling of inputs."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import chain
from helpers.places import ROOT

PAGE = (ROOT / "docs" / "walkthrough.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_from_a_loggers_csv_to_a_report(run):
    exec(*blocks("python"), {})
    Path("bridge.toml").write_text(*blocks("toml"))
    whole, picked = (run(line.removeprefix("modalfw")) for line in blocks("sh"))
    assert (whole.status, picked.status) == (0, 0)
    assert re.search("Not taken for vibration: 'Air' .* 'Sample'", whole.err)

    for folder, channels in (("results", 4), ("without-4", 3)):
        result = json.loads(Path(folder, "logger.json").read_text())
        assert [mode["frequency_hz"] for mode in result["modes"]] == pytest.approx([2.1, 8.4, 18.9], rel=0.005)
        assert result["source"]["channel_names"] == [f"deck {number + 1}" for number in range(channels)]
        assert result["source"]["temperature"] == pytest.approx(12, abs=0.01)
        for order, mode in enumerate(result["modes"], 1):
            shape = np.array(mode["shape"])[:, 2]
            truth = np.sin(np.pi * order * np.array(result["geometry"]["nodes"])[:, 0] / 30)
            assert (shape @ truth) ** 2 / (shape @ shape) / (truth @ truth) > 0.98
        assert "deck 3" in Path(folder, "logger.html").read_text("utf-8")


def test_a_later_report_reads_the_channels_that_were_picked(run):
    Path("survey").mkdir()
    pd.DataFrame(chain.ambient(60), columns=["strain1", "a", "strain2", "b", "c"]).to_csv(
        "survey/deck.txt", index=False
    )
    Path("survey/notes.txt").write_text("Measured on 8 April 2025, in light wind.\n")
    first = run("identify survey --fs 50 --channels strain2,a --channels c --out out --decomposer ssi --estimator none")
    assert (first.status, "notes.txt" in first.err) == (0, True)
    assert json.loads(Path("out/deck.json").read_text())["source"]["channel_names"] == ["strain2", "a", "c"]
    assert run("report out/deck.json").status == 0

    wrong = run("identify survey --fs 50 --channels d --out out")
    assert wrong.status == 2
    assert "no channel 'd'" in wrong.err
