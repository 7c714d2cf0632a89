"""Where a structure has changed, from its modes before and after.

An elastic model of the drawing is first brought near the modes as they were. Its errors then cancel in the change,
which is tested patch by patch as in `updating.py`. A shift of all frequencies together is no evidence of a place.
"""

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.pairing import ModeTable
from modalfw.mechanics.correlation import Pairing, Tolerance, modes_needed, uniform_properties, uniform_sections
from modalfw.mechanics.elastic import MOST_WORK, Skeleton
from modalfw.mechanics.graph import graph_of
from modalfw.mechanics.patches import Patches
from modalfw.mechanics.updating import Misfit, Updatable, Variability, updated

# All chosen.
_TRIALS, _STEPS = 30, 6
_UNKNOWN = Variability(0.15, Tolerance(0.01, 0.005))  # how a structure differs from uniform sections
_UNCHANGED = Variability(1e-3, Tolerance(0.001, 1e-4))
_LEAST_SCORE = 3.0


def locate_change(geometry: Geometry, before: ModeTable, after: ModeTable) -> np.ndarray | None:
    """[3] in metres, or None if the modes point nowhere. The two tables hold the same modes, row by row."""
    graph = graph_of(geometry)
    if len(before.shapes) < 2 or len(graph.edges) < 2:
        return None
    skeleton = Skeleton(graph, geometry.observed_axes)
    if not 0 < skeleton.work <= MOST_WORK:
        return None
    order = before.log_frequency.argsort()
    before, after = before.pick(order), after.pick(order)
    properties = uniform_properties(graph, uniform_sections([(skeleton, before)], _TRIALS, np.random.default_rng(0)))
    model = Updatable(properties, skeleton.solve(properties, modes_needed(len(order))), Patches.of(graph))
    if not (fit := updated(model, before, _UNKNOWN, _STEPS)):
        return None
    place = place_of_change(Updatable(properties, fit.solution, model.patches), fit.pairing, before, after)
    return None if place is None else in_metres(geometry, place)


def place_of_change(model: Updatable, pairing: Pairing, before: ModeTable, after: ModeTable) -> np.ndarray | None:
    """In the graph's coordinates, for a model that is paired with the modes `before`."""
    if len(pairing.measured) < 2:
        return None
    before, after = before.pick(pairing.measured), after.pick(pairing.measured)
    stds = np.hypot(before.frequency_std, after.frequency_std), np.hypot(before.shape_stds, after.shape_stds)
    after = after._replace(frequency_std=stds[0], shape_stds=stds[1])
    misfit = Misfit.of(model.solution, pairing.modelled, after, before, model.patterns, _UNCHANGED.tolerance)
    damage = model.damage(misfit, _UNCHANGED)
    return model.place(damage) if damage.score >= _LEAST_SCORE else None


def in_metres(geometry: Geometry, place: np.ndarray) -> np.ndarray:
    """A point of the drawing's graph."""
    return geometry.nodes.min(0) + place * np.ptp(geometry.nodes, axis=0).max()
