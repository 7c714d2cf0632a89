"""What a population expects of one record."""

from typing import NamedTuple

import numpy as np

from modalfw.mechanics import ModeTable


class Expectation(NamedTuple):
    """K modes at S sensors. A spread is a standard deviation between members."""

    log_frequency: np.ndarray  # [K] of Hz
    scatter: np.ndarray  # [K] its spread, beyond a shift of all modes together
    log_damping: np.ndarray  # [K]
    damping_spread: np.ndarray  # [K] of that logarithm, with the error of its mean
    log_height: np.ndarray  # [K] of the peak over its background
    mismatch: np.ndarray  # [K] the usual 1 - MAC of a member's shape
    shapes: np.ndarray  # [K, S] of unit length

    def pick(self, modes: np.ndarray) -> "Expectation":
        return Expectation(*(column[modes] for column in self))

    def at(self, shapes: np.ndarray) -> "Expectation":
        """With these shapes [K,S], of any scale."""
        return self._replace(shapes=shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-100))

    @property
    def table(self) -> ModeTable:
        stds = np.sqrt(self.mismatch / self.shapes.shape[1])[:, None] * np.ones_like(self.shapes)
        return ModeTable(self.log_frequency, self.scatter, self.shapes, stds)
