"""A test that needs no truth, for measured records under ambient load: do a record's two halves give the same modes?

A mode recurs if the other half has one within 3 %, at a MAC over 0.7.
"""

from collections.abc import Iterable
from math import hypot

import numpy as np

from .scoring import DEVIATIONS_95, LEAST_MAC, Figures, mac
from .workspace import Stored

MOST_OFFSET = 0.03
VALUES = {"frequency": ("frequency_hz", "frequency_std_hz"), "damping": ("damping_ratio", "damping_std")}


def twin(mode: Stored, others: list[Stored]) -> Stored | None:
    def offset(other: Stored) -> float:
        return abs(other["frequency_hz"] / mode["frequency_hz"] - 1)

    alike = [other for other in others if mac(other["sensor_shape"], mode["sensor_shape"]) > LEAST_MAC]
    return min((other for other in alike if offset(other) < MOST_OFFSET), key=offset, default=None)


def score(halves: Iterable[tuple[list[Stored], list[Stored]]]) -> Figures:
    """Of the modes without doubts: how many recur, and how often the two 95 % intervals agree."""
    signed = [
        (mode, twin(mode, others))
        for first, second in halves
        for modes, others in ((first, second), (second, first))
        for mode in modes
        if not mode["doubts"]
    ]
    pairs = [(a, b) for a, b in signed if b]
    figures = {"recurring": len(pairs), "recurring_pct": 100 * len(pairs) / max(len(signed), 1)}
    for name, (value, std) in VALUES.items() if pairs else ():
        agree = [abs(a[value] - b[value]) < DEVIATIONS_95 * hypot(a[std] or 0, b[std] or 0) for a, b in pairs]
        figures[f"{name}_agrees_pct"] = 100 * float(np.mean(agree))
    return figures
