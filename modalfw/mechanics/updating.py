"""Model updating: how one structure's stiffness differs from a model's, and where it is damaged.

The log stiffness changes by a sum of patches, with Gaussian weights x. To first order, the misfits of the paired log
frequencies and shapes, each over its standard deviation, are r = A x + e. So r has the covariance C = A V A' + I, and
the posterior mean of x is V A' C^-1 r. The shift of all frequencies is one more weight.

Damage adds d times one patch, whose column of A is a. Its evidence follows from a' C^-1 r and a' C^-1 a. The score
is the root of what the likeliest patch takes off the cost, -2 ln p. In that cost each mode's misfit follows Student's
distribution, so that one wrongly identified mode does not pass for damage.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modalfw.data.pairing import ModeTable
from modalfw.mechanics.correlation import Pairing, Tolerance, pair_with
from modalfw.mechanics.elastic import MASS, PROPERTIES, Solution
from modalfw.mechanics.graph import Graph
from modalfw.mechanics.patches import Patches, aligned_positions, at_parts

# All chosen.
_DAMAGE, _DAMAGE_SPREAD = -0.5, 0.5  # the prior of d
_LOCAL = 0.3  # the largest radius of a patch of damage
_SUSPECT = 3.0  # from this score, updating allows for damage
_ELSEWHERE = 0.003  # a suspect structure's chance of damage in any other patch
_STEPS = 3  # of Gauss-Newton, for a suspect structure
_MOST_STEP = 1.0  # in a part's log stiffness
_FREEDOMS = np.array([12, 4])  # of Student's distribution, for the misfit of a frequency and of a shape
_LOOSE = 3  # pairing allows this many tolerances, since damage moves the modes
_CLOSEST = 0.03  # relative gap in squared frequency, under which modes mix freely
_STIFFNESSES = np.arange(PROPERTIES) != MASS


class Variability(NamedTuple):
    """How sound structures differ from the model."""

    stiffness: float | np.ndarray  # the standard deviation of each patch's weight
    tolerance: Tolerance  # what the patches leave
    shift: tuple[float, float] | None = None  # the usual shift, and its standard deviation

    @property
    def loose(self) -> Tolerance:
        """For pairing, before the stiffness is known."""
        (frequency, shape), own = self.tolerance, np.median(self.stiffness) / 4
        return Tolerance(_LOOSE * np.hypot(frequency, own), _LOOSE * shape + own)


class Damage(NamedTuple):
    score: float
    odds: np.ndarray  # [Q] the chance that it lies in each patch


@dataclass(frozen=True, eq=False)
class Misfit:
    """The linear model, in standard deviations. Its rows go by mode: the frequency, then each sensor."""

    residuals: np.ndarray  # [M, 1 + S]
    slopes: np.ndarray  # [M, 1 + S, Q + 1], where the last column is the shift
    freedoms: np.ndarray  # [M, 2] of each frequency and shape

    @classmethod
    def of(
        cls,
        solution: Solution,
        modes: np.ndarray,
        table: ModeTable,
        expected: ModeTable,
        patterns: np.ndarray,
        tolerance: Tolerance,
    ) -> "Misfit":
        """The rows of `table` against those of `expected`, which are the solution's `modes` or stand for them."""
        tolerance = tolerance.of(modes)
        known = np.isfinite(table.shapes) & np.isfinite(expected.shapes)
        (measured, size), (usual, _), (modelled, reach) = (
            _unit(np.where(known, shapes, 0)) for shapes in (table.shapes, expected.shapes, solution.at_sensors[modes])
        )
        usual, measured = (np.where((one * modelled).sum(1, keepdims=True) < 0, -one, one) for one in (usual, measured))
        slopes = np.pad(solution.slopes(modes, patterns), ((0, 0), (0, 0), (0, 1)))
        slopes[:, 0, -1] = 1
        turns = slopes[:, 1:] * (known / reach)[..., None]
        slopes[:, 1:] = turns - modelled[..., None] * (modelled[:, None] @ turns)  # a shape has no scale
        misses = measured - usual * (measured * usual).sum(1, keepdims=True)
        freedoms = np.maximum(known.sum(1), 1)
        errors = (
            np.where(known, table.shape_stds / size, 0) ** 2 + (tolerance.shape / np.maximum(freedoms - 1, 1))[:, None]
        )
        stds = np.c_[np.hypot(table.frequency_std, tolerance.frequency), np.sqrt(errors)]
        residuals = np.c_[table.log_frequency - expected.log_frequency, misses]
        return cls(residuals / stds, slopes / stds[..., None], np.c_[np.ones(len(modes)), freedoms - 1])

    def fitted(self, variances: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
        """The likeliest x, for a model that stands at `start`, and its cost. A mode that fits badly gets less say."""
        residuals, trust = self.residuals + self.slopes @ start, np.ones((len(self.residuals), 1))
        for _ in range(3):
            slopes = (self.slopes * trust[..., None]).reshape(-1, len(variances))
            weights = _whitened(slopes, variances, (residuals * trust).reshape(-1, 1))[:, 0] @ slopes * variances
            left = np.add.reduceat((residuals - self.slopes @ weights) ** 2, [0, 1], axis=1)
            trust = np.sqrt((_FREEDOMS + self.freedoms) / (_FREEDOMS + left)).repeat([1, residuals.shape[1] - 1], 1)
        return weights, ((_FREEDOMS + self.freedoms) * np.log1p(left / _FREEDOMS)).sum() + weights**2 @ (1 / variances)

    def pulls(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[Q] a' C^-1 r and a' C^-1 a of each patch."""
        slopes = self.slopes.reshape(-1, len(variances))
        whitened = _whitened(slopes, variances, slopes[:, :-1])
        return self.residuals.ravel() @ whitened, (slopes[:, :-1] * whitened).sum(0)

    def damage(self, variances: np.ndarray, local: np.ndarray) -> Damage:
        """The test, over the patches that are `local` [Q]."""
        pulls, precisions = self.pulls(variances)
        total = precisions + _DAMAGE_SPREAD**-2
        evidence = np.where(local, (pulls + _DAMAGE / _DAMAGE_SPREAD**2) ** 2 / total - np.log(total), -np.inf) / 2
        odds, start = np.exp(evidence - evidence.max()), np.zeros(len(variances))
        damaged = variances + (np.arange(len(variances)) == odds.argmax()) * (_DAMAGE**2 + _DAMAGE_SPREAD**2)
        gain = self.fitted(variances, start)[1] - self.fitted(damaged, start)[1]
        return Damage(float(np.sqrt(max(gain, 0))), odds / odds.sum())


@dataclass(frozen=True, eq=False)
class Updatable:
    """A solved elastic model, with the patches in which a structure may differ from it."""

    properties: np.ndarray  # [parts, 7]
    solution: Solution
    patches: Patches

    @property
    def graph(self) -> Graph:
        return self.solution.skeleton.graph

    @cached_property
    def patterns(self) -> np.ndarray:
        """[parts, Q]"""
        return self.patches.at(at_parts(self.graph, aligned_positions(self.graph)))

    @property
    def local(self) -> np.ndarray:
        """[Q] the patches in which damage may lie."""
        return self.patches.radii <= _LOCAL

    def changed(self, change: np.ndarray) -> Solution:
        """The modes when the parts' log stiffness changes by [parts]."""
        properties = self.properties + np.outer(change, _STIFFNESSES)
        return self.solution.skeleton.solve(properties, self.solution.count, self.solution, 2)

    def misfit(self, solution: Solution, table: ModeTable, pairing: Pairing, usual: Variability) -> Misfit:
        paired, modes = table.pick(pairing.measured), pairing.modelled
        shift = usual.shift[0] if usual.shift else pairing.shift
        expected = paired._replace(
            log_frequency=solution.log_frequency[modes] + shift, shapes=solution.at_sensors[modes]
        )
        return Misfit.of(solution, modes, paired, expected, self.patterns, usual.tolerance)

    def variances(self, usual: Variability) -> np.ndarray:
        """[Q + 1] the diagonal of V."""
        return np.r_[np.full(len(self.patches.radii), usual.stiffness), usual.shift[1] if usual.shift else 1] ** 2

    def damage(self, misfit: Misfit, usual: Variability) -> Damage:
        return misfit.damage(self.variances(usual), self.local)

    def place(self, damage: Damage) -> np.ndarray:
        """[3] the middle of the likeliest patch, in the graph's coordinates."""
        graph = self.graph
        heights = graph.lengths * self.patterns[: len(graph.edges), damage.odds.argmax()] ** 2
        return heights @ graph.positions[graph.edges].mean(1) / heights.sum()


class Updated(NamedTuple):
    solution: Solution
    pairing: Pairing
    damage: Damage  # against the model as it was
    shift: float  # likewise


def updated(model: Updatable, table: ModeTable, usual: Variability, steps: int = 1) -> Updated | None:
    """The model nearest to a structure's measured modes, or None if none of them pairs with it.

    Damage can move a mode too far to be paired at first, so a broader start is tried where that may have happened.
    """
    fit = _updated(model, table, usual, steps, usual.loose)
    if fit and fit.damage.score < _SUSPECT and fit.pairing.measured[-1] == len(fit.pairing.measured) - 1:
        return fit
    broad = Tolerance(*map(np.maximum, usual.loose, Tolerance()))
    fits = filter(None, (fit, _updated(model, table, usual, steps, broad)))
    return max(fits, key=lambda one: one.pairing.evidence, default=None)


def _updated(model: Updatable, table: ModeTable, usual: Variability, steps: int, first: Tolerance) -> Updated | None:
    solution, variances = model.solution, model.variances(usual)
    pairing = pair_with(solution, table, first, usual.shift)
    if not len(pairing.measured):
        return None
    misfit = model.misfit(solution, table, pairing, usual)
    damage, shift = model.damage(misfit, usual), pairing.shift
    if damage.score > _SUSPECT:
        variances[:-1] += (damage.odds + _ELSEWHERE * model.local) * (_DAMAGE**2 + _DAMAGE_SPREAD**2)
        steps = max(steps, _STEPS)
    weights = np.zeros(len(variances))
    for left in reversed(range(steps)):
        step = misfit.fitted(variances, np.r_[weights[:-1], 0])[0] - weights
        weights += step / max(np.abs(model.patterns @ step[:-1]).max() / _MOST_STEP, 1)
        solution = model.changed(model.patterns @ weights[:-1])
        pairing = pair_with(solution, table, first if left else usual.loose, usual.shift)
        if not len(pairing.measured):
            return None
        if left:
            misfit = model.misfit(solution, table, pairing, usual)
    return Updated(solution, pairing, damage, shift)


def expanded(solution: Solution, mode: int, values: np.ndarray, stds: np.ndarray, mismatch: float) -> np.ndarray:
    """[J, 3] a mode, mixed with the others until it meets the readings [S] as closely as their `stds` ask.

    By perturbation, mode j enters with a variance that goes as (l_i / (l_j - l_i))^2. Those together give the usual
    `mismatch`, 1 - MAC. A reading of NaN is left out.
    """
    known = np.isfinite(values)
    readings, (values, size) = solution.at_sensors[:, known], _unit(values[known])
    gaps = (solution.squares - solution.squares[mode]) / solution.squares[mode]
    variances = mismatch / (gaps**2 + _CLOSEST**2)
    variances[mode] = 1 / _CLOSEST**2
    variances *= 1 / (readings[mode] @ readings[mode] + 1e-200)
    covariance = readings.T * variances @ readings + np.diag((stds[known] / size) ** 2 + 1e-8)
    mix = variances * (readings @ np.linalg.solve(covariance, values))
    return solution.skeleton.on_joints(solution.vectors @ mix[:, None])[0]


def _unit(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.sqrt((shapes**2).sum(-1, keepdims=True)) + 1e-100
    return shapes / sizes, sizes


def _whitened(slopes: np.ndarray, variances: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """C^-1 `columns`, by the smaller of two systems (Woodbury)."""
    if len(slopes) <= len(variances):
        return np.linalg.solve(slopes * variances @ slopes.T + np.eye(len(slopes)), columns)
    return columns - slopes @ np.linalg.solve(slopes.T @ slopes + np.diag(1 / variances), slopes.T @ columns)
