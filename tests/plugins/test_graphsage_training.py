"""Training the shape encoder on hidden sensors."""

from itertools import islice

import numpy as np
import pytest
import torch

from modalfw import Engine, Setup
from modalfw.simulation import simulate
from modalfw.training import fit
from modalfw_plugins.cleaners.standard.cleaner import clean
from modalfw_plugins.shape_encoders.graphsage import recipe
from modalfw_plugins.shape_encoders.graphsage.encoder import GraphSageEncoder


def record(seed, **settings):
    plain = {"load": "white", "fs": 100, "first_hz": 2, "duration_s": 60, "noise": 0.02, "faults": False}
    return simulate(seed, **plain | settings).record


def examples_of(record):
    encoder = GraphSageEncoder(Setup())
    return encoder.examples(clean(record).signals, Engine().find_modes, np.random.default_rng(0))


@pytest.fixture(scope="module")
def examples():
    kinds = {"beam": 4, "tower": "dense", "plate": 12}
    return [examples_of(record(0, structure=kind, sensors=sensors))[0] for kind, sensors in kinds.items()]


def test_hidden_readings_reach_the_target_alone(examples):
    encoder = GraphSageEncoder(Setup())
    altered = [example | {"hidden_values": example["hidden_values"] + 1} for example in examples]
    before, after = encoder.predict(examples), encoder.predict(altered)
    assert before.shapes.equal(after.shapes)
    assert not before.target.equal(after.target)


def test_padding_changes_nothing(examples):
    encoder = GraphSageEncoder(Setup())
    for example, padded in zip(examples, encoder.predict(examples).shapes, strict=True):
        alone = encoder.predict([example]).shapes[0]
        torch.testing.assert_close(padded[: len(alone), : alone.shape[1]], alone, atol=2e-3, rtol=0)


def test_every_weight_has_a_say(examples):
    encoder = GraphSageEncoder(Setup())
    prediction = encoder.predict(examples)
    (prediction.shapes @ prediction.responses - prediction.target).square().sum().backward()
    trained = {name: weight.grad for name, weight in encoder.network.named_parameters() if weight.requires_grad}
    largest = max(gradient.abs().max() for gradient in trained.values())
    for name, gradient in trained.items():
        assert gradient.isfinite().all() and gradient.abs().max() > 1e-5 * largest, name  # and so more than rounding

    for weight in encoder.network.parameters():
        weight.data += not weight.requires_grad
    torch.testing.assert_close(encoder.predict(examples).shapes, prediction.shapes, atol=2e-3, rtol=0)


def test_some_records_teach_nothing():
    assert not examples_of(record(0, structure="beam", sensors=1))
    assert not examples_of(record(0, structure="noise", sensors=6))
    assert not examples_of(
        record(0).replace(nodes=None, edges=None, fixed=None, sensor_nodes=None, sensor_directions=None)
    )


def test_the_recipe_teaches_an_untrained_network(tmp_path):
    records = list(islice(recipe.records(1), 24))
    assert np.array_equal(records[0].acceleration, next(recipe.records(1)).acceleration)
    fitted = fit(records, tmp_path, stages=["shape-encoder"], from_scratch=True, epochs=3, learning_rate=7e-3)
    history = fitted.histories["shape-encoder"]
    assert history.best.validation_loss < 0.95 * history.epochs[0].validation_loss


def test_fine_tuning_on_a_few_sensors_lowers_the_loss(tmp_path):
    # One structure leaves only a handful of examples to validate on, so several are pooled.
    wholes = [
        record(seed, structure=kind, sensors=6, duration_s=240)
        for kind in ("cable-stayed", "building", "truss")
        for seed in (2, 3)
    ]
    records = [whole.crop(start, start + 60) for whole in wholes for start in range(0, 240, 60)]
    history = fit(records, tmp_path, stages=["shape-encoder"], epochs=8).histories["shape-encoder"]
    assert history.best.validation_loss < history.epochs[0].validation_loss
    tuned, shipped = (Engine(model=model).identify(wholes[0]).modes[0].shape for model in (tmp_path, None))
    assert not np.array_equal(tuned, shipped)
