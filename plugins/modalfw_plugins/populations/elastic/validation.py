"""Whether a design gives better shapes than each record alone, judged without labels.

Some places are hidden from the first part of training, in every member that has a sensor there. Both ways of inferring
a shape then get the other sensors, and are asked for the hidden one. That error tracks the error on all nodes, even
where all members have their sensors in the same places.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modalfw import Geometry, Mode
from modalfw.mechanics import ModeTable, aligned_positions, graph_of
from modalfw_plugins.populations.elastic.design import Design
from modalfw_plugins.populations.summaries import Summary

Expand = Callable[[Geometry, tuple[Mode, ...]], tuple[Mode, ...]]

# All chosen.
_CELLS, _HIDDEN_SHARE = 10, 0.2  # places along each axis, and the share of them that is hidden
_FLOOR = 1e-4  # under this, an error is no better than another
_NEEDED_GAIN = np.log(1.3)
_POOLING = 5  # a mode's own gain is weighed against that of all modes, which counts as so many readings


class HiddenErrors(NamedTuple):
    """Squared errors at hidden sensors, over the mode's mean square."""

    ranks: np.ndarray
    together: np.ndarray
    alone: np.ndarray

    def shape_errors(self, count: int) -> np.ndarray:
        """[count] for the catalogue."""
        gains, errors = np.log((self.alone + _FLOOR) / (self.together + _FLOOR)), np.full(count, np.nan)
        if len(gains) < _POOLING or gains.mean() - gains.std() / np.sqrt(len(gains)) < _NEEDED_GAIN:
            return errors
        for rank in range(count):
            own = self.ranks == rank
            if gains[own].sum() + _POOLING * gains.mean() > _NEEDED_GAIN * (own.sum() + _POOLING):
                errors[rank] = np.quantile(self.together[own] if own.sum() >= _POOLING else self.together, 0.75)
        return errors


def hidden_sensors(geometries: Sequence[Geometry], rng: np.random.Generator) -> list[int | None]:
    """At most one for each member, which keeps at least one."""
    places = []
    for graph in map(graph_of, geometries):
        cells = np.rint(_CELLS * aligned_positions(graph)[graph.sensor_joints])
        places.append(np.c_[cells, np.abs(graph.sensor_directions).argmax(1)])
    distinct, which = np.unique(np.vstack(places), axis=0, return_inverse=True)
    turns = np.split(rng.permutation(len(distinct))[which.ravel()], np.cumsum(list(map(len, places)))[:-1])
    return [int(own.argmin()) if len(own) > 1 and own.min() < _HIDDEN_SHARE * len(distinct) else None for own in turns]


def without(table: ModeTable, sensor: int | None) -> ModeTable:
    return table._replace(shapes=np.where(np.arange(table.shapes.shape[1]) == sensor, np.nan, table.shapes))


def hidden_errors(design: Design, trials: Sequence[tuple[Summary, int]], expand: Expand) -> HiddenErrors:
    rows = []
    for (_, _, geometry, modes), sensor in trials:
        assert geometry
        table = ModeTable.of(modes, len(geometry.sensor_nodes))
        if not (standing := design.standing(geometry, without(table, sensor))):
            continue
        shown = np.delete(np.arange(len(geometry.sensor_nodes)), sensor)
        fewer = (
            replace(
                mode,
                complex_shape=shape[shown] + 1e-12,
                sensor_shape_std=stds[shown] / (np.abs(shape[shown]).max() + 1e-12),
            )
            for mode, shape, stds in zip(modes, table.shapes, table.shape_stds, strict=True)
        )
        alone, ranks = expand(geometry.pick(shown), tuple(fewer)), standing.measured_ranks
        for index, shape in design.shapes(standing, len(geometry.nodes)).items():
            readings, values = geometry.at_sensors(np.array([shape, alone[index].shape])), table.shapes[index]
            scales = readings[:, shown] @ values[shown] / ((readings[:, shown] ** 2).sum(1) + 1e-100)
            rows.append(
                (ranks.get(index, -1), *(scales * readings[:, sensor] - values[sensor]) ** 2 / (values**2).mean())
            )
    return HiddenErrors(*np.reshape(rows, (-1, 3)).T)
