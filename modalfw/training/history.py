"""The course of one stage's training."""

from dataclasses import dataclass, field
from typing import Any

TOTAL = "total"


@dataclass(frozen=True)
class Epoch:
    """Mean of each loss term by name, and their weighted sum as `total`. Epoch 0 validates the starting weights."""

    number: int
    training: dict[str, float]
    validation: dict[str, float]  # empty if a term was not finite
    skipped_steps: int = 0  # batches whose gradient was not finite

    @property
    def validation_loss(self) -> float:
        return self.validation.get(TOTAL, float("inf"))


@dataclass(frozen=True)
class History:
    run: dict[str, Any]  # the plugin, the records and the settings: all that a resumed run must share
    epochs: list[Epoch] = field(default_factory=list)

    @property
    def best(self) -> Epoch:
        """The epoch whose weights are kept."""
        if self.run.get("keep") == "last":
            return self.epochs[-1]
        return min(self.epochs, key=lambda epoch: epoch.validation_loss)

    def to_dict(self) -> dict[str, Any]:
        return {"run": self.run, "best_epoch": self.best.number, "epochs": [vars(epoch) for epoch in self.epochs]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "History":
        return cls(stored["run"], [Epoch(**epoch) for epoch in stored["epochs"]])
