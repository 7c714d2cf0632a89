"""`modalfw profile` and what it is made of. Nothing here depends on how long anything takes."""

import json
import subprocess
import sys

import pytest
import torch

from modalfw.cli import main
from modalfw.profiling import Machine, Size, compare_losses
from modalfw.profiling.trace import peak_bytes
from modalfw.simulation import simulate

QUICK = ["--size", "2,5,3,300", "--seconds", "0", "--no-compile", "--threads", "1"]


@pytest.fixture
def profile(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["profile", *map(str, arguments)])
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def record_file(tmp_path):
    simulate(0, structure="beam", load="white", sensors=4, faults=False).record.save(tmp_path / "beam.npz")
    return tmp_path / "beam.npz"


def test_peak_bytes_counts_what_is_held_at_once():
    def step():
        for _ in range(3):
            torch.cat([torch.empty(1000), torch.empty(1000)])

    assert peak_bytes(step, torch.device("cpu")) == 16_000


def test_shares_follow_from_the_sizes_and_the_machine(fused_device):
    machine = Machine(fused_device, "", 1, "", "", bytes_per_second=1e9, flops_per_second=1e6)
    fused, batched, *_ = compare_losses(Size(2, 50, 3, 300), machine, seconds=0, compiled=False)
    assert (fused.loss, fused.method, batched.method) == ("reconstruction", "fused", "batched")
    assert batched.fused_speedup == pytest.approx(batched.seconds / fused.seconds)
    assert fused.bandwidth_share * fused.seconds == pytest.approx(4 * 2 * (50 * 300 + 2 * 50 * 3 + 2 * 3 * 300) / 1e9)
    assert fused.roofline_share * fused.seconds == pytest.approx(6 * 2 * 50 * 3 * 300 / 1e6)
    assert fused.peak_bytes < batched.peak_bytes


def test_json_and_trace(record_file, tmp_path):
    command = ["profile", record_file, *QUICK, "--json", "--trace", tmp_path / "trace.json"]
    done = subprocess.run(
        [sys.executable, "-c", "from modalfw.cli import main; main()", *command], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    report = json.loads(done.stdout)
    assert {(row["loss"], row["method"]) for row in report["losses"] if row["size"] == [2, 5, 3, 300]} == {
        (loss, method) for loss in ("reconstruction", "orthogonality") for method in ("fused", "batched")
    }
    stages = {row["stage"]: row for row in report["stages"]}
    assert list(stages) == ["read", "cleaner", "decomposer", "estimator", "imputer", "shape-encoder", "other"]
    assert stages["estimator"]["plugin"] == "likelihood"
    assert {row["calls"] for row in stages.values()} == {1}
    assert sum(row["share"] for row in stages.values()) == pytest.approx(1)
    events = {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert {"estimator likelihood", "reconstruction fused 2,5,3,300"} <= events


def test_a_bad_record_is_named_and_the_rest_are_timed(profile, record_file, tmp_path):
    (tmp_path / "bad.npz").write_text("not a record")
    status, out, err = profile(tmp_path, *QUICK)
    assert status == 1
    assert err.count("bad.npz") == 1
    assert "set-transformer" in out
    assert "orthogonality" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--size", "1,2,3"], "four positive integers"),
        (["--size", "1,2,0,4"], "four positive integers"),
        (["--size", "1000000,1000000,1000000,1000000"], "does not fit in the memory"),
        (["--dtype", "int8"], "The dtype must be one of"),
        (["--seconds", "nan"], "--seconds must be"),
        (["--device", "abacus"], "'abacus' cannot be used"),
        (["--trace", "."], "a folder or an input"),
        (["missing.npz"], "missing.npz"),
    ],
)
def test_a_bad_call_gets_one_line(profile, arguments, message):
    status, out, err = profile(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
