"""Pairing measured modes with a model's, and the uniform sections that suit them best.

A model knows its frequencies only up to one factor, whose logarithm is the shift. The evidence for a pair is that of
`data/pairing.py`, less for a mode that the sensors would hardly see.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from modalfw.data.pairing import ModeTable, ShapeComparison, best_pairs, frequency_evidence
from modalfw.mechanics.elastic import (
    AXIAL,
    BEDDING,
    BENDING,
    MASS,
    PROPERTIES,
    RESTRAINT,
    SHEAR,
    TORSION,
    Skeleton,
    Solution,
)
from modalfw.mechanics.graph import Graph, supports

# All chosen.
_FAINT = 0.02  # the mean square at the sensors, over that of the whole mode, at which half such modes are found
_PRIOR_ODDS = 1.5  # nats for a pair: most measured modes are among the model's
_UNFOUND = 0.7  # nats against each plain mode of the model that nothing measured pairs with
_MODES_A_MEASURED, _MORE_MODES, _MOST_MODES = 1.3, 4, 28
# The ranges of uniform sections, as logarithms, for EA = 1 and a drawing of unit size:
_RANGES = np.log(
    [
        (1e-6, 3e-3),  # EI
        (0.2, 12),  # sideways EI over upright
        (0.1, 3),  # GJ over EI
        (0.3, 3e4),  # GA over EI
        (0.1, 30),  # a level member's EI over an upright one's
        (1, 1e7),  # the restraint of a support's rotation, over EI
        (1e-2, 3e2),  # that of the other joints
        (0.05, 0.6),  # an oblique member's EA: webs and braces are light
    ]
)
_SLENDER = np.log([1e-5, 1.3, 0.7, 3e4, 1, 1, 1e-2, 0.2])
_BEDDING, _OWN_MASS = np.log(0.1), np.log(0.05)  # over EI, and over the members' mass


class Tolerance(NamedTuple):
    """How far a measured mode usually lies from the model's, beyond its own uncertainty: for all, or by mode."""

    frequency: Any = 0.06  # relative
    shape: Any = 0.08  # 1 - MAC at the sensors

    def of(self, modes: np.ndarray) -> "Tolerance":
        return Tolerance(*(np.take(one, modes, mode="clip") for one in self))


class Pairing(NamedTuple):
    measured: np.ndarray  # [P] indices
    modelled: np.ndarray  # [P]
    shift: float  # from the model's log frequencies to log Hz
    gaps: np.ndarray  # [P] measured less modelled log frequency, after the shift
    mismatch: np.ndarray  # [P] 1 - MAC at the sensors
    evidence: float  # nats, for the model as a whole


def modes_needed(measured: float) -> int:
    return min(int(_MODES_A_MEASURED * measured) + _MORE_MODES, _MOST_MODES)


def pair_with(
    solution: Solution, table: ModeTable, tolerance: Tolerance, usual_shift: tuple[float, float] | None = None
) -> Pairing:
    """`usual_shift` is the centre and the scale of a prior."""
    readings, tolerance = solution.at_sensors[: solution.count], tolerance.of(np.arange(solution.count))
    visible = (readings**2).mean(1) * solution.lumps.sum()
    visible /= visible + _FAINT
    shapes = ShapeComparison.of(table.shapes, table.shape_stds, readings, np.zeros_like(readings))
    by_shape = shapes.evidence(tolerance.shape) + np.log(visible + 1e-9) + _PRIOR_ODDS
    gaps = table.log_frequency[:, None] - solution.log_frequency
    spread = np.hypot(table.frequency_std[:, None], tolerance.frequency)

    shifts = gaps[:3, :5].ravel()  # one of the lowest measured modes is one of the model's lowest
    evidence = frequency_evidence(gaps - shifts[:, None, None], spread) + by_shape
    gained = evidence.clip(0)
    reached = gaps[-1] > shifts[:, None]
    support = np.minimum(gained.max(1).sum(1), gained.max(2).sum(1))
    support -= _UNFOUND * (reached @ visible - len(gaps)).clip(0)
    if usual_shift:
        support -= 2 * np.log1p(((shifts - usual_shift[0]) / usual_shift[1]) ** 2 / 3)
    best = support.argmax()
    pairs = np.array(best_pairs(evidence[best]), int).reshape(-1, 2)
    measured, modelled = pairs[:, 0], pairs[:, 1]
    gaps, shift = gaps[measured, modelled], shifts[best]
    for _ in range(3 * bool(len(gaps))):  # Cauchy's location, by reweighting
        weights = 1 / (spread[measured, modelled] ** 2 + (gaps - shift) ** 2)
        shift = weights @ gaps / weights.sum()
    return Pairing(measured, modelled, shift, gaps - shift, shapes.mismatch[measured, modelled], support[best])


def ideal_evidence(table: ModeTable, tolerance: Tolerance) -> np.ndarray:
    """[M] what each measured mode would give if the model met it exactly. It grows with sensors and with precision."""
    frequency, shape = (np.median(one) for one in tolerance)
    by_shape = ShapeComparison.of(table.shapes, table.shape_stds, table.shapes, 0 * table.shape_stds).evidence(shape)
    return (
        frequency_evidence(0 * table.frequency_std, np.hypot(table.frequency_std, frequency))
        + by_shape.diagonal()
        + _PRIOR_ODDS
    )


def uniform_properties(graph: Graph, sections: np.ndarray) -> np.ndarray:
    """[parts, 7] for the eight figures of `_RANGES`."""
    bending, sideways, torsion, shear, level, clamping, restraint, web = sections
    members, joints = np.zeros((len(graph.edges), PROPERTIES)), np.zeros((len(graph.positions), PROPERTIES))
    directions = (graph.spans / graph.lengths[:, None]) ** 2
    rises, oblique = directions[:, 2], (directions.max(1) < 0.9) & (graph.degrees[graph.edges].min(1) > 2)
    own = bending + level * (1 - rises) * (rises.max() > 0.5)
    members[:, AXIAL], members[:, TORSION] = web * oblique, own + torsion
    members[:, BENDING], members[:, SHEAR] = own[:, None] + [0, sideways], own[:, None] + [shear, shear + sideways]
    joints[:, BEDDING], joints[:, MASS] = bending + _BEDDING, _OWN_MASS
    joints[:, RESTRAINT] = bending + np.where(supports(graph.fixed), max(clamping, restraint), restraint)[:, None]
    return np.vstack([members, joints])


def uniform_sections(cases: Sequence[tuple[Skeleton, ModeTable]], trials: int, rng: np.random.Generator) -> np.ndarray:
    """The likeliest that a random search finds. Its second half varies the best so far."""
    solutions: list[Solution | None] = [None] * len(cases)
    tried: list[tuple[float, np.ndarray]] = []
    for trial in range(trials):
        drawn = rng.uniform(_RANGES[:, 0], _RANGES[:, 1], len(_RANGES))
        if trial >= trials // 2:
            sections = np.where(rng.random(len(drawn)) < 0.3, drawn, tried[trial % 3][1])
        else:
            sections = np.where(rng.random(len(drawn)) < min(0.7, trial), drawn, _SLENDER)
        evidence = 0.0
        for index, (skeleton, table) in enumerate(cases):
            properties = uniform_properties(skeleton.graph, sections)
            solution = skeleton.solve(properties, modes_needed(len(table.shapes)), solutions[index], 2)
            solutions[index] = solution
            evidence += pair_with(solution, table, Tolerance()).evidence
        tried = sorted([*tried, (evidence, sections)], key=lambda one: -one[0])
    return tried[0][1]
