"""The structures that a drawing may stand for, and the modes of theirs that a plan is for.

They are the three nominal models, and three more on guessed supports if it has none. The wanted modes are the lowest
of each. Where a model's modes are given, each structure stands for those instead: a given mode resembles the
structure's shapes in the shares of its projection on them, and its prior is the same mix of their resonance curves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.mechanics.bases import Bases, lowest_bases
from modalfw.mechanics.constraints import constrained
from modalfw.mechanics.graph import graph_of, supports
from modalfw.studies.placement.design import NOISE, Prior
from modalfw.studies.placement.sources import Expected

_WEIGHTS = np.array([1, 1, 0.4])  # tuned: of the slender frame, the stocky frame and the membrane
_STRAYING = 0.4  # tuned, so that nine shapes in ten reach the least MAC: a share of the prior's deviations
# All chosen.
_SPARE_SHAPES, _MOST_SHAPES = 24, 128  # of each structure: this many more than sensors or modes, up to the second
_MEASURABLE = 0.3  # a wanted mode has more than this share of its motion along the allowed axes
_TALL, _END = 2, 0.02  # a drawing is tall if twice its height passes its length; an end's share of that side
_TINY = 1e-300


class Structures(NamedTuple):
    prior: Prior
    shapes: np.ndarray  # [H, M, N, 3] along the axes, of unit mean square; zero where the prior has no weight
    strayed: np.ndarray  # [H, M, N, 3] as a real structure may have them: the given ones, or a draw from the prior
    frequencies: np.ndarray  # [H, M] in Hz, if they were given
    given: bool  # the modes are a model's
    population_modes: np.ndarray  # [M] by which a population's model gives the shapes; 0 for none


def moving_axes(geometry: Geometry, modes: int) -> np.ndarray:
    """[3] the axes along which the lowest modes of both frames mostly move."""
    graph = graph_of(geometry)
    bases = lowest_bases(graph, ~np.asarray(graph.fixed.all(0)), _SPARE_SHAPES + modes, np.random.default_rng(0))
    lowest = np.argsort(~bases.present | bases.rigid, 1, kind="stable")[:2, :modes]
    slender, stocky = np.take_along_axis((bases.shapes[:2] ** 2).sum(2).argmax(2), lowest, 1)
    return np.isin(range(3), [*slender[:1], *np.intersect1d(slender, stocky)])


def main_axes(shapes: np.ndarray) -> np.ndarray:
    """[3] the axes along which these shapes [M,N,3] mostly move."""
    return np.isin(range(3), np.nansum(shapes**2, 1).argmax(1))


def measurable(shapes: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """[M] for shapes [M,N,3]."""
    power = np.nansum(shapes**2, 1)
    return power @ axes > _MEASURABLE * power.sum(1)


def structures_of(candidates: Geometry, kept: int, sensors: int, modes: int, given: Expected | None) -> Structures:
    """`candidates` has a sensor at every possible place, and the first `kept` are there already."""
    axes, drawing = candidates.observed_axes, candidates.pick(np.arange(kept))
    given = given if given and given.shapes is not None else None
    graphs = [graph_of(one) for one in ([drawing] if given else _ways_to_stand(drawing))]
    size, rng = min(_SPARE_SHAPES + max(sensors, modes), _MOST_SHAPES), np.random.default_rng(0)
    drawn = [lowest_bases(graph, axes, size, rng) for graph in graphs]
    size = min(one.present.shape[1] for one in drawn)
    bases = Bases(*(np.concatenate([vars(one)[part][:, :size] for one in drawn]) for part in vars(drawn[0])))
    free = bases.shapes[:, :, graphs[0].joint_of].astype(float)
    count, nodes = len(free), len(candidates.nodes)
    untied = free.reshape(-1, nodes, 3)
    shapes = constrained(candidates.pick([]), untied, np.zeros((len(untied), 0))).reshape(free.shape) * axes
    flat = shapes.reshape(count, size, -1)
    inner, curves = flat @ flat.swapaxes(1, 2) / nodes, bases.resonances(size)

    if given is None or given.shapes is None:
        fit = (inner.diagonal(0, 1, 2) * nodes > _MEASURABLE * (free**2).sum((2, 3))) & ~bases.rigid
        fit = fit if fit.any() else bases.present
        lowest = np.argsort(~fit, 1, kind="stable")[:, : min(modes, fit.sum(1).max())]
        likeliest, wanted = np.eye(size)[lowest], np.take_along_axis(fit, lowest, 1)
        fields, frequencies = likeliest @ flat, np.exp(np.take_along_axis(bases.log_stiffness, lowest, 1) / 2)
    else:
        values = (given.shapes * axes).reshape(modes, -1)
        likeliest, wanted = _projected(values, flat, curves[:, 0]), np.ones((count, modes), bool)
        fields = np.where(np.isfinite(values), values, likeliest @ flat)
        stated = np.isfinite(given.frequency_hz).all()
        frequencies = wanted * (given.frequency_hz if stated else np.arange(1.0, modes + 1) ** 2)
    variances = likeliest**2 @ (curves / (curves.sum(2, keepdims=True) + _TINY))
    strays = likeliest**2 @ (curves / (curves.diagonal(0, 1, 2)[..., None] + _TINY) * (1 - np.eye(size)))
    both = np.array([fields, fields if given else fields + _STRAYING * rng.normal(0, np.sqrt(strays)) @ flat])
    both *= (wanted / np.sqrt((both**2).sum(3) / nodes + _TINY))[..., None]
    weights = wanted * np.resize(_WEIGHTS, count)[:, None]
    prior = Prior(candidates.at_sensors(shapes), inner, variances, likeliest, weights)
    usual, strayed = both.reshape(2, count, -1, nodes, 3)
    numbers = given.population_mode if given else np.zeros(modes, int)
    return Structures(prior, usual, strayed, frequencies, bool(given), numbers)


def _ways_to_stand(drawing: Geometry) -> list[Geometry]:
    """As it is drawn; and if that is without supports, also held at its foot, or at both ends if it is low."""
    places = drawing.nodes - drawing.nodes.min(0)
    axis = (places.max(0) * [1, 1, _TALL]).argmax()
    along, side = places[:, axis], places[:, axis].max()
    held = (along if axis == 2 else np.minimum(along, side - along)) <= _END * side
    if supports(drawing.fixed).any() or held.all():
        return [drawing]
    return [drawing, replace(drawing, fixed=drawing.fixed | held[:, None])]


def _projected(values: np.ndarray, shapes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """[H,M,R] the coefficients of `shapes` [H,R,F] that fit the known `values` [M,F], and are smooth elsewhere."""
    known = np.isfinite(values).all(0)
    seen = shapes[..., known] * np.sqrt(variances)[..., None]
    normal = seen @ seen.swapaxes(1, 2) + NOISE * np.eye(shapes.shape[1])
    return (np.sqrt(variances)[..., None] * np.linalg.solve(normal, seen @ values[:, known].T)).swapaxes(1, 2)
