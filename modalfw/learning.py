"""What a trainable plugin and a loss plugin exchange. Training never sees true modes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode
from modalfw.data.signals import Signals
from modalfw.stages import Decomposition

__all__ = ["Example", "Loss", "Prediction", "Trainable", "Workshop", "padded_batch"]

Example = dict[str, Tensor]


class PlacedExample(Example):
    """An example, and the geometry of the record that it came from."""

    def __init__(self, tensors: Mapping[str, Tensor], geometry: Geometry | None) -> None:
        super().__init__(tensors)
        self.geometry = geometry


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
    # What a physics loss may need. A stage gives those that have a meaning for it.
    fs: Tensor | None = None  # [B] Hz, where T counts samples in time
    frequencies_hz: Tensor | None = None  # [B, P]
    damping_ratios: Tensor | None = None  # [B, P]
    positions: Tensor | None = None  # [B, N, 3] metres, of each row of `shapes`
    directions: Tensor | None = None  # [B, N, 3] unit vectors along which each row moves
    geometries: Sequence[Geometry | None] = ()  # of each example's record; training fills it in
    loss_weight: float = 1.0  # by which training will multiply the loss that is being called

    def require(self, *names: str) -> list[Tensor]:
        """These fields or `extras`, for a loss that cannot do without them."""
        values = [self.extras.get(name, getattr(self, name, None)) for name in names]
        if absent := [name for name, value in zip(names, values, strict=True) if value is None]:
            raise LookupError(f"it needs {' and '.join(absent)}, which this stage does not give for these records")
        return cast(list[Tensor], values)

    @property
    def response_mask(self) -> Tensor:
        """[B, P, T] True for the entries of `responses` that are no padding."""
        mask = torch.ones_like(self.responses, dtype=torch.bool)
        if self.mode_counts is not None:
            mask &= torch.arange(mask.shape[1], device=mask.device)[:, None] < self.mode_counts[:, None, None]
        if self.lengths is not None:
            mask &= torch.arange(mask.shape[2], device=mask.device) < self.lengths[:, None, None]
        return mask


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


class Workshop(NamedTuple):
    """What `fit` lends a population stage while it learns."""

    loss: Loss  # the weighted sum of the stage's loss plugins
    rng: np.random.Generator
    find_modes: Callable[[Signals], Decomposition]  # the engine's decomposer and estimator
    expand: Callable[[Geometry, tuple[Mode, ...]], tuple[Mode, ...]]  # its imputer and shape encoder


def padded_batch(examples: Sequence[Example], device: torch.device) -> dict[str, Tensor]:
    """The tensors that all examples have, stacked by name and padded with zeros to the largest along every axis."""
    batch = {}
    for name in examples[0]:
        if not all(name in example for example in examples):
            continue
        tensors = [example[name] for example in examples]
        padded = tensors[0].new_zeros(len(tensors), *map(max, zip(*(tensor.shape for tensor in tensors), strict=True)))
        rows = padded.numpy()
        for index, tensor in enumerate(tensors):
            rows[index, ...][tuple(map(slice, tensor.shape))] = tensor.numpy()
        batch[name] = padded.to(device)
    return batch
