"""What training tells a progress bar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    stage: str  # "decomposer", "shape-encoder" or "population"
    phase: Literal["preparing", "training"]
    done: float  # records while preparing, epochs while training
    total: int | None
    validation_loss: float | None = None  # the best so far


Listener = Callable[[Progress], None]


def unheard(progress: Progress) -> None:
    """The listener of a caller that gave none."""
