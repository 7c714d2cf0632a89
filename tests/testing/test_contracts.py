"""Each check of each contract catches a plugin that breaks it."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from modalfw import Decomposition, InputError, Membership, Mode, Setup, testing
from modalfw.learning import Prediction
from modalfw.testing.samples import beam_geometry, beam_modes, beam_record

calls = itertools.count(1)
clean = Setup().start("cleaner", "none").clean
efdd = Setup().start("decomposer", "efdd").decompose
spline = Setup().start("imputer", "spline").impute


def with_modes(found, **changes):
    """Each change is a function of the mode."""
    modes = (replace(mode, **{key: change(mode) for key, change in changes.items()}) for mode in found.modes)
    return replace(found, modes=tuple(modes))


def population(revise):
    return lambda setup: SimpleNamespace(learn=lambda members, workshop: {}, revise=revise)


def drifting(found):
    return with_modes(found, frequency_hz=lambda mode: mode.frequency_hz * (1 + 1e-6 * next(calls)))


def scribbled(array):
    if array.flags.writeable:
        array.flat[0] += 1
    return array


def with_signals(cleaned, **changes):
    return replace(cleaned, signals=replace(cleaned.signals, **changes))


def times(cleaned, factor):
    return with_signals(cleaned, values=cleaned.signals.values * np.float32(factor))


def after(step, outcome):
    """The outcome, once a step that may fail or do harm has been taken."""
    return outcome


def load(path):
    return {"acceleration": np.loadtxt(path)}


def reading(parse):
    def read(path):
        try:
            return parse(path)
        except ValueError as error:
            raise InputError(str(error)) from error

    return read


def stage(examples=lambda signals, rng: signals.values[:64, :1].T, loss_weights=(("reconstruction", 1),)):
    gain = torch.ones(1, requires_grad=True)

    def predict(batch):
        target = torch.stack([example["x"] for example in batch])
        return Prediction(gain * torch.eye(target.shape[1]), target, target)

    return SimpleNamespace(
        examples=lambda signals, find_modes, rng: [{"x": torch.tensor(examples(signals, rng))}],
        predict=predict,
        loss_weights=dict(loss_weights),
    )


def beyond_lengths(prediction):
    used = replace(prediction, lengths=None).response_mask
    return ((used * prediction.responses**2).sum((1, 2)) / used.sum((1, 2))).mean()


def beyond_modes(prediction):
    return beyond_lengths(replace(prediction, mode_counts=None))


# By contract: the method that a function stands for, and for each check the functions or objects that break it.
FAULTS = {
    (testing.check_cleaner, "clean"): {
        "keeps_a_sound_record": [lambda record: times(clean(record), -1), lambda record: clean(record.crop(0, 10))],
        "gives_signals_of_unit_size": [lambda record: times(clean(record), 1e-9)],
        "marks_a_gap": [lambda record: with_signals(clean(record), missing=np.zeros(len(record.acceleration), bool))],
        "repeats_itself": [lambda record: times(clean(record), 1 + 1e-4 * next(calls))],
    },
    (testing.check_decomposer, "decompose"): {
        "finds_known_modes": [lambda signals: Decomposition(), lambda signals: []],
        "finds_nothing_in_noise": [lambda signals: Decomposition((Mode(2, 0.02, np.ones(4)),))],
        "takes_one_channel": [lambda signals: after(signals.values[:, 1], efdd(signals))],
        "takes_the_shortest_record": [lambda signals: after(signals.values[1000], efdd(signals))],
        "works_across_a_gap": [lambda signals: Decomposition() if signals.missing.any() else efdd(signals)],
        "follows_the_sampling_rate": [lambda signals: efdd(replace(signals, fs=50.0))],
        "ignores_channel_order": [lambda signals: with_modes(efdd(signals), complex_shape=lambda mode: np.arange(4.0))],
        "repeats_itself": [lambda signals: drifting(efdd(signals))],
        "leaves_its_input_alone": [lambda signals: after(scribbled(signals.values), efdd(signals))],
    },
    (testing.check_estimator, "estimate"): {
        "keeps_true_modes": [lambda signals, found: with_modes(found, damping_ratio=lambda mode: 0.05)],
        "gives_positive_deviations_or_none": [lambda signals, found: with_modes(found, damping_std=lambda mode: 0.0)],
        "accounts_for_every_candidate": [lambda signals, found: replace(found, modes=found.modes[:3])],
        "passes_on_earlier_findings": [lambda signals, found: Decomposition(found.modes)],
        "takes_one_channel": [lambda signals, found: after(signals.values[:, 1], found)],
        "takes_the_shortest_record": [lambda signals, found: after(signals.values[1000], found)],
        "repeats_itself": [lambda signals, found: drifting(found)],
        "leaves_its_input_alone": [
            lambda signals, found: after(scribbled(signals.values), found),
            lambda signals, found: after([scribbled(mode.complex_shape) for mode in found.modes], found),
        ],
    },
    (testing.check_imputer, "impute"): {
        "keeps_the_measured_values": [lambda geometry, values: 2 * spline(geometry, values)],
        "is_linear": [lambda geometry, values: np.abs(spline(geometry, values))],
        "holds_the_supports": [lambda geometry, values: spline(geometry, values) + 1e-3],
        "spreads_alike_in_any_node_order": [lambda geometry, values: spline(geometry, values).cumsum(1)],
        "spreads_one_sensor_on_bare_nodes": [
            lambda geometry, values: after(geometry.edges[0], spline(geometry, values))
        ],
    },
    (testing.check_shape_encoder, "encode"): {
        "gives_known_shapes": [lambda geometry, modes, imputed: imputed[::-1]],
        "encodes_alike_in_any_node_order": [lambda geometry, modes, imputed: imputed.cumsum(1)],
        "encodes_one_sensor_on_bare_nodes": [lambda geometry, modes, imputed: after(geometry.edges[0], imputed)],
        "repeats_itself": [lambda geometry, modes, imputed: imputed * next(calls)],
    },
    (testing.check_population, None): {
        "knows_a_newcomer": [population(lambda member: (member.found, None))],
        "finds_nothing_in_noise": [population(lambda member: (Decomposition(beam_modes(beam_geometry())), None))],
        "leaves_another_structure_its_modes": [population(lambda member: (Decomposition(), None))],
        "changes_nothing_before_it_has_learnt": [population(lambda member: (member.found, Membership(False, 0)))],
    },
    (testing.check_loss, None): {
        "is_a_scalar_with_the_right_gradient": [lambda p: (p.responses * p.responses.detach()).mean()],
        "is_a_mean_over_records": [lambda p: p.responses.square().sum()],
        "ignores_padding": [lambda p: p.shapes.square().mean(), beyond_modes, beyond_lengths],
        "takes_a_constant_response": [lambda p: p.responses.abs().sqrt().mean()],
    },
    (testing.check_trainable, None): {
        "makes_the_same_examples_from_one_seed": [stage(lambda signals, rng: signals.values[:64].T * next(calls))],
        "predicts_records_of_different_lengths": [stage(lambda signals, rng: signals.values[:, :1].T)],
        "predicts_records_with_different_sensors": [stage(lambda signals, rng: signals.values[:64].T)],
        "names_a_loss": [stage(loss_weights=())],
    },
    (testing.check_reader, "read"): {
        "gives_the_same_record_twice": [reading(lambda path: {"acceleration": np.loadtxt(path) * next(calls)})],
        "leaves_the_file_alone": [lambda path: after(path.write_text(path.read_text() + "\n"), load(path))],
        "refuses_other_content": [load, lambda path: {"acceleration": np.ones(300)}],
        "reads_or_refuses_a_file_cut_short": [load],
    },
}
CASES = [
    pytest.param(contract, method, name, fault, id=f"{contract.kind}-{name}")
    for (contract, method), faults in FAULTS.items()
    for name in faults
    for fault in faults[name]
]


@pytest.mark.parametrize(("contract", "method", "name", "fault"), CASES)
def test_a_check_catches_its_fault(contract, method, name, fault, tmp_path):
    alone = testing.Contract(contract.kind)
    alone.checks = [check for check in contract.checks if check.__name__ == name]
    np.savetxt(tmp_path / "sample.txt", beam_record(301).acceleration)
    arguments = [tmp_path / "sample.txt"] * (method == "read")
    with pytest.raises(AssertionError, match=name):
        alone(SimpleNamespace(**{method: fault}) if method else fault, *arguments)


def test_every_check_has_a_fault():
    contracts = [value for value in vars(testing).values() if isinstance(value, testing.Contract)]
    assert {contract: {check.__name__ for check in contract.checks} for contract in contracts} == {
        contract: set(faults) for (contract, _), faults in FAULTS.items()
    }


def test_the_plugins_are_sound_but_for_their_faults():
    testing.check_trainable(stage())
    testing.check_cleaner(SimpleNamespace(clean=clean))
