"""What a loss and a trainable stage must do. Torch loads only when one of these checks runs."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from modalfw.data.signals import Signals
from modalfw.stages import Decomposition
from modalfw.testing.contract import Contract, require
from modalfw.testing.samples import beam_modes, beam_signals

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
    return Prediction(shapes.requires_grad_(), responses.requires_grad_(), target)


def _part(whole: "Prediction", record: int, nodes: int = 5, modes: int = 3, length: int = 64) -> "Prediction":
    one = slice(record, record + 1)
    return replace(
        whole,
        shapes=whole.shapes[one, :nodes, :modes],
        responses=whole.responses[one, :modes, :length],
        target=whole.target[one, :nodes, :length],
    )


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
    nodes, modes, length = torch.tensor([[4], [2], [64]])
    padded = loss(replace(whole, node_counts=nodes, mode_counts=modes, lengths=length))
    require(np.isclose(padded.item(), loss(_part(whole, 0, 4, 2)).item()), "padded nodes or modes count")


@check_loss.add
def takes_a_constant_response(loss: "Loss") -> None:
    prediction = _prediction()
    prediction.responses.data[:, 0] = 0
    loss(prediction).backward()
    gradients = [tensor.grad for tensor in (prediction.shapes, prediction.responses) if tensor.grad is not None]
    require(all(gradient.isfinite().all() for gradient in gradients), "its gradient is not finite")


def _examples(stage: "Trainable", samples: int = 20_000) -> "list[Example]":
    def find_modes(signals: Signals) -> Decomposition:
        return Decomposition(beam_modes(signals.geometry))

    return stage.examples(beam_signals(samples), find_modes, np.random.default_rng(0))


@check_trainable.add
def makes_the_same_examples_from_one_seed(stage: "Trainable") -> None:
    first, second = _examples(stage), _examples(stage)
    require(first, "a clear record gave no examples")
    for one, other in zip(first, second, strict=True):
        require(all(one[key].equal(other[key]) for key in one), "its examples use random numbers other than `rng`")


@check_trainable.add
def predicts_records_of_different_sizes(stage: "Trainable") -> None:
    prediction = stage.predict(_examples(stage) + _examples(stage, 5000))
    rebuilt = prediction.shapes @ prediction.responses
    require(rebuilt.shape == prediction.target.shape, "shapes @ responses does not have the target's shape")
    require(rebuilt.requires_grad and not prediction.target.requires_grad, "only the prediction may depend on weights")
    require(stage.loss_weights, "it names no loss")
