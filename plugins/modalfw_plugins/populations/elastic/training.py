"""Training the network through the elastic model, on the modes that the members' records show.

Each step pairs a member's measured modes with its model's anew. The tolerances of that pairing, which also scale the
losses, follow the misfits down, so the fit starts broad and ends sharp (graduated non-convexity).

A member's signals are the sum of its identified modes. In a basis of their uncorrelated responses they shrink to one
sample a mode, so the reconstruction loss weighs each mode's squared error e at the sensors. With the weight
1 / (e + tolerance), which carries no gradient, it descends ln(e + tolerance).
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from modalfw.learning import Prediction, Workshop
from modalfw.mechanics import (
    ModeTable,
    Pairing,
    Skeleton,
    Solution,
    Tolerance,
    pair_with,
    uniform_properties,
)
from modalfw_plugins.populations.elastic.network import Inputs, PropertyNetwork

# Tuned on the yardstick's siblings and the simulator's designs, seeds 1 and 2.
_BATCH = 8
_RATE, _WARM_UP, _BETAS = 0.007, 20, (0.85, 0.98)
_QUANTILE = 0.6  # of the recent misfits, which sets the tolerances
_BROADEST, _ANNEALED, _LEAST = Tolerance(0.25, 0.3), Tolerance(0.02, 0.02), Tolerance(0.003, 0.0005)
_IN_STEP = 0.13  # frequencies are easier to meet, so their tolerance stays over this times the shapes' error
_RECENT = 8  # steps
_MOST_FREEDOM = 6  # neighbouring sensors err alike, so many count for no more than this


@dataclass(eq=False)
class Case:
    """A member as training sees it, and what its last step left."""

    skeleton: Skeleton
    table: ModeTable  # with shapes of unit mean square, and NaN at a hidden sensor
    inputs: Inputs
    log_size: float
    solution: Solution | None = None
    shift: float = np.nan


def rates(steps: int) -> np.ndarray:
    """The learning rates: a plateau, and a fall over the second half."""
    return _RATE * np.linspace(2, 0.02, steps).clip(None, 1)


class Trainer:
    def __init__(
        self, network: PropertyNetwork, sections: np.ndarray, cases: Sequence[Case], count: int, workshop: Workshop
    ) -> None:
        """`count` is that of each model's modes."""
        self.network, self.cases, self._count, self._workshop = network, cases, count, workshop
        self._uniform = {case: uniform_properties(case.skeleton.graph, sections) for case in cases}
        self._optimizer = torch.optim.Adam(network.parameters(), betas=_BETAS, fused=True)
        self._recent: deque[Pairing] = deque(maxlen=_RECENT * _BATCH)
        self._queue: list[Case] = []
        self.tolerance = Tolerance()
        self._line: SizeLine | None = None

    def run(self, rates: np.ndarray) -> None:
        """A step at each of the learning rates."""
        for step, rate in enumerate(rates, 1):
            if len(self._queue) < _BATCH:
                self._queue = [self.cases[index] for index in self._workshop.rng.permutation(len(self.cases))]
            batch, self._queue = self._queue[:_BATCH], self._queue[_BATCH:]
            self._optimizer.param_groups[0]["lr"] = rate
            self._optimizer.zero_grad()
            if prediction := self._predict(batch):
                self._workshop.loss(prediction).backward()
                if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True).isfinite():
                    self._optimizer.step()
            if not step % _RECENT:
                self._tighten()

    def anneal(self, steps: int) -> None:
        """Steps with a rising rate, in which the tolerances may close in only so fast."""
        for done in range(0, steps, _RECENT):
            floor = np.array(_BROADEST) * (np.array(_ANNEALED) / _BROADEST) ** (done / steps)
            self.tolerance = Tolerance(*np.maximum(self.tolerance, floor))
            self.run(_RATE * np.minimum(np.arange(done, done + _RECENT) / _WARM_UP, 1))

    @torch.no_grad()
    def solve(self, cases: Sequence[Case]) -> list[Solution]:
        members, joints, _ = self.network([case.inputs for case in cases])
        return self._solved(cases, members, joints, sweeps=2)

    def size_line(self) -> "SizeLine":
        """For the network as it stands."""
        self._paired(self.cases, self.solve(self.cases))
        self._tighten()
        assert self._line
        return self._line

    def _tighten(self) -> None:
        gaps, mismatch = (np.concatenate([getattr(one, name) for one in self._recent]) for name in ("gaps", "mismatch"))
        if len(gaps):
            shape = np.quantile(mismatch, _QUANTILE)
            usual = max(np.quantile(np.abs(gaps), _QUANTILE), _IN_STEP * np.sqrt(shape)), shape
            self.tolerance = Tolerance(*np.clip(usual, _LEAST, Tolerance()))
        self._line = SizeLine.of(*np.array([(c.log_size, c.shift) for c in self.cases if np.isfinite(c.shift)]).T)

    def _solved(self, cases: Sequence[Case], members: Tensor, joints: Tensor, sweeps: int = 1) -> list[Solution]:
        ends = np.cumsum([(len(case.inputs.members), len(case.inputs.joints)) for case in cases], 0)[:-1].T
        changes = zip(
            np.split(members.detach().numpy(), ends[0]), np.split(joints.detach().numpy(), ends[1]), strict=True
        )
        solutions = []
        for case, change in zip(cases, changes, strict=True):
            case.solution = case.skeleton.solve(
                self._uniform[case] + np.vstack(change), self._count, case.solution, sweeps
            )
            solutions.append(case.solution)
        return solutions

    def _paired(self, cases: Sequence[Case], solutions: Sequence[Solution]) -> list[Pairing]:
        pairings = []
        for case, solution in zip(cases, solutions, strict=True):
            pairings.append(
                pair_with(solution, case.table, self.tolerance, self._line.at(case.log_size) if self._line else None)
            )
            case.shift = pairings[-1].shift
        self._recent.extend(pairings)
        return pairings

    def _predict(self, batch: Sequence[Case]) -> Prediction | None:
        members, joints, points = self.network([case.inputs for case in batch])
        solutions = self._solved(batch, members, joints)
        pairings = self._paired(batch, solutions)
        counts = np.array([(len(p.gaps), case.table.shapes.shape[1]) for case, p in zip(batch, pairings, strict=True)])
        if not counts[:, 0].any():
            return None

        # Columns: the log frequency, then the sensors.
        modelled, measured, scales = np.zeros((3, len(batch), counts[:, 0].max(), 1 + counts[:, 1].max()))
        tolerances, weights = np.ones((2, *modelled.shape[:2]))
        for row, (case, pairing, (modes, sensors)) in enumerate(zip(batch, pairings, counts, strict=True)):
            table = case.table.pick(pairing.measured)
            known = np.isfinite(table.shapes)
            shapes, readings = np.where(known, table.shapes, 0), known * solutions[row].at_sensors[pairing.modelled]
            size = (readings**2).sum(1, keepdims=True) + 1e-200
            scale = np.sign((readings * shapes).sum(1, keepdims=True)) * np.sqrt(
                (shapes**2).sum(1, keepdims=True) / size
            )
            modelled[row, :modes, : 1 + sensors] = np.c_[table.log_frequency - pairing.gaps, scale * readings]
            measured[row, :modes, : 1 + sensors] = np.c_[table.log_frequency, shapes]
            scales[row, :modes, : 1 + sensors] = np.c_[np.ones(modes), scale * known]
            tolerances[row, :modes] = np.hypot(table.frequency_std, self.tolerance.frequency)
            errors = pairing.mismatch + (known * table.shape_stds**2).mean(1) + self.tolerance.shape
            weights[row, :modes] = np.sqrt(min(sensors, _MOST_FREEDOM) / 2 / errors)

        values = _Modes.apply(members, joints, batch, pairings, modelled, scales)
        target, weighed = torch.from_numpy(measured), torch.from_numpy(weights)
        shapes, signals = values[..., 1:], target[..., 1:]
        shapes = shapes * (shapes * signals).sum(2, keepdim=True) / (shapes.square().sum(2, keepdim=True) + 1e-12)
        modes, sensors = torch.from_numpy(counts.T.clip(1).copy())
        extras = {
            "measured_hz": target[..., 0].exp(),
            "tolerances": torch.from_numpy(tolerances),
            "property_changes": torch.cat([points.flatten(0, 1), joints]),
            "population_size": torch.tensor(len(self.cases)),
        }
        return Prediction(
            shapes.mT,
            torch.diag_embed(weighed),
            (signals * weighed[..., None]).mT,
            node_counts=sensors,
            mode_counts=modes,
            lengths=modes,
            extras=extras,
            frequencies_hz=values[..., 0].exp(),
        )


