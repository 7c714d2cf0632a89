"""Trying a layout out: its sensors read the planned modes, and the engine infers the shapes.

That tells how sure the shapes will be. Where a model's modes are given, it also chooses, since the shape encoder does
not know that model: first among layouts designed under priors that vary at random, and then among moves of one sensor.
For a bare drawing, a choice by rehearsal is no better than the design's own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode, mac
from modalfw.pipeline.engine import Engine
from modalfw.studies.placement.design import NOISE, best_layout
from modalfw.studies.placement.structures import Structures

# All chosen.
_DAMPING = 0.01  # it only tells the encoder which modes overlap
_RIVALS, _MOVES, _FEW_SENSORS = 15, 32, 32  # so many layouts and moves are tried, of up to so many sensors
_VARIETY = 1.0  # the deviation of the logarithms of the rivals' prior variances
_WORTHWHILE = 0.05  # the least gain of a move, as a share of the root error; a smaller one may be the model's own error
_TINY = 1e-9  # a reading, so that no mode is zero at every sensor


class Rehearsal(NamedTuple):
    candidates: Geometry
    structures: Structures
    engine: Engine

    def layout(self, kept: int, count: int) -> list[int]:
        """The first `kept` candidates, and others up to `count` in all; in rising order."""
        prior, rng = self.structures.prior, np.random.default_rng(0)
        places = self.candidates.nodes[self.candidates.sensor_nodes]
        rivals = {best_layout(prior, kept, count)}
        if not self.structures.given or count > _FEW_SENSORS or count in (kept, len(places)):
            return list(*rivals)
        for structure in np.resize(range(len(prior.weights)), _RIVALS):
            one = prior.of([structure])
            variances = rng.lognormal(0, _VARIETY, one.variances.shape) * one.variances
            rivals.add(best_layout(one._replace(variances=variances), kept, count))
        error, best = min((self._error(one), list(one)) for one in rivals)
        for mover in np.resize(range(kept, count), _MOVES):
            free = np.setdiff1d(range(len(places)), best)
            distances = np.linalg.norm(places[free] - places[best[mover]], axis=1)
            rank = int(rng.exponential(len(free) / count / 2)) % len(free)  # usually within this sensor's own share
            moved = [*best[:mover], int(free[distances.argsort(kind="stable")[rank]]), *best[mover + 1 :]]
            if (tried := self._error(moved)) < (1 - _WORTHWHILE) * error:
                error, best = tried, moved
        return sorted(best)

    def least_macs(self, sensors: Sequence[int]) -> list[float | None]:
        """[M] what the engine states from noisy readings, as the median over the structures."""
        weights, rng = self.structures.prior.weights, np.random.default_rng(0)
        stated: list[list[float]] = [[] for _ in weights.T]
        for index in np.flatnonzero(weights.any(1)).tolist():
            noise = rng.normal(0, np.sqrt(NOISE), (len(stated), len(sensors)))
            for row, mode in self._inferred(sensors, index, noise).items():
                stated[row] += [] if mode.least_mac is None else [mode.least_mac]
        return [float(np.median(column)) if column else None for column in stated]

    def _error(self, sensors: Sequence[int]) -> float:
        """The sum of the modes' root errors. Readings are exact, lest one draw of noise choose; its share is added."""
        shapes = self.structures.strayed[0]
        readings = self.candidates.pick(list(sensors)).at_sensors(shapes)
        by_noise = NOISE / ((readings**2).mean(1) + NOISE)
        return sum(
            abs(1 - mac(np.asarray(mode.shape).ravel(), shapes[row].ravel()) + by_noise[row]) ** 0.5
            for row, mode in self._inferred(sensors, 0, 0.0).items()
        )

    def _inferred(self, sensors: Sequence[int], index: int, noise: np.ndarray | float) -> dict[int, Mode]:
        """The wanted modes of one structure, by their rows."""
        geometry, structures = self.candidates.pick(list(sensors)), self.structures
        readings = geometry.at_sensors(structures.strayed[index]) + noise
        modes = {
            row: Mode(
                structures.frequencies[index, row],
                _DAMPING,
                readings[row] + _TINY,
                sensor_shape_std=np.full(len(sensors), np.sqrt(NOISE) / (np.abs(readings[row]).max() + _TINY)),
                population_mode=int(structures.population_modes[row]) or None,
            )
            for row in np.flatnonzero(structures.prior.weights[index]).tolist()
        }
        return dict(zip(modes, self.engine.expand(geometry, tuple(modes.values())), strict=True))
