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


def test_its_gates_judge_as_they_did_whatever_the_evidence_on_the_load():
    network = Engine(model=MODEL).stages["decomposer"].network
    features, related = torch.arange(3 * 52.0).sin().view(1, 3, 52), torch.arange(54.0).cos().view(1, 3, 3, 6)
    logits = network(features, related, torch.ones(1, 3, dtype=torch.bool))[0].tolist()
    assert logits == pytest.approx([-5.8781, -5.88, -2.5118], abs=1e-3)  # as that release gave on the first 34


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
