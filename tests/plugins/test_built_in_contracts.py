"""Every built-in plugin keeps the contract of its kind."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.io import wavfile

from helpers.writers import WRITERS
from modalfw import Engine, Setup, testing
from modalfw.learning import Trainable
from modalfw.registry import installed_plugins
from modalfw.testing.samples import beam_record, beam_signals
from modalfw.training import fit

CONTRACTS = {
    "cleaner": testing.check_cleaner,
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
    with_extras = {"likelihood-support": with_gates, "resonance": with_frequencies}.get(name)
    return (lambda prediction: stage(with_extras(prediction))) if with_extras else stage


def with_frequencies(prediction):
    logs = prediction.responses[..., :8].mean(2)
    counts = torch.full([len(logs)], logs.shape[1]) if prediction.mode_counts is None else prediction.mode_counts
    found = (logs * (torch.arange(logs.shape[1]) < counts[:, None])).exp()
    extras = {"measured_hz": torch.ones_like(found), "tolerances": torch.full_like(found, 0.1)}
    return replace(prediction, frequencies_hz=found, mode_counts=counts, extras=extras)


def with_gates(prediction):
    logits = prediction.responses[..., :8].mean(2)
    counts = logits.shape[1] if prediction.mode_counts is None else prediction.mode_counts[:, None]
    weights = (torch.arange(logits.shape[1]) < counts).expand_as(logits).to(logits)
    return replace(
        prediction, extras={"gate_logits": logits, "support": torch.ones_like(logits), "gate_weights": weights}
    )


CASES = [
    (kind, name, check)
    for kind, contract in CONTRACTS.items()
    for name in built_in(kind)
    for check in contract.checks
    if name != "paper"  # it needs a model; see below
    if name != "plain-sections"  # a prior on the whole population, and no mean over records; see test_losses.py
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
    elif suffix == ".wav":
        wavfile.write(sample, int(record.fs), record.acceleration)
    else:
        written = next(known for known in WRITERS if type(plugin("reader", known)) is type(reader))
        WRITERS[written](sample, dict(zip("abcd", record.acceleration.T.astype(float), strict=False)))
    testing.check_reader(reader, sample)


# The published network gives P modes whatever the record, at one rate, and finds true ones only after long training.
NOT_PUBLISHED = {"finds_known_modes", "works_across_a_gap", "finds_nothing_in_noise", "follows_the_sampling_rate"}


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    tiny = {"paper": {"samples": 128, "modes": 3}}
    fitted = fit([beam_record()], tmp_path_factory.mktemp("tiny"), preset="paper", options=tiny, epochs=3)
    return Engine(model=fitted.folder).stages


@pytest.mark.parametrize("check", [one for one in testing.check_decomposer.checks if one.__name__ not in NOT_PUBLISHED])
def test_the_paper_decomposer_keeps_its_contract(paper, check):
    check(paper["decomposer"])


def test_the_paper_decomposer_is_trainable_and_always_gives_its_modes(paper):
    testing.check_trainable(paper["decomposer"])
    noise = beam_signals(motion=0)
    for signals in (beam_signals(), noise, replace(noise, fs=4 * noise.fs)):
        assert len(paper["decomposer"].decompose(signals).modes) == 3


def test_the_paper_encoder_keeps_its_contract_after_a_decomposer_that_gives_shapes(paper):
    def encode(geometry, modes, imputed):
        given = tuple(replace(mode, shape=shape) for mode, shape in zip(modes, imputed, strict=True))
        return paper["shape-encoder"].encode(geometry, given, np.zeros_like(imputed))

    testing.check_shape_encoder(SimpleNamespace(encode=encode))
    signals = beam_signals()
    modes = paper["decomposer"].decompose(signals).modes
    assert np.array_equal(paper["shape-encoder"].encode(signals.geometry, modes, None), [mode.shape for mode in modes])
