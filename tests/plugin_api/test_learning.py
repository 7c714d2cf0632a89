"""Stored weights reach their network, and a loss gets what it needs."""

import json
from types import SimpleNamespace

import pytest
import torch

from helpers import toy_plugins
from modalfw import Engine, InputError, ModelError, PluginError, Setup, hookimpl
from modalfw.registry import Registry
from modalfw.testing.samples import FREQUENCIES, beam_record
from modalfw.training import fit
from modalfw.weights import load_network

RECORDS = [beam_record(4000), beam_record(5000)]


def test_weights_that_a_plugin_leaves_unused_are_refused(tmp_path):
    class Misnamed(toy_plugins.ToyDecomposer):
        def __init__(self, setup):
            self.network, self.loss_weights = load_network(toy_plugins.build, "other", setup), {"error": 1.0}

    settings = toy_plugins.settings() | {"decomposer": "mine"}
    settings["registry"].add("decomposer", "mine", Misnamed)
    fit(RECORDS, tmp_path, **settings, epochs=1)
    with pytest.raises(ModelError, match=r"mine.safetensors would go unused.*'other'.*setup.name"):
        Engine(**settings, model=tmp_path)


def test_a_model_that_no_stage_loads_is_refused(tmp_path):
    settings = toy_plugins.settings()
    fit(RECORDS, tmp_path, **settings, epochs=1, stages=["decomposer"])
    assert Engine(**settings | {"shape_encoder": "toy-encoder"}, model=tmp_path).produced_by["settings"]["model"]
    with pytest.raises(ModelError, match=r"would go unused: it holds toy.safetensors"):
        Engine(**settings | {"decomposer": "ssi"}, model=tmp_path)


def test_the_setup_holds_the_name_and_the_seed():
    seen = []
    registry = Registry()
    registry.add("decomposer", "mine", lambda setup: seen.append(setup) or toy_plugins.ToyDecomposer(setup))
    Engine(decomposer="mine", options={"mine": {"untrained_seed": 3}}, registry=registry, lazy=True)
    assert (seen[0].name, seen[0].untrained_seed, seen[0].options) == ("mine", 3, {})


def test_a_hook_may_return_a_class_that_takes_nothing():
    class Size:
        def __call__(self, prediction):
            return prediction.responses.square().mean()

    registry = Registry([SimpleNamespace(modalfw_losses=hookimpl(lambda: {"size": Size}))])
    assert isinstance(registry.create("loss", "size", Setup()), Size)


def spying(seen, needs=()):
    class Spy:
        def __init__(self, setup):
            self.gain = setup.options.get("gain", 1)

        def __call__(self, prediction):
            prediction.require(*needs)
            seen.append((self.gain, prediction))
            return self.gain * prediction.shapes.square().mean()

    registry = Registry()
    registry.add("loss", "spy", Spy)
    return {"registry": registry, "epochs": 1}


@pytest.mark.parametrize("stage", ["decomposer", "shape-encoder"])
def test_a_loss_of_one_stage_gets_its_options_and_the_physics(tmp_path, stage):
    seen = []
    fitted = fit(RECORDS, tmp_path, **spying(seen), loss_weights={f"{stage}:spy": 0.1}, options={"spy": {"gain": 2}})
    assert [name for name, history in fitted.histories.items() if "spy" in history.best.validation] == [stage]
    gain, prediction = seen[-1]
    assert gain == 2
    assert [len(geometry.nodes) for geometry in prediction.geometries] == [21] * len(prediction.shapes)
    nodes, modes = prediction.node_counts[0], prediction.mode_counts[0]
    assert set(prediction.positions[0, :nodes, 0].tolist()) <= {4.5, 12, 18, 25.5}
    assert prediction.directions[0, :nodes].equal(torch.eye(3)[2].expand(nodes, 3))
    strays = (prediction.frequencies_hz[0, :modes, None] / torch.tensor(FREQUENCIES) - 1).abs().amin(1)
    assert strays.min() < 0.02
    assert 0.005 < prediction.damping_ratios[0, strays.argmin()] < 0.06
    assert (prediction.fs is None) == (stage == "shape-encoder")
    name = Engine(lazy=True).names[stage]
    assert json.loads((tmp_path / f"{name}.history.json").read_text())["run"]["loss_options"] == {"spy": {"gain": 2}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss_weights": {"spy": 1}, "options": {"spy": {"gian": 2}}}, "no option 'gian'"),
        ({"options": {"spy": {"gain": 2}}}, "which no stage uses"),
        ({"loss_weights": {"estimator:spy": 1}}, "is for the estimator"),
    ],
)
def test_a_setting_of_a_loss_that_would_be_ignored_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        fit(RECORDS, tmp_path, **spying([]), **settings)


def test_a_loss_says_what_a_stage_lacks(tmp_path):
    with pytest.raises(PluginError, match=r"loss 'spy' failed.*needs fs"):
        fit(RECORDS, tmp_path, **spying([], ["fs"]), loss_weights={"spy": 1}, stages=["shape-encoder"])
