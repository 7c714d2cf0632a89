"""One shape from the parts that the setups measured, each on a scale of its own.

A part is `scale * shape[sensors] + error`. The shape and the scales are found together by generalised least squares,
so every shared sensor counts as much as it is certain, and a loop of setups closes.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from modalfw.data.mode import Mode, aligned, mac
from modalfw.data.pairing import ModeTable
from modalfw.studies.merging.partners import partners
from modalfw.studies.merging.sensors import Placement

_LEAST_STD = 0.005  # of a shape whose largest entry is 1; sensors differ by this much in gain and mounting
_LEAST_REFERENCE = 2.5  # standard deviations by which references must move to carry a scale
_CLEAR_REFERENCE = 0.1  # a reference that moves this much always does
_MOST_MIXING = 0.5  # the share of a neighbour's shape in a mode, when the two peaks coincide
_PHASE_STD = 0.5  # radians between the setups' own ways of turning a complex shape
_STEPS = 30
_HUBS = 2  # among many parts, those in which a reference moves most clearly give the others their first scale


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

    @property
    def clarity(self) -> np.ndarray:
        """[S] how clearly each channel moves. A scale can be taken from channels whose norm of this is over 1."""
        return np.abs(self.values) / np.minimum(_LEAST_REFERENCE * self.stds, _CLEAR_REFERENCE)


class Glued(NamedTuple):
    complex_shape: np.ndarray  # [joined sensors] NaN where no part that was used has the sensor
    std: np.ndarray  # on the same scale
    macs: dict[int, float]  # of each part with the whole; only for those that could be scaled to each other


class _Stack:
    """The parts' channels, one after another."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.sensors, self.at = np.unique(np.concatenate([part.sensors for part in parts]), return_inverse=True)
        self.owners = np.repeat(np.arange(len(parts)), [len(part.sensors) for part in parts])

    @staticmethod
    def spread(columns: np.ndarray, values: np.ndarray, count: int) -> sparse.csr_array:
        """[channels, count] with one entry in each row."""
        return sparse.csr_array((values, columns, np.arange(len(values) + 1)), (len(values), count))

    def by_shape(self, scales: np.ndarray) -> sparse.csr_array:
        return self.spread(self.at, scales[self.owners], len(self.sensors))

    def shape_at(self, scales: np.ndarray, values: np.ndarray, weights: sparse.csr_array) -> np.ndarray:
        """The best shape for given scales."""
        slopes = self.by_shape(scales)
        return _solve(slopes.T @ weights @ slopes, slopes.T @ (weights @ values))


def glue(parts: Sequence[Part], count: int) -> Glued:
    scales = _first_scales(parts)
    used = [parts[index] for index in scales]
    stack = _Stack(used)
    weights = _inverses([part.covariance for part in used])
    values = np.concatenate([part.values for part in used])
    shape, fitted, variance = _fit(stack, values, weights, np.array(list(scales.values())))
    turning = _inverses([part.covariance + _PHASE_STD**2 * np.outer(part.values, part.values) for part in used])
    imaginary = stack.shape_at(fitted, np.concatenate([part.imaginary for part in used]), turning)
    peak = np.abs(shape).max()
    whole, std = np.full(count, complex(np.nan, np.nan)), np.full(count, np.nan)
    whole[stack.sensors], std[stack.sensors] = (shape + 1j * imaginary) / peak, np.sqrt(variance) / peak
    macs = {index: float(mac(parts[index].values, whole[parts[index].sensors].real)) for index in scales}
    return Glued(whole, std, macs)