class _Modes(torch.autograd.Function):
    """The paired modes' values, which the elastic model has found, as a function of the properties."""

    @staticmethod
    def forward(ctx: Any, members: Tensor, joints: Tensor, *known: Any) -> Tensor:
        ctx.batch, ctx.pairings, values, ctx.scales = known
        return torch.from_numpy(values)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        parts = []
        for case, pairing, weights in zip(ctx.batch, ctx.pairings, upstream.numpy() * ctx.scales, strict=True):
            own = weights[: len(pairing.modelled), : 1 + case.table.shapes.shape[1]]
            parts.append(np.split(case.solution.gradient(pairing.modelled, own), [len(case.inputs.members)]))
        members, joints = (torch.from_numpy(np.vstack(side)).float() for side in zip(*parts, strict=True))
        return members, joints, None, None, None, None


@dataclass(frozen=True)
class SizeLine:
    """A member's shift, as a line in the logarithm of its size."""

    level: float
    slope: float
    spread: float

    @classmethod
    def of(cls, log_sizes: np.ndarray, shifts: np.ndarray) -> "SizeLine":
        terms, misses = np.c_[np.ones(len(shifts)), log_sizes], shifts - np.median(shifts)
        for _ in range(5):  # Cauchy's regression, by reweighting
            spread = max(1.5 * np.median(np.abs(misses)), 0.01)
            weighed = terms.T / (1 + (misses / (2 * spread)) ** 2)
            level, slope = np.linalg.solve(weighed @ terms + np.diag([0, 1e-4]), weighed @ shifts)
            misses = shifts - level - slope * log_sizes
        return cls(level, slope, spread)

    def at(self, log_size: float) -> tuple[float, float]:
        return self.level + self.slope * log_size, self.spread
