"""The default decomposer and estimator on records whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from helpers import chain
from modalfw import Decomposition, Engine, InputError, Mode, Record, Setup, identify
from modalfw.data.mode import mac
from modalfw.simulation import score, simulate
from modalfw.training import Settings, prepare, train
from modalfw_plugins.cleaners.standard.cleaner import clean
from modalfw_plugins.decomposers.set_transformer.candidates import propose
from modalfw_plugins.decomposers.set_transformer.decomposer import SetTransformerDecomposer
from modalfw_plugins.decomposers.set_transformer.verdicts import pooled
from modalfw_plugins.estimators.likelihood.estimator import Likelihood


@pytest.fixture(scope="module")
def population():
    return [simulate((404, index)) for index in range(80)]


@pytest.fixture(scope="module")
def chain_signals():
    return clean(Record(chain.ambient(), chain.FS)).signals


def scored(population, **settings):
    engine = Engine(shape_encoder="none", **settings)
    return score((truth, engine.identify(record).modes) for record, truth in population)


def test_a_varied_population(population):
    got = scored(population)
    assert got.found_pct > 92 and got.spurious_per_record < 0.2
    assert got.frequency_error_pct < 0.12 and got.damping_error_pct < 10
    assert 88 < got.frequency_coverage_pct < 99 and 88 < got.damping_coverage_pct < 99


def test_the_weights_decide(population):
    trained, untrained = (
        scored(population[:40], options={"set-transformer": options}) for options in ({}, {"untrained_seed": 0})
    )
    assert trained.found_pct > untrained.found_pct - 2
    assert trained.spurious_per_record < untrained.spurious_per_record / 2


def test_a_load_that_comes_and_goes_sharpens_the_estimates():
    rng = np.random.default_rng(0)
    force = rng.standard_normal((30_000, 5)) * np.where(np.arange(30_000) % 1000 < 100, 1, 0.003)[:, None]
    bursty, steady = (identify(Record(values, chain.FS)).modes for values in (chain.respond(force), chain.ambient()))
    for mode, other, frequency in zip(bursty, steady, chain.FREQUENCIES, strict=True):
        assert mode.damping_std < other.damping_std / 3
        assert abs(mode.frequency_hz - frequency) < 4 * mode.frequency_std_hz
        assert abs(mode.damping_ratio - chain.DAMPING) < 4 * mode.damping_std


def test_a_close_pair_is_told_apart():
    rng, f = np.random.default_rng(0), np.fft.rfftfreq(30_000, 0.02)[:, None]
    natural, shapes = np.array([3.0, 3.05]), np.array([[1, 0.6, 0.3, -0.2], [-0.2, 0.4, -1, 0.7]])
    modal = np.fft.rfft(rng.standard_normal((30_000, 2)), axis=0) * f**2 / (natural**2 - f**2 + 0.03j * natural * f)
    modes = identify(Record(np.fft.irfft(modal, axis=0) @ shapes + 0.3 * rng.standard_normal((30_000, 4)), 50)).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(natural, rel=0.004)
    assert min(mac(mode.sensor_shape, shape) for mode, shape in zip(modes, shapes, strict=True)) > 0.99


def test_a_frequency_that_falls_with_amplitude_is_one_mode():
    rng, time = np.random.default_rng(0), np.arange(12_000) / 100
    state, motion = 0j, np.empty(len(time))
    for index in range(len(time)):
        omega = 2 * np.pi * 4 * (1 + 0.04 / (1 + abs(state) / 0.02))
        state = state * np.exp((1j - 0.012) * omega / 100) + 1e-4 * rng.standard_normal() + (index == 2000)
        motion[index] = state.real
    result = identify(Record(np.outer(motion, [0.3, 0.8, 1, 0.6]) + 1e-4 * rng.standard_normal((len(time), 4)), 100))
    assert [mode.frequency_hz for mode in result.modes] == pytest.approx([4.05], abs=0.08)


def test_shape_deviations_are_of_the_size_of_the_errors():
    scores = []
    for seed in range(6):
        noisy = chain.ambient(200, seed) + np.random.default_rng(seed).standard_normal((10_000, 5))
        for mode, shape in zip(identify(Record(noisy, chain.FS)).modes, chain.SHAPES, strict=True):
            scaled = shape * (shape @ mode.sensor_shape) / (shape @ shape)
            scores += list((mode.sensor_shape - scaled) / mode.sensor_shape_std)
    assert 0.5 < np.std(scores) < 2


def test_responses_rebuild_the_record():
    record = Record(3.0 * chain.ambient(), chain.FS)
    result = identify(record)
    responses = result.responses()
    rebuilt = responses.T @ np.array([mode.sensor_shape for mode in result.modes])
    assert np.std(rebuilt - record.acceleration) < 0.05 * record.acceleration.std()
    assert np.abs(np.corrcoef(responses) - np.eye(5)).max() < 0.05


def test_the_estimator_corrects_rough_starts_and_drops_what_is_not_there(chain_signals):
    rough = [Mode(1.015 * f, 0.035, shape + 0.02) for f, shape in zip(chain.FREQUENCIES, chain.SHAPES, strict=True)]
    extras = replace(rough[1], frequency_hz=4.15), Mode(18.0, 0.02, np.ones(5)), Mode(40.0, 0.02, np.ones(5))
    found = Likelihood().estimate(chain_signals, Decomposition((*rough, *extras)))
    assert [mode.frequency_hz for mode in found.modes] == pytest.approx(chain.FREQUENCIES, rel=0.005)
    assert [mode.damping_ratio for mode in found.modes] == pytest.approx([chain.DAMPING] * 5, rel=0.3)
    assert len(found.rejected) == 3


def test_gates_do_not_depend_on_the_order_of_candidates(chain_signals):
    found, decomposer = propose(chain_signals), SetTransformerDecomposer(Setup())
    order = np.random.default_rng(0).permutation(len(found))
    assert decomposer.beliefs(found[order]) == pytest.approx(decomposer.beliefs(found)[order], abs=1e-5)


def test_poles_of_one_resonance_pool_their_belief(chain_signals):
    found = propose(chain_signals)
    first, other = (int(np.abs(found.cycles / 600 - frequency).argmin()) for frequency in chain.FREQUENCIES[:2])
    totals, leaders = pooled(found[np.array([first, first, other])], np.array([0.2, 0.3, 0.3]), 0.4)
    assert totals == pytest.approx([0.2, 0.5, 0.3]) and leaders.tolist() == [1, 1, 2]


@pytest.mark.parametrize("options", [{"rule": "vote"}, {"gate": 2}, {"gate": "high"}, {"gat": 0.5}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SetTransformerDecomposer(Setup(options=options))


def test_every_loss_moves_the_gates_and_training_lowers_their_sum(population, tmp_path):
    engine = Engine(shape_encoder="none", options={"set-transformer": {"untrained_seed": 0}})
    decomposer = engine.stages["decomposer"]
    examples = prepare([record for record, _ in population[:12]], engine, "decomposer")
    for name in decomposer.loss_weights:
        loss = engine.registry.create("loss", name, Setup())(decomposer.predict(examples.training[:8]))
        gradients = torch.autograd.grad(loss, list(decomposer.network.parameters()))
        assert all(gradient.isfinite().all() and gradient.abs().max() > 0 for gradient in gradients), name
    history = train(engine, examples, tmp_path, Settings(epochs=8, from_scratch=True))
    assert history.best.number > 0
