"""One shape from the parts that the setups measured, each on a scale of its own.

A part is `scale * shape[sensors] + error`. The shape and the scales are found together by generalised least squares,
so every shared sensor counts as much as it is certain, and a loop of setups closes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from modalfw.data.mode import Mode, aligned, mac
from modalfw.data.pairing import ModeTable
from modalfw.studies.merging.sensors import Placement

_LEAST_STD = 0.005  # of a shape whose largest entry is 1; sensors differ by this much in gain and mounting
_LEAST_REFERENCE = 2.5  # standard deviations by which references must move to carry a scale
_CLEAR_REFERENCE = 0.1  # a reference that moves this much always does
_MOST_MIXING = 0.5  # the share of a neighbour's shape in a mode, when the two peaks coincide
_PHASE_STD = 0.5  # radians between the setups' own ways of turning a complex shape
_STEPS = 30


@dataclass(frozen=True)
class Part:
    sensors: np.ndarray  # [S] numbers of the joined sensors
    values: np.ndarray  # [S] real
    imaginary: np.ndarray  # [S]
    covariance: np.ndarray  # [S,S]
    stds: np.ndarray  # [S] without the mixing with other modes

    @classmethod
    def of(cls, modes: Sequence[Mode], table: ModeTable, index: int, placement: Placement) -> "Part":
        """A close mode leaks into this one, so the error is largest along that neighbour's shape.

        Where the references show such a leak, the fit takes it out of the roving sensors too.
        """
        live = np.isfinite(table.shapes[index])
        shapes = np.nan_to_num(table.shapes * placement.signs)[:, live]
        damping = np.array([max(mode.damping_ratio, 1e-4) for mode in modes])
        gaps = (table.log_frequency - table.log_frequency[index]) / (damping + damping[index])
        leaks = np.delete(_MOST_MIXING / (1 + gaps[:, None] ** 2) * shapes, index, axis=0)
        stds = np.hypot(table.shape_stds[index, live], _LEAST_STD)
        imaginary = (aligned(modes[index].complex_shape).imag * placement.signs)[live]
        return cls(placement.sensors[live], shapes[index], imaginary, np.diag(stds**2) + leaks.T @ leaks, stds)

    def moves_at(self, channels: np.ndarray) -> float:
        """How clearly these channels move; a scale can be taken from them if this is over 1."""
        doubt = np.minimum(_LEAST_REFERENCE * self.stds[channels], _CLEAR_REFERENCE)
        return float(np.linalg.norm(self.values[channels] / doubt))


class Glued(NamedTuple):
    complex_shape: np.ndarray  # [joined sensors] NaN where no part that was used has the sensor
    std: np.ndarray  # on the same scale
    macs: dict[int, float]  # of each part with the whole; only for those that could be scaled to each other


def glue(parts: Sequence[Part], count: int) -> Glued:
    scales = _first_scales(parts)
    used = list(scales)
    sensors = np.unique(np.concatenate([parts[index].sensors for index in used]))
    local = [replace(parts[index], sensors=np.searchsorted(sensors, parts[index].sensors)) for index in used]
    shape, fitted, variance = _fit(local, np.array(list(scales.values())), len(sensors))
    turning = [part.covariance + _PHASE_STD**2 * np.outer(part.values, part.values) for part in local]
    imaginary = _shape_at(
        [replace(part, values=part.imaginary) for part in local],
        list(map(np.linalg.inv, turning)),
        fitted,
        len(sensors),
    )
    peak = np.abs(shape).max()
    whole, std = np.full(count, complex(np.nan, np.nan)), np.full(count, np.nan)
    whole[sensors], std[sensors] = (shape + 1j * imaginary) / peak, np.sqrt(variance) / peak
    macs = {index: float(mac(part.values, shape[part.sensors])) for index, part in zip(used, local, strict=True)}
    return Glued(whole, std, macs)


def _first_scales(parts: Sequence[Part]) -> dict[int, float]:
    """Scales along the clearest links, for the connected parts that cover the most sensors."""
    clarity, ratios = np.zeros((2, len(parts), len(parts)))
    for (a, first), (b, second) in combinations(enumerate(parts), 2):
        _, here, there = np.intersect1d(first.sensors, second.sensors, return_indices=True)
        clarity[a, b] = clarity[b, a] = min(first.moves_at(here), second.moves_at(there))
        if clarity[a, b] > 1:
            known, new = first.values[here], second.values[there]
            ratios[a, b] = np.copysign(np.linalg.norm(new) / np.linalg.norm(known), known @ new)
            ratios[b, a] = 1 / ratios[a, b]
    families, waiting = [], np.argsort(-clarity.sum(1), kind="stable").tolist()
    while waiting:
        scales = {waiting.pop(0): 1.0}
        while waiting and (links := clarity[np.ix_(list(scales), waiting)]).max() > 1:
            row, column = np.unravel_index(links.argmax(), links.shape)
            old, added = list(scales)[row], waiting.pop(column)
            scales[added] = scales[old] * ratios[old, added]
        families.append(scales)

    def worth(family: dict[int, float]) -> tuple[int, float]:
        covered = np.unique(np.concatenate([parts[index].sensors for index in family]))
        return len(covered), -sum(parts[index].stds.mean() for index in family)

    return max(families, key=worth)


def _shape_at(parts: Sequence[Part], weights: Sequence[np.ndarray], scales: np.ndarray, count: int) -> np.ndarray:
    """The best shape for given scales."""
    information, pull = np.zeros((count, count)), np.zeros(count)
    for part, weight, scale in zip(parts, weights, scales, strict=True):
        np.add.at(information, np.ix_(part.sensors, part.sensors), scale**2 * weight)
        np.add.at(pull, part.sensors, scale * weight @ part.values)
    return np.linalg.solve(information, pull)


def _fit(parts: Sequence[Part], scales: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gauss-Newton steps with the first scale held. Returns the shape, the scales, and the shape's variances."""
    weights = [np.linalg.inv(part.covariance) for part in parts]

    def linearised(scales: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        shape = _shape_at(parts, weights, scales, count)
        size = count + len(parts)
        misfit, information, pull = 0.0, np.zeros((size, size)), np.zeros(size)
        for index, (part, weight, scale) in enumerate(zip(parts, weights, scales, strict=True)):
            unknowns = np.append(part.sensors, count + index)
            slopes = np.column_stack([scale * np.eye(len(weight)), shape[part.sensors] * (index > 0)])
            residual = part.values - scale * shape[part.sensors]
            np.add.at(information, np.ix_(unknowns, unknowns), slopes.T @ weight @ slopes)
            np.add.at(pull, unknowns, slopes.T @ weight @ residual)
            misfit += residual @ weight @ residual
        information[count, count] = 1
        return misfit, shape, information, pull

    misfit, shape, information, pull = linearised(scales)
    reach = 1.0
    for _ in range(_STEPS):
        step = reach * np.linalg.solve(information, pull)[count:]
        if np.abs(step / scales).max() < 1e-6:
            break
        trial = scales * np.exp(np.clip(step / scales, -0.5, 0.5))
        if (outcome := linearised(trial))[0] < misfit:
            scales, (misfit, shape, information, pull) = trial, outcome
        else:
            reach /= 2

    # The scale of the whole is arbitrary, so its doubt is left out. Parts that disagree widen the rest.
    across = np.eye(count) - np.outer(shape, shape) / (shape @ shape)
    variance = ((across @ np.linalg.inv(information)[:count, :count]) * across).sum(1).clip(0)
    spare = sum(len(part.values) - 1 for part in parts) - (count - 1)
    return shape, scales, variance * max(1.0, misfit / spare if spare else 1.0)
