import json
import weakref

import numpy as np
import pytest
import torch

from helpers import chain, toy_plugins
from modalfw import Engine, InputError, ModelError, PluginError, Record
from modalfw.training import Settings, fit, prepare, train

DRAWING = {
    "nodes": [[x, 0, 0] for x in range(6)],
    "edges": [[x, x + 1] for x in range(5)],
    "sensor_nodes": [1, 2, 3, 4, 5],
    "sensor_directions": [[0, 0, 1]] * 5,
}
RECORDS = [Record(chain.ambient(60, seed), chain.FS, name=f"r{seed}", **DRAWING) for seed in range(5)]


def run(out, records=RECORDS, **settings):
    return fit(
        records, out, **toy_plugins.settings() | {"epochs": 4, "learning_rate": 0.02, "batch_size": 4} | settings
    )


def weights(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.safetensors")}


def test_training_lowers_the_loss_and_identify_uses_the_weights(tmp_path):
    fitted = run(tmp_path)
    assert list(fitted.histories) == ["decomposer", "shape-encoder"]
    for history in fitted.histories.values():
        assert history.best.validation_loss < 0.5 * history.epochs[0].validation_loss
    before, after = (Engine(**toy_plugins.settings(), model=m).identify(RECORDS[0]) for m in (None, tmp_path))
    assert before.modes[0].frequency_hz != after.modes[0].frequency_hz


def test_the_history_holds_each_term(tmp_path):
    run(tmp_path)
    epochs = json.loads((tmp_path / "toy.history.json").read_text())["epochs"]
    assert [epoch["number"] for epoch in epochs] == [0, 1, 2, 3, 4]
    for terms in (epochs[-1]["training"], epochs[-1]["validation"]):
        assert terms["total"] == pytest.approx(terms["error"] + 0.01 * terms["size"])
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".safetensors", ".html"}


def test_the_seed_alone_decides_the_weights(tmp_path):
    run(tmp_path / "a", from_scratch=True)
    torch.rand(3)
    state = torch.get_rng_state()
    run(tmp_path / "b", iter(RECORDS), from_scratch=True)
    assert torch.equal(state, torch.get_rng_state())
    run(tmp_path / "c", from_scratch=True, seed=1)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


@pytest.mark.parametrize("stage", ["decomposer", "shape-encoder"])
def test_an_interrupted_run_resumes_exactly(tmp_path, stage):
    def interrupt(progress):
        if (progress.stage, progress.phase) == (stage, "training") and progress.done > 2.3:
            raise KeyboardInterrupt

    whole = run(tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "parts", progress=interrupt)
    assert run(tmp_path / "parts", resume=True).histories == whole.histories
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")


def test_a_finished_run_resumes_with_more_epochs(tmp_path):
    whole = run(tmp_path / "whole")
    run(tmp_path / "parts", epochs=2)
    assert run(tmp_path / "parts", resume=True).histories == whole.histories
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")


def test_resume_refuses_other_records_or_settings(tmp_path):
    run(tmp_path)
    with pytest.raises(InputError, match="other records"):
        run(tmp_path, RECORDS[1:], resume=True)
    with pytest.raises(InputError, match="seed=0"):
        run(tmp_path, resume=True, seed=1)
    (tmp_path / "checkpoints" / "toy.safetensors").write_bytes(b"damaged")
    with pytest.raises(ModelError, match="Cannot resume"):
        run(tmp_path, resume=True)


def test_another_model_is_replaced_only_on_request(tmp_path):
    run(tmp_path)
    first = weights(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        run(tmp_path, seed=1)
    assert weights(tmp_path) == first
    run(tmp_path, seed=1, overwrite=True)
    assert weights(tmp_path) != first


def test_fine_tuning_that_only_harms_keeps_the_starting_weights(tmp_path):
    run(tmp_path / "start", epochs=10)
    fitted = run(tmp_path / "tuned", model=tmp_path / "start", learning_rate=50.0, stages=["decomposer"])
    assert fitted.histories["decomposer"].best.number == 0
    assert weights(tmp_path / "tuned") == weights(tmp_path / "start")


def test_a_given_engine_is_left_alone(tmp_path):
    engine = Engine(**toy_plugins.settings())
    before = engine.identify(RECORDS[0]).modes[0].frequency_hz
    fit(RECORDS, tmp_path, engine=engine, epochs=2, learning_rate=0.02)
    assert engine.identify(RECORDS[0]).modes[0].frequency_hz == before


def test_validation_takes_whole_records_or_the_end_of_a_single_one():
    engine = Engine(**toy_plugins.settings())
    examples = prepare(RECORDS, engine, "decomposer")
    assert (len(examples.training), len(examples.validation)) == (16, 4)

    values = chain.ambient(100)
    values[4000:, 0] *= 1e-3  # marks the last fifth
    single = prepare([Record(values, chain.FS)], engine, "decomposer")
    assert all(example["x"].std() > 0.05 for example in single.training)
    assert all(example["x"].std() < 0.05 for example in single.validation)


def test_lazy_records_are_not_kept(tmp_path):
    alive = []

    def stream():
        for record in RECORDS:
            assert sum(reference() is not None for reference in alive) <= 2
            copy = record.replace()
            alive.append(weakref.ref(copy))
            yield copy

    assert len(run(tmp_path, stream(), epochs=1).histories) == 2


def test_examples_serve_several_runs_with_other_losses(tmp_path):
    engine = Engine(**toy_plugins.settings())
    examples = prepare(RECORDS, engine, "decomposer")
    full, ablated = (
        train(engine, examples, tmp_path / str(len(losses)), Settings(1, from_scratch=True, loss_weights=losses))
        for losses in ({}, {"size": 0})
    )
    assert full.epochs[0].validation["error"] == ablated.epochs[0].validation["error"]
    assert "size" in full.epochs[1].training
    assert "size" not in ablated.epochs[1].training


def test_a_loss_weight_reaches_only_the_stages_that_use_it(tmp_path):
    histories = run(tmp_path, epochs=1, loss_weights={"size": 0.5}).histories
    assert histories["decomposer"].run["loss_weights"] == {"error": 1.0, "size": 0.5}
    assert histories["shape-encoder"].run["loss_weights"] == {"error": 1.0}
    with pytest.raises(PluginError, match="no loss 'sise'"):
        run(tmp_path / "other", loss_weights={"sise": 0})


def test_a_stage_without_examples_is_named_and_a_bad_record_is_passed_on(tmp_path):
    records = [Record(record.acceleration, record.fs) for record in RECORDS]
    records.append(Record(chain.ambient(1), chain.FS, name="brief"))
    with pytest.raises(InputError, match="brief"):
        run(tmp_path, records)
    failed = set()
    fitted = run(tmp_path, records, on_error=lambda record, error: failed.add(record.name))
    assert failed == {"brief"}
    assert list(fitted.untrained) == ["shape-encoder"]
    assert sorted(weights(tmp_path)) == ["shared-modes.safetensors", "toy.safetensors"]


@pytest.mark.parametrize(
    "wrong", [{"epochs": 0}, {"seed": -1}, {"validation_share": 1}, {"learning_rate": np.nan}, {"stages": ["imputer"]}]
)
def test_wrong_settings_are_refused(tmp_path, wrong):
    with pytest.raises(InputError):
        run(tmp_path, **wrong)
