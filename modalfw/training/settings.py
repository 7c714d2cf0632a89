"""The settings of one training run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from modalfw.base.errors import InputError
from modalfw.registry import HOOKS

_SCRATCH_RATE, _FINE_TUNING_RATE = 2e-3, 3e-4
_LOWEST_RATE = 0.02  # of the first


@dataclass(frozen=True)
class Settings:
    epochs: int = 30
    seed: int = 0
    validation_share: float = 0.2  # of the records; 0 validates on the training records themselves
    batch_size: int = 16  # examples
    even_batches: bool = True  # or full ones, and the rest in a last
    learning_rate: float | None = None  # at the start; by default 2e-3 from scratch and 3e-4 to fine-tune
    half_life: float = 10.0  # epochs in which the rate halves
    step_decay: float | None = None  # in place of the half-life: a factor on the rate, every `step_epochs`
    step_epochs: int = 1000
    weight_decay: float = 0.0
    max_gradient_norm: float | None = 1.0
    keep: Literal["best", "last"] = "best"  # which epoch's weights, by the validation loss or not
    checkpoint_seconds: float = 0.0  # the least time between checkpoints; the last epoch always has one
    from_scratch: bool = False  # start from seeded random weights
    loss_weights: Mapping[str, float] = field(default_factory=dict)  # over the stage's own; 0 leaves a loss out
    loss_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by the name of the loss

    def __post_init__(self) -> None:
        valid = {
            "epochs": (isinstance(self.epochs, int) and self.epochs >= 1, "a whole number from 1"),
            "seed": (isinstance(self.seed, int) and 0 <= self.seed < 2**63, "a whole number from 0"),
            "validation_share": (0 <= self.validation_share < 1, "at least 0 and below 1"),
            "batch_size": (isinstance(self.batch_size, int) and self.batch_size >= 1, "a whole number from 1"),
            "learning_rate": (self.learning_rate is None or 0 < self.learning_rate < math.inf, "positive"),
            "half_life": (0 < self.half_life < math.inf, "positive"),
            "weight_decay": (0 <= self.weight_decay < math.inf, "zero or more"),
            "max_gradient_norm": (self.max_gradient_norm is None or 0 < self.max_gradient_norm < math.inf, "positive"),
            "step_decay": (self.step_decay is None or 0 < self.step_decay <= 1, "above 0 and at most 1"),
            "step_epochs": (isinstance(self.step_epochs, int) and self.step_epochs >= 1, "a whole number from 1"),
            "keep": (self.keep in ("best", "last"), "best or last"),
            "checkpoint_seconds": (self.checkpoint_seconds >= 0, "zero or more"),
            "loss_weights": (all(0 <= weight < math.inf for weight in self.loss_weights.values()), "zero or more"),
        }
        for name, (holds, wanted) in valid.items():
            if not holds:
                raise InputError(f"The {name.replace('_', ' ')} must be {wanted}, not {getattr(self, name)}.")

    def weights_for(self, stage: str) -> dict[str, float]:
        """The `loss_weights` that hold in a stage: those of a bare `NAME`, and over them those of `STAGE:NAME`."""
        named = [(*stage_and_loss(key), weight) for key, weight in self.loss_weights.items()]
        return {name: weight for scope in (None, stage) for own, name, weight in named if own == scope}

    def rate(self, epochs_done: float) -> float:
        """The learning rate. It does not depend on `epochs`, so a finished run can be resumed with more."""
        first = self.learning_rate or (_SCRATCH_RATE if self.from_scratch else _FINE_TUNING_RATE)
        if self.step_decay:
            return first * self.step_decay ** (epochs_done // self.step_epochs)
        return first * max(0.5 ** (epochs_done / self.half_life), _LOWEST_RATE)


def stage_and_loss(key: str) -> tuple[str | None, str]:
    """Of a key of `loss_weights`. A loss's own name may hold a colon too, as in `PACKAGE:NAME`."""
    stage, _, name = key.partition(":")
    return (stage, name) if name and stage in HOOKS else (None, key)
