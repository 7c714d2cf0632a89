"""What a trainable plugin and a loss plugin exchange. Training never sees true modes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from modalfw.data.signals import Signals
from modalfw.stages import Decomposition

Example = dict[str, Tensor]


@dataclass(frozen=True)
class Prediction:
    """A padded batch in which `shapes @ responses` should rebuild `target`, and the responses be independent."""

    shapes: Tensor  # [B, N, P]
    responses: Tensor  # [B, P, T]
    target: Tensor  # [B, N, T] measured signals
    node_counts: Tensor | None = None  # [B] int64, the part of N in use; None for all of it
    mode_counts: Tensor | None = None  # [B] likewise for P
    lengths: Tensor | None = None  # [B] likewise for T
    extras: Mapping[str, Tensor] = field(default_factory=dict)  # for further losses, which document their keys


@runtime_checkable
class Loss(Protocol):
    def __call__(self, prediction: Prediction) -> Tensor:
        """A differentiable scalar: the mean within each record, then over records."""


@runtime_checkable
class Trainable(Protocol):
    """A decomposer or shape encoder that `modalfw fit` can train."""

    network: nn.Module
    loss_weights: Mapping[str, float]  # by the name of the loss plugin

    def examples(
        self, signals: Signals, find_modes: Callable[[Signals], Decomposition], rng: np.random.Generator
    ) -> list[Example]:
        """Prepare one record, once, on the CPU; an empty list if it teaches nothing.

        `find_modes` runs the engine's decomposer and estimator.
        """

    def predict(self, examples: Sequence[Example]) -> Prediction:
        """Run the network on a batch, on the network's device."""


def padded_batch(examples: Sequence[Example], device: torch.device) -> dict[str, Tensor]:
    """The examples' tensors stacked by name, each padded with zeros to the largest along every axis."""
    batch = {}
    for name in examples[0]:
        tensors = [example[name] for example in examples]
        padded = tensors[0].new_zeros(len(tensors), *map(max, zip(*(tensor.shape for tensor in tensors), strict=True)))
        for row, tensor in zip(padded.numpy(), tensors, strict=True):
            row[tuple(map(slice, tensor.shape))] = tensor.numpy()
        batch[name] = padded.to(device)
    return batch
