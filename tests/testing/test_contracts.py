"""Every built-in plugin keeps the contract of its kind, and the contracts catch plugins that do not."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from helpers.writers import WRITERS
from modalfw import Decomposition, InputError, Mode, ModelError, Setup, testing
from modalfw.learning import Trainable
from modalfw.registry import installed_plugins
from modalfw.testing.samples import beam_record

CONTRACTS = {
    "decomposer": testing.check_decomposer,
    "estimator": testing.check_estimator,
    "imputer": testing.check_imputer,
    "shape-encoder": testing.check_shape_encoder,
    "loss": testing.check_loss,
}


def built_in(kind):
    return [name for name, offer in installed_plugins().offers[kind].items() if offer.provider == "modalfw"]


@cache
def plugin(kind, name):
    imputer = None if kind == "imputer" else plugin("imputer", "feature-propagation")
    stage = installed_plugins().create(kind, name, Setup(imputer=imputer))
    return (lambda prediction: stage(with_gates(prediction))) if name == "likelihood-support" else stage


def with_gates(prediction):
    logits = prediction.responses.mean(2)
    counts = logits.shape[1] if prediction.mode_counts is None else prediction.mode_counts[:, None]
    weights = (torch.arange(logits.shape[1]) < counts).expand_as(logits).to(logits)
    return replace(
        prediction, extras={"gate_logits": logits, "support": torch.ones_like(logits), "gate_weights": weights}
    )


NEEDS_A_MODEL = pytest.mark.xfail(
    raises=(ModelError, InputError), strict=True, reason="the paper's network ships no weights, and refuses to run"
)
CASES = [
    pytest.param(kind, name, check, marks=[NEEDS_A_MODEL] if name == "paper" else [])
    for kind, contract in CONTRACTS.items()
    for name in built_in(kind)
    for check in contract.checks
]


@pytest.mark.parametrize(("kind", "name", "check"), CASES)
def test_built_in_keeps_its_contract(kind, name, check):
    check(plugin(kind, name))


@pytest.mark.parametrize(("kind", "name"), [("decomposer", "set-transformer"), ("shape-encoder", "graphsage")])
def test_default_networks_are_trainable(kind, name):
    assert isinstance(plugin(kind, name), Trainable)
    testing.check_trainable(plugin(kind, name))


@pytest.mark.parametrize("suffix", built_in("reader"))
def test_built_in_reader_keeps_its_contract(suffix, tmp_path):
    sample, record = tmp_path / f"sample{suffix}", beam_record(300)
    reader = plugin("reader", suffix)
    if suffix == ".npz":
        record.save(sample)
    else:
        written = next(known for known in WRITERS if type(plugin("reader", known)) is type(reader))
        WRITERS[written](sample, dict(zip("abcd", record.acceleration.T.astype(float), strict=False)))
    testing.check_reader(reader, sample)


def faulty(method, function):
    return type("Faulty", (), {method: staticmethod(function)})()


def efdd(signals):
    return plugin("decomposer", "efdd").decompose(signals)


def changing_its_input(signals):
    if signals.values.flags.writeable:
        signals.values[0] = 0
    return efdd(signals)


def spline(geometry, values):
    return plugin("imputer", "spline").impute(geometry, values)


calls = itertools.count(1)
FAULTS = [
    ("decomposer", "decompose", lambda signals: Decomposition(), "finds_known_modes"),
    ("decomposer", "decompose", lambda signals: [], "not a Decomposition"),
    ("decomposer", "decompose", lambda signals: Decomposition((Mode(2, 0.02, np.ones(4)),)), "finds_nothing_in_noise"),
    ("decomposer", "decompose", lambda signals: efdd(replace(signals, fs=50.0)), "follows_the_sampling_rate"),
    ("decomposer", "decompose", changing_its_input, "leaves_its_input_alone"),
    ("estimator", "estimate", lambda signals, found: Decomposition(found.modes), "passes_on_earlier_findings"),
    ("estimator", "estimate", lambda signals, found: replace(found, modes=found.modes[:3]), "accounts_for_every"),
    ("imputer", "impute", lambda geometry, values: np.abs(spline(geometry, values)), "is_linear"),
    ("imputer", "impute", lambda geometry, values: spline(geometry, values) + 1e-3, "holds_the_supports"),
    ("shape-encoder", "encode", lambda geometry, modes, imputed: imputed[::-1], "gives_known_shapes"),
    ("shape-encoder", "encode", lambda geometry, modes, imputed: imputed * next(calls), "repeats_itself"),
    ("loss", "__call__", lambda prediction: prediction.responses.square().sum(), "is_a_mean_over_records"),
    ("loss", "__call__", lambda prediction: prediction.responses.square().mean(), "ignores_padding"),
    ("loss", "__call__", lambda prediction: prediction.responses.abs().sqrt().mean(), "takes_a_constant_response"),
]


@pytest.mark.parametrize(("kind", "method", "function", "named"), FAULTS, ids=[fault[-1] for fault in FAULTS])
def test_a_contract_names_the_fault(kind, method, function, named):
    with pytest.raises(AssertionError, match=named):
        CONTRACTS[kind](faulty(method, function))


def test_the_reader_contract_wants_input_errors(tmp_path):
    np.savetxt(tmp_path / "sample.txt", beam_record(300).acceleration)
    with pytest.raises(AssertionError, match="refuses_other_content"):
        testing.check_reader(faulty("read", lambda path: {"acceleration": np.loadtxt(path)}), tmp_path / "sample.txt")
