"""What a loss and a trainable stage must do. Torch loads only when one of these checks runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from modalfw.data.signals import Signals
from modalfw.stages import Decomposition
from modalfw.testing.contract import Contract, require
from modalfw.testing.samples import beam_geometry, beam_modes, beam_signals

if TYPE_CHECKING:
    from modalfw.learning import Example, Loss, Prediction, Trainable

check_loss = Contract("loss")
check_trainable = Contract("trainable stage")


def _prediction(records: int = 2, nodes: int = 5, modes: int = 3, length: int = 64) -> "Prediction":
    import torch

    from modalfw.learning import Prediction

    rng = np.random.default_rng(0)
    sizes = (nodes, modes), (modes, length), (nodes, length)
    shapes, responses, target = (torch.tensor(rng.standard_normal((records, *size))) for size in sizes)
    directions = torch.eye(3, dtype=torch.float64)[2].repeat(records, nodes, 1)
    return Prediction(
        shapes.requires_grad_(),
        responses.requires_grad_(),
        target,
        fs=torch.tensor(rng.uniform(40, 60, records)),
        frequencies_hz=torch.tensor(np.sort(rng.uniform(1, 15, (records, modes)))),
        damping_ratios=torch.tensor(rng.uniform(0.005, 0.05, (records, modes))),
        positions=torch.tensor(rng.uniform(0, 30, (records, nodes, 3))),
        directions=directions,
        geometries=(beam_geometry(),) * records,
    )


def _part(whole: "Prediction", record: int, nodes: int = 5, modes: int = 3, length: int = 64) -> "Prediction":
    one, n, p, t = slice(record, record + 1), slice(nodes), slice(modes), slice(length)
    cuts = {"shapes": (one, n, p), "responses": (one, p, t), "target": (one, n, t), "fs": one, "geometries": one}
    cuts |= dict.fromkeys(["frequencies_hz", "damping_ratios"], (one, p))
    cuts |= dict.fromkeys(["positions", "directions"], (one, n))
    return replace(whole, **{name: getattr(whole, name)[cut] for name, cut in cuts.items()})


@check_loss.add
def is_a_scalar_with_the_right_gradient(loss: "Loss") -> None:
    import torch

    small = _prediction(nodes=3, modes=2, length=16)
    require(loss(small).shape == () and loss(small).requires_grad, "it is not a differentiable scalar")
    right = torch.autograd.gradcheck(
        lambda shapes, responses: loss(replace(small, shapes=shapes, responses=responses)),
        (small.shapes, small.responses),
        raise_exception=False,
    )
    require(right, "its gradient differs from finite differences")


@check_loss.add
def is_a_mean_over_records(loss: "Loss") -> None:
    whole = _prediction()
    apart = np.mean([loss(_part(whole, record)).item() for record in range(2)])
    require(np.isclose(loss(whole).item(), apart), "a batch's loss is not the mean of its records' losses")


@check_loss.add
def ignores_padding(loss: "Loss") -> None:
    import torch

    whole = _prediction(records=1)
    for name, sizes in {"node_counts": (4, 3, 64), "mode_counts": (5, 2, 64), "lengths": (5, 3, 40)}.items():
        nodes, modes, length = torch.tensor(sizes)[:, None]
        padded = loss(replace(whole, node_counts=nodes, mode_counts=modes, lengths=length))
        require(np.isclose(padded.item(), loss(_part(whole, 0, *sizes)).item()), f"what lies beyond `{name}` counts")


@check_loss.add
def takes_a_constant_response(loss: "Loss") -> None:
    prediction = _prediction()
    prediction.responses.data[:, 0] = 0
    loss(prediction).backward()
    gradients = [tensor.grad for tensor in (prediction.shapes, prediction.responses) if tensor.grad is not None]
    require(all(gradient.isfinite().all() for gradient in gradients), "its gradient is not finite")


def _examples(stage: "Trainable", samples: int = 20_000, sensors: Sequence[int] = (0, 1, 2, 3)) -> "list[Example]":
    def find_modes(signals: Signals) -> Decomposition:
        return Decomposition(beam_modes(signals.geometry))

    return stage.examples(beam_signals(samples, sensors), find_modes, np.random.default_rng(0))


@check_trainable.add
def makes_the_same_examples_from_one_seed(stage: "Trainable") -> None:
    first, second = _examples(stage), _examples(stage)
    require(first, "a clear record gave no examples")
    for one, other in zip(first, second, strict=True):
        require(all(one[key].equal(other[key]) for key in one), "its examples use random numbers other than `rng`")


def _require_prediction(stage: "Trainable", examples: "list[Example]") -> None:
    prediction = stage.predict(examples)
    rebuilt = prediction.shapes @ prediction.responses
    require(rebuilt.shape == prediction.target.shape, "shapes @ responses does not have the target's shape")
    require(rebuilt.requires_grad and not prediction.target.requires_grad, "only the prediction may depend on weights")


@check_trainable.add
def predicts_records_of_different_lengths(stage: "Trainable") -> None:
    _require_prediction(stage, _examples(stage) + _examples(stage, 5000))


@check_trainable.add
def predicts_records_with_different_sensors(stage: "Trainable") -> None:
    layouts = (0, 1, 3), (0, 1, 2, 3), (0, 2), (1,)
    _require_prediction(stage, [example for sensors in layouts for example in _examples(stage, 5000, sensors)])


@check_trainable.add
def names_a_loss(stage: "Trainable") -> None:
    require(any(stage.loss_weights.values()), "no loss has a weight in `loss_weights`")
