"""From beliefs to verdicts. Fixed limits are the baseline for the network, and word its refusals."""

from typing import NamedTuple

import numpy as np

from modalfw import mac
from modalfw_plugins.decomposers.set_transformer.candidates import Candidates
from modalfw_plugins.decomposers.set_transformer.features import OF_POLE


class Limit(NamedTuple):
    measure: str
    side: int  # +1 if more than the value speaks against a mode
    value: float
    reason: str
    window: int = 0  # of a spectrum, by `WINDOW_EDGES`


# Tuned: the measures and values of a greedy search for the fewest errors on simulated records.
_LIMITS = (
    Limit("significance", -1, 1.43, "hardly stronger than noise"),
    Limit("damping", +1, 0.075, "too broad for a mode"),
    Limit("collinearity", -1, 0.5, "its sensors do not move in phase"),
    Limit("likeness", -1, 0.84, "its shape changes with the model's order"),
    Limit("share", -1, 0.002, "a negligible part of the motion at its frequency"),
    Limit("along", +1, 0.66, "the spectrum does not fall away below it", 2),
    Limit("along", +1, 1.3, "the spectrum does not fall away above it", 6),
    Limit("in all", +1, 13, "it lies in the skirt of a stronger peak", 3),
    Limit("in all", -1, 2.3e-4, "it lies on the edge of a filter", 7),
)
_OTHERWISE = "the evidence for it is weak beside that for its neighbours"

# The signs of a peak of the load, which `forcing` explains. Tuned on simulated walkers and rotors.
_LEAST_SIGNIFICANCE, _LEAST_PEAK = 1.0, 2.0  # under these, a candidate is no peak of anything
_SIGNS = (
    Limit("passing locking", +1, 0.4, "its phase follows a multiple of a lower peak's"),
    Limit("radial share", -1, 0.4, "its frequency wanders while its amplitude holds"),
    Limit("least persistence", -1, 1.5, "it comes and goes"),
    Limit("novelty 2", -1, 0.1, "its shape is that of its neighbours"),
)
_OVERTONE_HEIGHT, _SURE = 0.1, 0.8  # over its leader's, and the belief that overrules it; tuned on measured decays
_TONE_DAMPING = 5e-4  # chosen
_TWIN_DISTANCE, _TWIN_MAC = 0.05, 0.75  # tuned


def objections(found: Candidates) -> np.ndarray:
    """[P, limits] how far past each limit a candidate is, on the network's scale; negative where it is within it."""
    columns = []
    for limit in _LIMITS:
        scale, values = OF_POLE[limit.measure], found.measures[limit.measure].reshape(len(found), -1)[:, limit.window]
        columns.append(limit.side * (scale(values) - scale(np.array(limit.value))))
    return np.column_stack(columns)


def signs_of_load(found: Candidates) -> np.ndarray:
    """[P, signs] True where a clear peak shows that sign of being forced."""
    clear = (found.measures["significance"] > _LEAST_SIGNIFICANCE) & (
        found.measures["overall persistence"] > _LEAST_PEAK
    )
    return np.column_stack([clear & (sign.side * (found.measures[sign.measure] - sign.value) > 0) for sign in _SIGNS])


def likely_overtones(found: Candidates, beliefs: np.ndarray) -> np.ndarray:
    """[P] True for the unsure peaks that follow a far taller one.

    The gate lets unsure poles through for the estimator to judge. It cannot judge these, which are clear peaks.
    """
    locked = found.measures["passing locking"] > _SIGNS[0].value
    return locked & (found.measures["over leader"] < _OVERTONE_HEIGHT) & (beliefs < _SURE)


def tones(found: Candidates) -> np.ndarray:
    """[P] True for the peaks of the load that are surely sharper than a mode."""
    return signs_of_load(found).any(1) & (found.damping + 2 * found.deviation < _TONE_DAMPING)


def passes_limits(found: Candidates) -> np.ndarray:
    """[P] the verdict without a network. Few sensors or a passing load give modes some signs too, but seldom these."""
    _, wanders, _, borrows_shape = signs_of_load(found).T
    forced = wanders & borrows_shape & (found.measures["sensors"] > 2)
    return (objections(found).max(1) <= 0) & ~forced


def reasons(found: Candidates) -> list[str]:
    """For each candidate, what speaks most against it."""
    worded = []
    for past, signs in zip(objections(found), signs_of_load(found), strict=True):
        if signs.sum() > (past.max() > 0):
            worded.append(f"a peak of the load: {' and '.join(_SIGNS[i].reason for i in np.flatnonzero(signs)[:2])}")
        else:
            worded.append(_LIMITS[past.argmax()].reason if past.max() > 0 else _OTHERWISE)
    return worded


def pooled(found: Candidates, beliefs: np.ndarray, gate: float) -> tuple[np.ndarray, np.ndarray]:
    """[P] the beliefs, with those under the gate added to that of their likeliest twin; and [P] that twin's index.

    A mode that drifts or is not quite linear splits into several poles, which then share one mode's worth of belief.
    """
    near = np.abs(np.log(found.cycles[:, None] / found.cycles)) < _TWIN_DISTANCE
    twins = near & (mac(found.shapes, found.shapes) > _TWIN_MAC) & (beliefs < gate)
    totals, leaders, free = beliefs.astype(float), np.arange(len(found)), np.ones(len(found), bool)
    for index in np.argsort(-beliefs):
        if free[index]:
            free[index] = False
            led = twins[index] & free
            totals[index] = min(totals[index] + beliefs[led].sum(), 1.0)
            leaders[led], free[led] = index, False
    return totals, leaders
