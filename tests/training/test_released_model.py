"""A model folder of the first release opens whole."""

import json

import pytest
import torch
from safetensors.torch import load_file

from helpers.places import RELEASED
from modalfw import Engine
from modalfw.testing.samples import FREQUENCIES, beam_record
from modalfw.training.checkpoint import StageFiles

MODEL = RELEASED / "model-format-1"


def test_it_identifies():
    modes = Engine(model=MODEL).identify(beam_record()).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(FREQUENCIES, rel=0.01)
    assert [mode.confidence for mode in modes] == pytest.approx([0.699, 0.998, 0.998], abs=0.02)  # as that release gave


@pytest.mark.parametrize(("stage", "name"), [("decomposer", "set-transformer"), ("shape-encoder", "graphsage")])
def test_its_weights_load_and_its_run_goes_on(stage, name):
    network = Engine(model=MODEL).stages[stage].network
    for key, stored in load_file(MODEL / f"{name}.safetensors").items():
        assert network.state_dict()[key].equal(stored)
    optimizer = torch.optim.AdamW(network.parameters())
    run = json.loads((MODEL / f"{name}.history.json").read_text())["run"]
    history, best = StageFiles(MODEL, name).restore(run, network, optimizer)
    assert len(history.epochs) == 3
    sum(weight.sum() for weight in network.parameters()).backward()
    optimizer.step()
    network.load_state_dict(best)
