"""The benchmark's records, scores and command. No other test may use them."""

import json
import re
import subprocess
import sys
import tomllib
import zlib
from fnmatch import fnmatch
from functools import cache
from importlib import import_module

import numpy as np
import pytest

from helpers.places import ROOT

sys.path.append(str(ROOT))  # the benchmarks are not installed

from benchmarks.yardstick import families, halves, scoring, signing, targets, verdicts
from benchmarks.yardstick.workspace import Workspace

ORIGINALS = ROOT.parent / "shared" / "yardstick"
SEED, INDEX = 3, 9  # in a population, this member is damaged
# That record's root mean square. It is drawn last, so it changes with any draw before it.
SIZES = {
    "paper": 0.0150026,
    "traffic": 0.0431287,
    "ambient": 0.0239033,
    "tower": 0.127247,
    "silence": 0.000100075,
    "footbridge": 0.0102617,
    "turbine": 0.0728124,
    "quake": 0.00139761,
    "wireless": 0.00375071,
    "mixed": 0.0217832,
    "longspan": 0.166944,
    "drifting": 0.00320024,
    "short": 0.00172778,
    "minute": 0.00313354,
    "crowded": 0.0209469,
    "hour": 0.00203542,
    "oversampled": 0.666714,
    "array": 0.0229443,
    "siblings": 0.0228346,
    "glimpses": 0.00434314,
    "damper": 0.0500004,
    "stays": 0.0500882,
    "chimney": 0.0500035,
    "rattle": 0.0178443,
    "forced": 223.616,
    "medley": 0.0561099,
    "crowd": 0.0500002,
    "dwell": 0.874648,
    "strangers": 0.0287307,
    "heavy": 0.338925,
}
OUR_OWN = ("short", "minute", "crowded", "hour", "oversampled", "array", "crowd", "dwell", "heavy", "strangers")

needs_originals = pytest.mark.skipif(not ORIGINALS.is_dir(), reason="../shared/yardstick is not here")


@cache
def case(family):
    return families.draw(family, SEED, INDEX)


@pytest.fixture
def original(monkeypatch):
    monkeypatch.syspath_prepend(ORIGINALS)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    return import_module


def true_mode(truth, index, **changes):
    mode = {
        "frequency_hz": truth["frequency_hz"][index],
        "damping_ratio": truth["damping_ratio"][index],
        "sensor_shape": truth["sensor_shapes"][:, index].tolist(),
        "shape": truth["shapes"][..., index].tolist(),
    }
    return mode | changes


@pytest.mark.parametrize("family", families.FAMILIES)
def test_the_records_stay_as_published(family):
    assert case(family)[0]["acceleration"].std(dtype=float) == pytest.approx(SIZES[family], rel=1e-4)


@needs_originals
@pytest.mark.parametrize("family", [family for family in families.FAMILIES if family not in OUR_OWN])
def test_the_records_are_the_originals_bit_for_bit(family, original):
    theirs = original("make").FAMILIES | original("field").FAMILIES | original("population").FAMILIES
    theirs |= original("hard").FAMILIES
    rng = np.random.default_rng([SEED, zlib.crc32(family.encode()), INDEX])
    for own, other in zip(case(family), theirs[family](rng), strict=True):
        assert own.keys() == other.keys()
        for key in own:
            np.testing.assert_array_equal(own[key], other[key], strict=True)


@needs_originals
def test_the_scores_are_the_originals(original, tmp_path):
    workspace, rng = Workspace(tmp_path), np.random.default_rng(0)
    workspace.write_records("glimpses", SEED, 10)

    def guess(record, result):
        truth = np.load(tmp_path / "glimpses.truth" / record.name)
        modes = [
            true_mode(truth, index, frequency_hz=hz * rng.normal(1, 0.03), damping_ratio=0.01, frequency_std_hz=0.05)
            for index, hz in enumerate(truth["frequency_hz"][:6])
        ]
        if not record.stem.endswith("3"):
            result.write_text(json.dumps({"modes": modes, "population": {"unusual": rng.random() < 0.5}}))

    workspace.run("guess", "glimpses", guess)
    figures = scoring.score(workspace.outcomes("guess", "glimpses"))
    folders = tmp_path / "glimpses.truth", tmp_path / "guess" / "glimpses"
    assert figures.items() <= original("score").score(*folders).items()
    ours, theirs = signing.score(workspace.outcomes("guess", "glimpses")), original("signed").score(*folders)
    assert ours["right_pct"] == theirs["found_pct"] > 0
    assert ours["wrong_signed_per_record"] == theirs["wrong_signed_per_record"] > 0
    assert figures["no_result"] == 1 and 50 < figures["found_pct"] < 90


