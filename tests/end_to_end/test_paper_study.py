"""The study's command at a trial size, and its score."""

from importlib import import_module

import numpy as np
import pytest

from helpers.places import ROOT
from modalfw import Mode

BRIDGE = ROOT.parent / "shared" / "data" / "lab_bridge"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "paper")
    return import_module


def test_the_study_resumes_and_reports(module, monkeypatch, tmp_path, capsys):
    def run(*arguments):
        trial = ["--work", tmp_path, "--trusses", 5, "--samples", 256, "--variant-epochs", 1]
        monkeypatch.setattr("sys.argv", ["study.py", *map(str, [*trial, *arguments])])
        module("study").study(module("study").arguments())
        return capsys.readouterr().out

    assert run("--epochs", 1, "--no-report", "--only", "variants").count("1 epochs") == 10
    assert run("--epochs", 1, "--no-report").split(",")[0] == "published: 1 epochs"
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- table ablations -->\nstale\n<!-- end -->\nafter\n")
    printed = run("--epochs", 2, "--page", page)
    assert printed.count("CPU minutes") == 1 and printed.startswith("published: 2 epochs")
    assert all(f"| {method} |" in printed for method in ("EFDD", "SSI", "modalfw's default", "Published | 2"))
    text = page.read_text()
    assert text.startswith("before") and text.endswith("after\n") and "stale" not in text
    assert "| Published | 1 |" in text and "| Set2Set | 1 |" in text
    assert len(list(tmp_path.glob("report/*.png"))) == 6


def test_the_score_matches_each_mode_once_within_15_percent(module):
    shapes = np.eye(4)
    case = module("cases").Case(None, np.array([2.0, 5.0, 5.5, 10.0]), np.full(4, 0.01), shapes)

    class Finder:
        modes = tuple(
            Mode(frequency, damping, np.ones(1), shape=np.outer(shape, [0, 0, -2]))
            for frequency, damping, shape in [
                (2.2, 0.02, [1, 1, 0, 0]),
                (5.225, 0.01, shapes[2]),
                (11.6, 0.01, shapes[3]),
            ]
        )

        def identify(self, record):
            return self

    scores = module("scoring").score(Finder(), [case])
    np.testing.assert_allclose(scores.errors[0], [[0.5, 10, 100], [np.nan] * 3, [1, 5, 0], [np.nan] * 3])
    np.testing.assert_allclose(scores.means, [50, 0.75, 7.5, 50])


@pytest.mark.skipif(not BRIDGE.is_dir(), reason="the laboratory bridge's records are not here")
def test_the_bridge_has_eight_tests_to_train_on_and_two_to_validate(module):
    split = module("cases").bridge(BRIDGE)
    assert (len(split.training), len(split.validation)) == (8, 2)
    assert split.training[0].shapes.shape == (3, 29)
