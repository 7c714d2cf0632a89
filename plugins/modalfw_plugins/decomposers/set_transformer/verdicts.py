"""Judging candidates by fixed thresholds: the baseline for the network, and the wording of its refusals."""

import numpy as np

from modalfw_plugins.decomposers.set_transformer.candidates import Candidates

# A measure, the side and value beyond which it speaks against a mode, and what that means.
_LIMITS = (
    ("significance", -1, 0.1, "no stronger than noise"),
    ("shift", +1, 0.6, "it moves when the model's order changes"),
    ("likeness", -1, -0.5, "its shape changes with the model's order"),
    ("collinearity", -1, -0.5, "its sensors do not move in phase"),
    ("damping", +1, 2.0, "too broad for a mode"),
    ("deviation", +1, 0.8, "its frequency is too uncertain"),
    ("purity", -1, -2.0, "another pole explains the same motion"),
)


def objections(found: Candidates) -> np.ndarray:
    """[P, limits] how far past each limit a candidate is; negative where it is within it."""
    return np.column_stack([side * (found.measure(name) - limit) for name, side, limit, _ in _LIMITS])


def reasons(found: Candidates) -> list[str]:
    """For each candidate, what speaks most against it."""
    return [
        _LIMITS[row.argmax()][-1] if row.max() > 0 else "the spectrum around it shows no resonance of its own"
        for row in objections(found)
    ]
