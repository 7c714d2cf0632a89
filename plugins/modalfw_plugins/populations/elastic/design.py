"""What the members of one design share, and how one structure stands among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from modalfw import Geometry, Mode
from modalfw.mechanics import (
    ModeTable,
    Tolerance,
    Updatable,
    Updated,
    Variability,
    boxed,
    expanded,
    ideal_evidence,
    in_metres,
    is_stick,
    updated,
)
from modalfw_plugins.populations.elastic.blueprint import Blueprint
from modalfw_plugins.populations.elastic.drawings import alike, can_be_modelled, outline
from modalfw_plugins.populations.elastic.training import SizeLine
from modalfw_plugins.populations.weak.expectation import Expectation

# All chosen.
_LEAST_FIT = 0.58  # of the members' usual fit
_FURTHEST, _FURTHEST_SPREADS = 0.25, 5  # frequencies that all lie further off than both are another design's
_LOWEST, _SAME_MODES = 6, 0.7  # so many modes should have this mean MAC with the reference's
_SHIFT_ROOM = 1.5  # the size line's spread is taken so many times, since it has tails
_STRAY = 8  # tolerances: a mode that the updated model misses by more keeps the shape from its record alone
_LEAST_STRAY = Tolerance(0.03, 0.03)
_UNSEEN_ERROR = 0.002  # tuned: what errs where no member has a sensor
_DAMAGE_DOUBT = 5  # on the error of an unusual member's shapes


class Catalogue(NamedTuple):
    """By the rank of the reference's modes."""

    known: np.ndarray  # True where the members show it
    log_damping: np.ndarray
    damping_spread: np.ndarray
    log_height: np.ndarray
    shape_error: np.ndarray  # 1 - MAC that nine in ten stay under; NaN where a record alone does as well


class Standing(NamedTuple):
    """A structure against the design."""

    model: Updatable
    updated: Updated
    table: ModeTable
    ranks: np.ndarray  # of the updated model's modes
    fit: float  # the evidence for the updated model, as a share of the most that there could be
    score: float  # of damage, or of a shift of all frequencies

    @property
    def measured_ranks(self) -> dict[int, int]:
        """The rank of each measured mode that has one, by its index."""
        pairing = self.updated.pairing
        pairs = zip(pairing.measured.tolist(), self.ranks[pairing.modelled].tolist(), strict=True)
        return {index: rank for index, rank in pairs if rank >= 0}


