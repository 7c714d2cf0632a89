"""Trying a layout out: its sensors read the planned modes with noise, and the shape encoder infers the shapes.

That tells how sure the shapes will be. Where a model's modes are given, it also picks the best of several layouts, as
the encoder does not know that model. For a bare drawing, a choice by rehearsal is no better than the design's own.
"""

from typing import NamedTuple

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode, mac
from modalfw.pipeline.engine import Engine
from modalfw.studies.placement.design import NOISE, best_layout, criterion
from modalfw.studies.placement.structures import KINDS, Structures

_DAMPING = 0.01  # chosen; it only tells the encoder which modes overlap


class Trial(NamedTuple):
    sensors: tuple[int, ...]  # among the candidates
    criterion: float
    least_macs: list[float | None]  # [M] what the encoder states, as the median over the structures


def best_trial(candidates: Geometry, kept: int, count: int, structures: Structures, engine: Engine) -> Trial:
    every = np.arange(len(structures.shapes)).reshape(-1, KINDS)
    groups = [every.ravel()]
    if structures.given and len(every) > 1:
        groups += [*every, *every.T, *every.reshape(-1, 1)]
    layouts = dict.fromkeys(best_layout(structures.prior.of(list(group)), kept, count) for group in groups)
    return min((_tried(candidates, one, structures, engine) for one in layouts), key=lambda trial: trial.criterion)


def _tried(candidates: Geometry, sensors: tuple[int, ...], structures: Structures, engine: Engine) -> Trial:
    geometry = candidates.pick(list(sensors))
    weights = structures.prior.weights[: KINDS if structures.given else None]  # given modes are alike in all
    errors, stated = np.ones(weights.shape), np.full(weights.shape, np.nan)
    noise = np.random.default_rng(0).normal(0, np.sqrt(NOISE), (*weights.shape, len(sensors)))
    for index in np.flatnonzero(weights.any(1)):
        wanted, shapes = np.flatnonzero(weights[index]), structures.shapes[index]
        readings = geometry.at_sensors(shapes) + noise[index]
        modes = [
            Mode(hz, _DAMPING, values, sensor_shape_std=np.full(len(values), np.sqrt(NOISE) / np.abs(values).max()))
            for hz, values in zip(structures.frequencies[index, wanted], readings[wanted], strict=True)
        ]
        for row, mode in zip(wanted, engine.expand(geometry, tuple(modes)), strict=True):
            errors[index, row] = 1 - mac(np.asarray(mode.shape).ravel(), shapes[row].ravel())
            stated[index, row] = np.nan if mode.least_mac is None else mode.least_mac
    known = [column[np.isfinite(column)] for column in stated.T]
    medians = [float(np.median(column)) if len(column) else None for column in known]
    return Trial(sensors, criterion(errors[..., None], weights)[0], medians)
