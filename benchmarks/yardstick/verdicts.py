"""Whether a mode's `doubts` and `confidence` tell the true modes from the spurious ones."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .scoring import Figures, match
from .survey import Arrays
from .workspace import Stored

CONFIDENCE_EDGES = 0, 0.5, 0.7, 0.9, 0.99, 1


class Verdict(NamedTuple):
    true: bool  # it matches a true mode, scored or not
    doubted: bool
    confidence: float | None


class Band(NamedTuple):
    """The modes whose confidence is above `low`, and at most `high`."""

    low: float
    high: float
    modes: int
    confidence_pct: float  # the mean
    true_pct: float


def verdicts(outcomes: Iterable[tuple[Arrays, Stored | None]]) -> list[Verdict]:
    """One for each reported mode."""
    judged = []
    for truth, result in outcomes:
        modes = result["modes"] if result else []
        true = match(truth, modes).values()
        judged += [Verdict(j in true, bool(mode.get("doubts")), mode.get("confidence")) for j, mode in enumerate(modes)]
    return judged


def doubt_figures(judged: list[Verdict]) -> Figures:
    shares = {
        "undoubted_true_pct": [mode.true for mode in judged if not mode.doubted],
        "true_undoubted_pct": [not mode.doubted for mode in judged if mode.true],
    }
    return {key: 100 * float(np.mean(hits)) for key, hits in shares.items() if hits}


def calibration(judged: list[Verdict]) -> list[Band]:
    """Confidence is calibrated where its mean in each band is the share of true modes there."""
    bands = []
    for low, high in pairwise(CONFIDENCE_EDGES):
        within = [(mode.confidence, mode.true) for mode in judged if mode.confidence and low < mode.confidence <= high]
        if within:
            bands.append(Band(low, high, len(within), *100 * np.mean(within, axis=0)))
    return bands
