"""From beliefs to verdicts. Fixed thresholds are the baseline for the network, and word its refusals."""

import numpy as np

from modalfw import mac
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


def pooled(found: Candidates, beliefs: np.ndarray, gate: float) -> tuple[np.ndarray, np.ndarray]:
    """[P] the beliefs, with those under the gate added to that of their likeliest twin; and [P] that twin's index.

    A mode that drifts or is not quite linear splits into several poles, which then share one mode's worth of belief.
    """
    near = np.abs(np.log(found.cycles[:, None] / found.cycles)) < 0.05
    twins = near & (mac(found.shapes, found.shapes) > 0.75) & (beliefs < gate)
    totals, leaders, free = beliefs.astype(float), np.arange(len(found)), np.ones(len(found), bool)
    for index in np.argsort(-beliefs):
        if free[index]:
            free[index] = False
            led = twins[index] & free
            totals[index] = min(totals[index] + beliefs[led].sum(), 1.0)
            leaders[led], free[led] = index, False
    return totals, leaders