def test_a_wrong_shape_is_both_missed_and_spurious():
    truth = case("tower")[1]
    hz, damping = truth["frequency_hz"], truth["damping_ratio"]
    modes = [
        true_mode(truth, 0, frequency_hz=1.001 * hz[0], frequency_std_hz=0.001 * hz[0], confidence=1.0),
        true_mode(truth, 1, frequency_hz=1.003 * hz[1], frequency_std_hz=0.001 * hz[1], confidence=0.95),
        true_mode(truth, 2, damping_ratio=1.1 * damping[2], doubts=["faint"], confidence=0.6),
        true_mode(truth, 0, frequency_hz=hz[3], confidence=0.93),
    ]
    outcomes = [(truth, {"modes": modes})]
    figures = scoring.score(outcomes)
    assert (figures["found_pct"], figures["spurious_per_record"], figures["frequency_coverage_pct"]) == (75, 1, 50)
    assert (figures["frequency_error_pct"], figures["damping_error_pct"]) == pytest.approx((0.2, 5))

    judged = verdicts.verdicts(outcomes)
    assert list(verdicts.doubt_figures(judged).values()) == pytest.approx([200 / 3, 200 / 3])
    bands = [(0.5, 0.7, 1, 60, 100), (0.9, 0.99, 2, 94, 50), (0.99, 1, 1, 100, 100)]
    np.testing.assert_allclose(verdicts.calibration(judged), bands)


def test_a_wrong_damping_counts_against_a_tool_unless_it_is_doubted():
    truth = case("ambient")[1]
    wrong = [true_mode(truth, index, damping_ratio=3 * truth["damping_ratio"][index]) for index in (1, 2, 3)]
    wrong[0]["doubts"], wrong[1]["damping_std"] = ["vague"], truth["damping_ratio"][2]
    figures = signing.score([(truth, {"modes": [true_mode(truth, 0, doubts=["faint"]), *wrong]})])
    assert (figures["right_pct"], figures["right_signed_pct"]) == (50, 50)
    assert figures["wrong_signed_per_record"] == figures["wrong_doubted_per_record"] == 1


def test_halves_count_the_modes_without_doubts():
    def mode(hz, shape=(1, 1), doubts=()):
        values = {"frequency_hz": hz, "frequency_std_hz": 0.01, "damping_ratio": 0.01, "damping_std": 0.001}
        return values | {"sensor_shape": shape, "doubts": doubts}

    first, second = [mode(1), mode(2), mode(3)], [mode(1.01), mode(2.05, doubts=["faint"]), mode(3, (1, -1))]
    assert list(halves.score([(first, second)]).values()) == pytest.approx([3, 60, 200 / 3, 100])


def test_targets_are_missed_against_the_better_peer_or_for_want_of_a_figure():
    ours = dict.fromkeys(["no_result", "spurious_per_record", "shape_error", "damping_error_pct"], 0)
    ours |= {"found_pct": 100, "frequency_error_pct": 0.1, "frequency_coverage_pct": 95, "cpu_ms": 10}
    peers = {"koma": ours | {"frequency_error_pct": 1, "cpu_ms": 30}, "pyoma2": ours | {"frequency_error_pct": 0.4}}

    def missed(family, peers):
        return [target.figure for target in targets.missed(targets.family_targets(family, peers), ours)]

    assert missed("traffic", {}) == ["damping_coverage_pct"]
    assert missed("traffic", peers) == ["damping_coverage_pct", "frequency_error_pct"]
    assert missed("short", peers) == ["found_pct"]


def test_the_command_reuses_a_peers_results(tmp_path):
    workspace = Workspace(tmp_path / f"seed-{SEED}-count-2")
    workspace.write_records("paper", SEED, 2)
    workspace.run("koma", "paper", lambda record, result: result.write_text('{"modes": []}'))
    options = f"--seed {SEED} --count 2 --families paper --tools modalfw koma --peers-python absent".split()
    command = [sys.executable, "-m", "benchmarks.yardstick", "--work", tmp_path, *options]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "| paper | **modalfw** | 100.0 | 0.00 |" in ran.stdout and "| paper | KOMA | 0.0 | 0.00 | - |" in ran.stdout
    assert ran.returncode == 1 and "| paper | CPU ms a record |" in ran.stdout  # nothing beats doing nothing


def test_the_yardstick_and_the_product_stay_apart():
    def naming(pattern, *folders):
        files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
        return [path.name for path in files if re.search(pattern, path.read_text("utf-8"), re.MULTILINE)]

    imports_it = r"^\s*(from|import) .*\b(benchmarks|yardstick)\b"
    assert not naming(imports_it, "modalfw", "plugins")
    assert naming(imports_it, "tests") == ["test_yardstick.py"]
    assert naming(r"^\s*(from|import) modalfw", "benchmarks/yardstick") == ["__main__.py"]
    assert not naming(r"\bmodalfw\.simulation|from modalfw\b", "benchmarks/yardstick")

    find = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]["find"]
    assert not any(fnmatch("benchmarks.yardstick", pattern) for pattern in find["include"])
