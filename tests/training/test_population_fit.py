"""What `fit` trains, what it writes, and what it refuses."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.places import ROOT
from helpers.populations import glimpse
from modalfw import Engine, InputError, Membership, ModelError, PluginError, Result, testing, training
from modalfw.registry import Registry
from modalfw.simulation import Truth, score
from modalfw.training import fitting
from modalfw.training.plan import planned
from modalfw.weights import load_arrays

NETWORKS = ["decomposer", "shape-encoder"]


def records(count=6):
    return [glimpse(index)[0] for index in range(count)]


def test_the_walk_through(run):
    page = (ROOT / "docs" / "populations.md").read_text("utf-8")
    steps = [run(line.removeprefix("modalfw")) for line in re.search(r"```sh\n(.*?)\n```", page, re.S)[1].splitlines()]
    assert [step.status for step in steps] == [0] * 4
    assert sorted(re.findall(r"bridge-0000-00(\d\d)\.npz, most likely at", steps[2].out)) == ["09", "19", "29", "39"]
    truths = {path.stem: Truth.load(path) for path in Path("fleet/truth").iterdir()}
    alone, together = (
        score((truth, Result.load(f"{folder}/{name}.json").modes) for name, truth in truths.items()).shape_error
        for folder in ("alone", "together")
    )
    assert together < alone / 10
    summary = pd.read_csv("together/summary.csv")
    assert summary[summary.population_mode == 1].unusual.tolist() == [index % 10 == 9 for index in range(40)]


@pytest.mark.parametrize(
    ("given", "stages"),
    [
        ({"seed": 1}, ["population"]),
        ({"loss_weights": {"resonance": 0, "population:reconstruction": 2}}, ["population"]),
        ({"loss_weights": {"reconstruction": 2}}, [*NETWORKS, "population"]),
        ({"epochs": 3}, [*NETWORKS, "population"]),
    ],
)
def test_the_shipped_networks_are_fine_tuned_only_when_asked(given, stages):
    assert list(planned(Engine(population="shared-modes"), None, given)) == stages


def test_records_with_nothing_in_common_give_a_model_that_changes_nothing(run):
    for record in records(2):
        record.save(f"few/{record.name}.npz")
    done = run("fit few --out model")
    assert (done.status, "nothing in common" in done.err) == (0, True)
    with_model, without = (one.identify(records()[3]).to_dict() for one in (Engine(model="model"), Engine()))
    assert with_model | {"produced_by": None} == without | {"produced_by": None}


def test_a_model_is_kept_unless_it_is_to_be_replaced_whole(tmp_path):
    training.fit(records(3), tmp_path, epochs=1, stages=["decomposer"])
    with pytest.raises(InputError, match="--overwrite"):
        training.fit(records(), tmp_path)
    training.fit(records(), tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.rglob("*.safetensors")] == ["shared-modes.safetensors"]
    with pytest.raises(InputError, match="--overwrite"):
        training.fit(records(), tmp_path)
    (tmp_path / "population.html").write_text("Mine.")
    with pytest.raises(InputError, match="not written by modalfw"):
        training.fit(records(), tmp_path, overwrite=True)


def test_a_damaged_model_is_named(tmp_path):
    training.fit(records(), tmp_path)
    path = tmp_path / "shared-modes.safetensors"
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ModelError, match=r"shared-modes\.safetensors"):
        Engine(model=tmp_path)


def test_a_decomposer_that_finds_less_after_training_is_withdrawn(tmp_path, monkeypatch):
    train = fitting.train

    def closing_the_gates(engine, *arguments, **settings):
        history = train(engine, *arguments, **settings)
        history.run["keep"] = "last"
        network = engine.stages["decomposer"].network
        monkeypatch.setattr(network, "beliefs", lambda *given, own=network.beliefs: 0 * own(*given))
        return history

    monkeypatch.setattr(fitting, "train", closing_the_gates)
    fitted = training.fit(records(4), tmp_path, epochs=1, stages=["decomposer"])
    assert "fewer clear modes" in fitted.untrained["decomposer"]
    stored, shipped = (one.stages["decomposer"].network.state_dict() for one in (Engine(model=tmp_path), Engine()))
    assert all(stored[name].equal(shipped[name]) for name in shipped)


class Counting:
    def __init__(self, setup):
        self.learnt = load_arrays(dict, setup)

    def learn(self, members, workshop):
        return {"samples": np.array([len(member.signals.values) for member in members])}

    def revise(self, member):
        return member.found, self.learnt and Membership(False, float(self.learnt["samples"].sum()))


def test_an_outside_plugin_learns_from_a_population(tmp_path):
    registry = Registry()
    registry.add("population", "counting", Counting)
    named = [record.replace(name="<b>&") for record in records(3)]
    training.fit(iter(named), tmp_path, population="counting", registry=registry)
    engine = Engine(model=tmp_path, registry=registry)
    assert engine.identify(named[0]).population.score == 3 * len(named[0].acceleration)
    assert "&lt;b&gt;&amp;" in (tmp_path / "population.html").read_text("utf-8")
    engine.stages["population"].learnt["samples"] = np.array([np.nan])
    with pytest.raises(PluginError, match="population 'counting' failed"):
        engine.identify(named[0])
    with pytest.raises(AssertionError, match="knows_a_newcomer"):
        testing.check_population(Counting)


@pytest.mark.skipif(not find_spec("distributed"), reason="needs the cluster extra")
def test_workers_give_the_same_model_and_a_bad_record_is_reported(run):
    for record in records():
        record.save(f"mast/{record.name}.npz")
    np.savez("mast/short.npz", acceleration=np.random.default_rng(0).normal(size=(70, 4)), fs=50)
    outcomes = run("fit mast --out here"), run("fit mast --out there --workers 1")
    assert [(one.status, "short.npz" in one.err) for one in outcomes] == [(1, True)] * 2
    assert len({Path(folder, "shared-modes.safetensors").read_bytes() for folder in ("here", "there")}) == 1
    assert json.loads(Path("there/model.json").read_text())["plugins"]["population"] == "shared-modes"
