"""From beliefs to verdicts. Fixed limits are the baseline for the network, and word its refusals."""

from typing import NamedTuple

import numpy as np

from modalfw import mac
from modalfw_plugins.decomposers.set_transformer.candidates import Candidates
from modalfw_plugins.decomposers.set_transformer.features import OF_POLE
from modalfw_plugins.limits import is_sharp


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
_SCALED_LIMITS = np.array([OF_POLE[limit.measure](np.array(limit.value)) for limit in _LIMITS])
_OTHERWISE = "the evidence for it is weak beside that for its neighbours"

# The signs of a peak of the load, which `forcing` explains. Tuned on the yardstick's walkers and rotors, seed 1.
_LEAST_SIGNIFICANCE, _LEAST_PEAK = 1.0, 2.0  # under these, a candidate is no peak of anything
_SIGNS = (
    Limit("passing locking", +1, 0.4, "its phase follows a multiple of a lower peak's"),
    Limit("radial share", -1, 0.4, "its frequency wanders while its amplitude holds"),
    Limit("least persistence", -1, 1.5, "it comes and goes"),
    Limit("novelty 2", -1, 0.1, "its shape is that of its neighbours"),
)
# An overtone's height over its leader's, and the belief that overrules it. Tuned on measured decays.
_OVERTONE_HEIGHT, _OVERRULING = 0.1, 0.8
_TWIN_DISTANCE, _TWIN_MAC = 0.05, 0.75  # tuned


def objections(found: Candidates) -> np.ndarray:
    """[P, limits] how far past each limit a candidate is, on the network's scale; negative where it is within it."""
    columns = [
        OF_POLE[limit.measure](found.measures[limit.measure].reshape(len(found), -1)[:, limit.window])
        for limit in _LIMITS
    ]
    return (np.array(columns).T - _SCALED_LIMITS) * [limit.side for limit in _LIMITS]


def signs_of_load(found: Candidates) -> np.ndarray:
    """[P, signs] True where a clear peak shows that sign of being forced."""
    clear = (found.measures["significance"] > _LEAST_SIGNIFICANCE) & (
        found.measures["overall persistence"] > _LEAST_PEAK
    )
    values = np.array([found.measures[sign.measure] for sign in _SIGNS]).T
    return clear[:, None] & ((values - [sign.value for sign in _SIGNS]) * [sign.side for sign in _SIGNS] > 0)


def likely_overtones(found: Candidates, beliefs: np.ndarray) -> np.ndarray:
    """[P] True for the unsure peaks that follow a far taller one.

    The gate lets unsure poles through for the estimator to judge. It cannot judge these, which are clear peaks.
    """
    locked = found.measures["passing locking"] > _SIGNS[0].value
    return locked & (found.measures["over leader"] < _OVERTONE_HEIGHT) & (beliefs < _OVERRULING)


def tones(found: Candidates, signs: np.ndarray) -> np.ndarray:
    """[P] True for the peaks with `signs_of_load` that are surely sharper than a mode."""
    return signs.any(1) & is_sharp(found.damping, found.deviation)


def passes_limits(found: Candidates) -> np.ndarray:
    """[P] the verdict without a network. Few sensors or a passing load give modes some signs too, but seldom these."""
    _, wanders, _, borrows_shape = signs_of_load(found).T
    forced = wanders & borrows_shape & (found.measures["sensors"] > 2)
    return (objections(found).max(1) <= 0) & ~forced


def reason(objections: list[float], signs: list[bool]) -> str:
    """What speaks most against a candidate, from its rows of `objections` and `signs_of_load`."""
    most, shown = max(objections), [sign.reason for sign, holds in zip(_SIGNS, signs, strict=True) if holds]
    if len(shown) > (most > 0):
        return f"a peak of the load: {' and '.join(shown[:2])}"
    return _LIMITS[objections.index(most)].reason if most > 0 else _OTHERWISE


def pooled(found: Candidates, beliefs: np.ndarray, gate: float) -> tuple[np.ndarray, np.ndarray]:
    """[P] the beliefs, with those under the gate added to that of their likeliest twin; and [P] that twin's index.

    A mode that drifts or is not quite linear splits into several poles, which then share one mode's worth of belief.
    """
    near = np.abs(np.log(found.cycles[:, None] / found.cycles)) < _TWIN_DISTANCE
    twins = near & (mac(found.shapes, found.shapes) > _TWIN_MAC) & (beliefs < gate)
    totals, leaders, free = beliefs.tolist(), list(range(len(found))), set(range(len(found)))
    for index in np.argsort(-beliefs).tolist():
        if index in free:
            free.remove(index)
            for led in free.intersection(twins[index].nonzero()[0].tolist()):
                totals[index], leaders[led] = min(totals[index] + totals[led], 1.0), index
                free.remove(led)
    return np.array(totals), np.array(leaders)
