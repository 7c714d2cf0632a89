"""The settings of one training run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from modalfw.errors import InputError

_SCRATCH_RATE, _FINE_TUNING_RATE = 2e-3, 3e-4
_LOWEST_RATE = 0.02  # of the first


@dataclass(frozen=True)
class Settings:
    epochs: int = 30
    seed: int = 0
    validation_share: float = 0.2  # of the records; 0 validates on the training records themselves
    batch_size: int = 16  # examples
    learning_rate: float | None = None  # at the start; by default 2e-3 from scratch and 3e-4 to fine-tune
    half_life: float = 10.0  # epochs in which the rate halves
    weight_decay: float = 0.0
    max_gradient_norm: float = 1.0
    from_scratch: bool = False  # start from seeded random weights
    loss_weights: Mapping[str, float] = field(default_factory=dict)  # over the stage's own; 0 leaves a loss out

    def __post_init__(self) -> None:
        valid = {
            "epochs": (isinstance(self.epochs, int) and self.epochs >= 1, "a whole number from 1"),
            "seed": (isinstance(self.seed, int) and 0 <= self.seed < 2**63, "a whole number from 0"),
            "validation_share": (0 <= self.validation_share < 1, "at least 0 and below 1"),
            "batch_size": (isinstance(self.batch_size, int) and self.batch_size >= 1, "a whole number from 1"),
            "learning_rate": (self.learning_rate is None or 0 < self.learning_rate < math.inf, "positive"),
            "half_life": (0 < self.half_life < math.inf, "positive"),
            "weight_decay": (0 <= self.weight_decay < math.inf, "zero or more"),
            "max_gradient_norm": (0 < self.max_gradient_norm < math.inf, "positive"),
            "loss_weights": (all(0 <= weight < math.inf for weight in self.loss_weights.values()), "zero or more"),
        }
        for name, (holds, wanted) in valid.items():
            if not holds:
                raise InputError(f"The {name.replace('_', ' ')} must be {wanted}, not {getattr(self, name)}.")

    def rate(self, epochs_done: float) -> float:
        """The learning rate. It does not depend on `epochs`, so a finished run can be resumed with more."""
        first = self.learning_rate or (_SCRATCH_RATE if self.from_scratch else _FINE_TUNING_RATE)
        return first * max(0.5 ** (epochs_done / self.half_life), _LOWEST_RATE)
