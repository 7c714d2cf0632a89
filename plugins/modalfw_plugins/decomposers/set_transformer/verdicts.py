"""Judging candidates by fixed thresholds: the baseline for the network, and the wording of its refusals."""

import numpy as np

from modalfw_plugins.decomposers.set_transformer.candidates import Candidates

# A measure, the side and value beyond which it speaks against a mode, and what that means. The measures and values
# are those of a greedy search for the fewest errors on the network's own training examples.
_LIMITS = (
    ("significance", -1, 0.39, "hardly stronger than noise"),
    ("damping", +1, 1.91, "too broad for a mode"),
    ("collinearity", -1, -0.66, "its sensors do not move in phase"),
    ("likeness", -1, -1.1, "its shape changes with the model's order"),
    ("share", -1, -3.05, "a negligible part of the motion at its frequency"),
    ("along 2", +1, -0.21, "the spectrum does not fall away below it"),
    ("along 6", +1, 0.13, "the spectrum does not fall away above it"),
    ("in all 3", +1, 1.29, "it lies in the skirt of a stronger peak"),
    ("in all 7", -1, -4.18, "it lies on the edge of a filter"),
)


def objections(found: Candidates) -> np.ndarray:
    """[P, limits] how far past each limit a candidate is; negative where it is within it."""
    return np.column_stack([side * (found.measure(name) - limit) for name, side, limit, _ in _LIMITS])


def reasons(found: Candidates) -> list[str]:
    """For each candidate, what speaks most against it."""
    return [
        _LIMITS[row.argmax()][-1] if row.max() > 0 else "the evidence for it is weak beside that for its neighbours"
        for row in objections(found)
    ]
