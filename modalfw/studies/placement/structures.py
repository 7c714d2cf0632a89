"""The structures that a drawing may stand for, and the modes of theirs that a plan is for.

They are the three nominal models, and then the same with random sections, masses and supports. The wanted modes are the
lowest of each. Where a model's modes are given, each structure stands for those instead: a given mode resembles the
structure's shapes in the shares of its projection on them, and its prior is the same mix of their resonance curves.
"""

from typing import NamedTuple

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.mechanics.bases import Bases, lowest_bases
from modalfw.mechanics.constraints import constrained
from modalfw.mechanics.graph import graph_of
from modalfw.studies.placement.design import NOISE, Prior
from modalfw.studies.placement.sources import Expected

KINDS = 3  # derived: slender, stocky and membrane, as `nominal_models` gives them
_WEIGHTS = np.array([1, 1, 0.4])  # tuned: of the three kinds
# All chosen.
_SPARE_SHAPES, _MOST_SHAPES = 24, 128  # of each structure: this many more than sensors or modes, up to the second
_MEASURABLE = 0.3  # a wanted mode has more than this share of its motion along the allowed axes
_TINY = 1e-300


class Structures(NamedTuple):
    prior: Prior
    shapes: np.ndarray  # [H, M, N, 3] along the axes, of unit mean square; zero where the prior has no weight
    frequencies: np.ndarray  # [H, M] in any unit
    given: bool  # the modes are a model's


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


def structures_of(
    candidates: Geometry, kept: int, sensors: int, modes: int, draws: int, given: Expected | None
) -> Structures:
    """`candidates` has a sensor at every possible place, and the first `kept` are there already."""
    axes, graph = candidates.observed_axes, graph_of(candidates.pick(np.arange(kept)))
    size, rng = min(_SPARE_SHAPES + max(sensors, modes), _MOST_SHAPES), np.random.default_rng(0)
    drawn = [lowest_bases(graph, axes, size, rng, varied=draw > 0) for draw in range(draws)]
    size = min(one.present.shape[1] for one in drawn)
    bases = Bases(*(np.concatenate([vars(one)[part][:, :size] for one in drawn]) for part in vars(drawn[0])))
    free = bases.shapes[:, :, graph.joint_of].astype(float)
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
    fields *= (wanted / np.sqrt((fields**2).sum(2) / nodes + _TINY))[..., None]
    weights = wanted * np.resize(_WEIGHTS, count)[:, None]
    prior = Prior(candidates.at_sensors(shapes), inner, variances, likeliest, weights)
    return Structures(prior, fields.reshape(count, -1, nodes, 3), frequencies, bool(given and given.shapes is not None))


def _projected(values: np.ndarray, shapes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """[H,M,R] the coefficients of `shapes` [H,R,F] that fit the known `values` [M,F], and are smooth elsewhere."""
    known = np.isfinite(values).all(0)
    seen = shapes[..., known] * np.sqrt(variances)[..., None]
    normal = seen @ seen.swapaxes(1, 2) + NOISE * np.eye(shapes.shape[1])
    return (np.sqrt(variances)[..., None] * np.linalg.solve(normal, seen @ values[:, known].T)).swapaxes(1, 2)
