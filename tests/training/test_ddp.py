"""`modalfw fit` on several processes."""

import json
import os
import time

import pytest
import torch
from safetensors.torch import load_file

from helpers.processes import PATIENCE_S, listening_hosts, started
from modalfw import InputError, read
from modalfw.simulation import simulate
from modalfw.training import fit

FIT = "fit in --out two --epochs 2 --batch-size 3 --from-scratch"
# With a file to meet at, torchrun opens no port of its own.
TORCHRUN = (
    "--nproc-per-node 2 --local-addr 127.0.0.1 --rdzv-backend c10d --rdzv-conf store_type=file --rdzv-endpoint meet"
)


@pytest.mark.parametrize(
    ("module", "launch"),
    [("modalfw", f"{FIT} --processes 2"), ("torch.distributed.run", f"{TORCHRUN} -m modalfw {FIT}")],
    ids=["processes", "torchrun"],
)
def test_two_processes_take_the_steps_of_one_and_listen_on_loopback(tmp_path, module, launch):
    for seed in range(5):
        record, _ = simulate(seed, structure="beam", load="white", sensors=6, fs=50, duration_s=80)
        record.save(tmp_path / "in" / f"{seed}.npz")
    (tmp_path / "in" / "2-damaged.npz").write_text("?")
    env = os.environ | ({} if module == "modalfw" else {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"})
    with started(module, launch, cwd=tmp_path, env=env) as process:
        hosts, deadline = set(), time.monotonic() + PATIENCE_S
        while process.poll() is None and time.monotonic() < deadline:
            hosts |= listening_hosts(process)
            time.sleep(0.3)
        out, err = process.communicate(timeout=1)
    assert "find_unused_parameters" not in err
    assert hosts == {"127.0.0.1"}
    assert (process.returncode, out.count("Wrote the model"), err.count("Error: in/2-damaged.npz")) == (1, 1, 1), err

    records = [read(tmp_path / "in" / f"{seed}.npz") for seed in range(5)]
    alone = fit(records, tmp_path / "one", epochs=2, batch_size=3, from_scratch=True)
    assert len(alone.histories) == 2
    for name in ("set-transformer", "graphsage"):
        one, two = (json.loads((tmp_path / run / f"{name}.history.json").read_text()) for run in ("one", "two"))
        for ours, theirs in zip(one["epochs"], two["epochs"], strict=True):
            assert theirs["training"] == pytest.approx(ours["training"], rel=1e-2, abs=1e-5)
            assert theirs["validation"] == pytest.approx(ours["validation"], rel=1e-2, abs=1e-5)
        one, two = (load_file(tmp_path / run / f"{name}.safetensors") for run in ("one", "two"))
        # Adam turns rounding noise in a zero gradient into whole steps, so a few weights may differ.
        assert torch.cat([(one[key] - two[key]).abs().flatten() for key in one]).median() < 1e-5


def test_a_mistake_of_several_processes_is_told_once(run):
    simulate(0, structure="beam", sensors=6, fs=50, duration_s=80).record.save("in/0.npz")
    ran = run("fit in --out model --processes 2 --decomposer sii")
    assert (ran.status, len(ran.err.splitlines()), "the choices are" in ran.err) == (2, 1, True)


def test_distributed_training_needs_a_process_group(tmp_path):
    with pytest.raises(InputError, match="init_process_group"):
        fit([], tmp_path, distributed=True)