@dataclass(frozen=True, eq=False)
class Design:
    blueprint: Blueprint
    line: SizeLine
    tolerance: Tolerance
    stiffness: np.ndarray  # the spread of each patch's log stiffness between sound members
    catalogue: Catalogue
    usual_fit: float = 0.0
    limit: float = np.inf  # the score from which a member is unusual

    @cached_property
    def outline(self) -> np.ndarray:
        return outline(self.blueprint.reference)

    def takes(self, geometry: Geometry) -> bool:
        """Whether the drawing may be of this design."""
        return _takes(self, geometry)

    def variability(self, geometry: Geometry) -> Variability:
        shift, spread = self.line.at(self.blueprint.relative_size(geometry))
        return Variability(self.stiffness, self.tolerance, (shift, _SHIFT_ROOM * spread))

    def standing(self, geometry: Geometry, table: ModeTable) -> Standing | None:
        """For modes in rising frequency. None if they are nothing like the model's."""
        return _remembered(self, geometry, _Keyed(b"".join(column.tobytes() for column in table), table))

    def _standing(self, geometry: Geometry, table: ModeTable) -> Standing | None:
        model, usual = self.blueprint.model(geometry), self.variability(geometry)
        if not len(table.shapes) or not (found := updated(model, table, usual)):
            return None
        assert usual.shift
        solution, pairing = found.solution, found.pairing
        if (offset := abs(found.shift - usual.shift[0])) > max(_FURTHEST, _FURTHEST_SPREADS * usual.shift[1]):
            return None
        within = table.log_frequency < solution.log_frequency[-2:].mean() + pairing.shift
        within[pairing.measured] = True
        fit = pairing.evidence / ideal_evidence(table, usual.loose).clip(1)[within].sum()
        score = max(found.damage.score, offset / usual.shift[1])
        ranks, likeness = self.blueprint.ranks(solution)
        # The network can serve two designs at once, but their modes would not be the same modes.
        fit *= min(likeness[pairing.modelled[:_LOWEST]].mean() / _SAME_MODES, 1) ** 4
        return Standing(model, found, table, ranks, fit, score)

    def includes(self, fit: float) -> bool:
        return fit > _LEAST_FIT * self.usual_fit

    def place(self, geometry: Geometry, in_graph: np.ndarray) -> tuple[float, float, float]:
        """In metres, and on the drawing even if the model has a box round it."""
        x, y, z = in_metres(boxed(geometry, self.blueprint.hand), in_graph).clip(
            geometry.nodes.min(0), geometry.nodes.max(0)
        )
        return x, y, z

    def expectation(self, geometry: Geometry, standing: Standing | None) -> tuple[Expectation, np.ndarray, float]:
        """Of a member's modes that the population knows; their ranks; and the spread of their common shift."""
        shift, spread = self.line.at(self.blueprint.relative_size(geometry))
        if standing:
            solution, ranks, shift = standing.updated.solution, standing.ranks, standing.updated.pairing.shift
        else:
            ranks = self.blueprint.ranks(solution := self.blueprint.model(geometry).solution)[0]
        modes = np.flatnonzero((ranks >= 0) & self.catalogue.known[ranks])
        _, log_damping, damping_spread, log_height, _ = (column[ranks[modes]] for column in self.catalogue)
        scatter, mismatch = (one / 2 for one in self.variability(geometry).loose.of(modes))
        # Two modes mix by about their scatter over their gap, which no model of the design can tell.
        gaps = np.abs(solution.log_frequency[modes, None] - solution.log_frequency) + np.eye(solution.count)[modes]
        mismatch = mismatch + (scatter / np.maximum(gaps.min(1), scatter)) ** 2 / 2
        frequency, shapes = solution.log_frequency[modes] + shift, solution.at_sensors[modes]
        expected = Expectation(frequency, scatter, log_damping, damping_spread, log_height, mismatch, shapes)
        return expected.at(shapes), ranks[modes], spread

    def modes(self, geometry: Geometry, numbers: np.ndarray) -> tuple[Mode, ...]:
        """Those that the population knows, as a sound member with this drawing has them. `numbers` go by rank."""
        model, shift = self.blueprint.model(geometry), self.line.at(self.blueprint.relative_size(geometry))[0]
        solution, modes = model.solution, []
        for mode, rank in enumerate(self.blueprint.ranks(solution)[0]):
            if rank >= 0 and self.catalogue.known[rank]:
                shape = solution.shapes[mode, model.graph.joint_of[: len(geometry.nodes)]]
                shape = shape / (shape.flat[np.abs(shape).argmax()] or 1.0)
                figures = np.exp([solution.log_frequency[mode] + shift, self.catalogue.log_damping[rank]]).tolist()
                modes.append(
                    Mode(
                        figures[0],
                        figures[1],
                        geometry.at_sensors(shape),
                        shape=shape,
                        population_mode=int(numbers[rank]),
                    )
                )
        return tuple(modes)

    def shapes(self, standing: Standing, nodes: int) -> dict[int, np.ndarray]:
        """[N,3] for each measured mode that the updated model meets, by its index."""
        (solution, pairing, *_), table = standing.updated, standing.table
        shapes = {}
        for index, mode, gap, mismatch in zip(
            pairing.measured, pairing.modelled, pairing.gaps, pairing.mismatch, strict=True
        ):
            values, stds = table.shapes[index], table.shape_stds[index]
            usual = self.tolerance.of(mode)
            stray = Tolerance(*np.maximum(_STRAY * np.array(usual), _LEAST_STRAY))
            noise = np.nansum(stds**2 + 0 * values) / np.nansum(values**2)
            if abs(gap) < stray.frequency + 3 * table.frequency_std[index] and mismatch < stray.shape + _STRAY * noise:
                shape = expanded(solution, mode, values, stds, max(usual.shape, mismatch - 2 * noise) / 4)
                shapes[int(index)] = shape[solution.skeleton.graph.joint_of[:nodes]]
        return shapes

    def with_shapes(self, geometry: Geometry, modes: Sequence[Mode]) -> dict[int, tuple[np.ndarray, float]]:
        """The shape and its least MAC, for each mode on which the design beat the shape encoder."""
        order = np.argsort([mode.frequency_hz for mode in modes])
        standing = self.standing(geometry, ModeTable.of([modes[index] for index in order], len(geometry.sensor_nodes)))
        if not standing:
            return {}
        errors = self.catalogue.shape_error * (_DAMAGE_DOUBT if standing.score > self.limit else 1)
        ranks = standing.measured_ranks
        return {
            int(order[index]): (shape * geometry.observed_axes, 1 / (1 + _UNSEEN_ERROR + errors[ranks[index]]))
            for index, shape in self.shapes(standing, len(geometry.nodes)).items()
            if index in ranks and np.isfinite(errors[ranks[index]])
        }


@dataclass(frozen=True)
class _Keyed:
    key: bytes
    table: ModeTable = field(compare=False)


@lru_cache(maxsize=2)  # a record's modes are revised, and then given their shapes
def _remembered(design: Design, geometry: Geometry, keyed: _Keyed) -> Standing | None:
    return design._standing(geometry, keyed.table)


@lru_cache(maxsize=2)
def _takes(design: Design, geometry: Geometry) -> bool:
    fits = len(geometry.nodes) > 2 and (not design.blueprint.hand or is_stick(geometry))
    return fits and can_be_modelled(geometry) and bool(alike(outline(geometry), design.outline))