def _first_scales(parts: Sequence[Part]) -> dict[int, float]:
    """Scales along the clearest links (Prim's tree), for the connected parts that cover the most sensors."""
    clarities = [part.clarity for part in parts]
    links: list[list[tuple[float, int, float]]] = [[] for _ in parts]  # minus the clarity, the other part, the ratio
    for a, b in sorted(partners([part.sensors for part in parts], clarities, _HUBS)):
        _, here, there = np.intersect1d(parts[a].sensors, parts[b].sensors, return_indices=True)
        if (clarity := min(math.hypot(*clarities[a][here]), math.hypot(*clarities[b][there]))) > 1:
            known, new = parts[a].values[here], parts[b].values[there]
            ratio = math.copysign(math.hypot(*new) / math.hypot(*known), known @ new)
            links[a].append((-clarity, b, ratio))
            links[b].append((-clarity, a, 1 / ratio))
    families, waiting = [], set(range(len(parts)))
    for root in sorted(waiting, key=lambda index: sum(link[0] for link in links[index])):
        scales, reached = {}, [(0.0, root, 1.0)]
        while reached:
            _, index, scale = heapq.heappop(reached)
            if index in waiting:
                waiting.remove(index)
                scales[index] = scale
                for order, other, ratio in links[index]:
                    heapq.heappush(reached, (order, other, scale * ratio))
        families += [scales] * bool(scales)

    def worth(family: dict[int, float]) -> tuple[int, float]:
        covered = np.unique(np.concatenate([parts[index].sensors for index in family]))
        return len(covered), -sum(parts[index].stds.mean() for index in family)

    return max(families, key=worth)


def _inverses(covariances: list[np.ndarray]) -> sparse.csr_array:
    return sparse.csr_array(sparse.block_diag([np.linalg.inv(covariance) for covariance in covariances], "csr"))


def _solve(information: sparse.sparray, right: np.ndarray) -> np.ndarray:
    """In the order of minimum degree, which leaves the references to the last."""
    factors = splu(information.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factors.solve(right)


def _fit(
    stack: _Stack, values: np.ndarray, weights: sparse.csr_array, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gauss-Newton steps with the first scale held. Returns the shape, the scales, and the shape's variances."""
    count = len(stack.sensors)

    def linearised(scales: np.ndarray) -> tuple[float, np.ndarray, sparse.csr_array, np.ndarray]:
        shape = stack.shape_at(scales, values, weights)
        by_scale = stack.spread(stack.owners, shape[stack.at], len(scales))[:, 1:]
        slopes = sparse.hstack([stack.by_shape(scales), by_scale], "csr")
        residual = values - scales[stack.owners] * shape[stack.at]
        weighted = weights @ residual
        return residual @ weighted, shape, (slopes.T @ weights @ slopes).tocsr(), slopes.T @ weighted

    misfit, shape, information, pull = linearised(scales)
    reach = 1.0
    for _ in range(_STEPS):
        step = reach * np.append(0, _solve(information, pull)[count:])
        if np.abs(step / scales).max() < 1e-6:
            break
        trial = scales * np.exp(np.clip(step / scales, -0.5, 0.5))
        if (outcome := linearised(trial))[0] < misfit:
            scales, (misfit, shape, information, pull) = trial, outcome
        else:
            reach /= 2

    # The scale of the whole is arbitrary, so its doubt is left out. Parts that disagree widen the rest.
    unit = shape / np.linalg.norm(shape)
    along = _solve(information, np.append(unit, np.zeros(len(scales) - 1)))[:count]
    variance = (_variances(stack, information)[:count] - 2 * unit * along + unit**2 * (unit @ along)).clip(0)
    spare = len(values) - len(scales) - (count - 1)
    return shape, scales, variance * max(1.0, misfit / spare if spare else 1.0)


def _variances(stack: _Stack, information: sparse.csr_array) -> np.ndarray:
    """The diagonal of the inverse. Given the references, the parts are independent, so one probe serves them all."""
    owners = np.append(np.full(len(stack.sensors), -1), np.arange(1, stack.owners[-1] + 1))
    alone = np.bincount(stack.at)[stack.at] == 1
    owners[stack.at[alone]] = stack.owners[alone]
    order = np.argsort(owners, kind="stable")
    shared, own = np.split(order, [np.count_nonzero(owners < 0)])
    places = np.arange(len(own)) - np.searchsorted(owners[own], owners[own])  # within each part
    coupling, variances = information[own][:, shared].toarray(), np.empty(len(owners))
    probes = np.eye(places.max(initial=0) + 1)[places]
    solved = _solve(information[own][:, own], np.hstack([coupling, probes])) if len(own) else coupling
    through = solved[:, : len(shared)]
    covariance = np.linalg.inv(information[shared][:, shared].toarray() - coupling.T @ through)
    variances[shared] = covariance.diagonal()
    variances[own] = solved[np.arange(len(own)), len(shared) + places] + (through @ covariance * through).sum(1)
    return variances
