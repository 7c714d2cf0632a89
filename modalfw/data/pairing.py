"""Telling which modes of two sets are the same.

`match_modes` does it within fixed tolerances. Merging and tracking weigh each mode's uncertainty instead, as evidence:
a log-likelihood ratio that is positive for the same mode. Both end in the linear assignment of `best_pairs`.

The gap g in log frequency is Cauchy's with the scale s for the same mode, since a mode may jump. Unrelated modes lie
evenly, n to a unit of log frequency. So the evidence is

    -ln(pi n s) - ln(1 + (g / s)^2)

The mismatch m = 1 - MAC of two shapes with k degrees of freedom has a density near m^(k/2 - 1) if they are unrelated.
For the same mode, whose usual mismatch is u, that is multiplied by a heavy tail, (1 + m / u)^-(k/2 + 1). This gives

    -k/2 ln u + (k/2 + 1) (ln(1 + u) - ln(1 + m / u))

Its constant makes it ln u at m = 1, and normalises the densities only roughly. Both models are this project's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modalfw.data.mode import Mode, mac

# All chosen.
_USUAL_FREQUENCY_STD = 0.003  # relative; these two stand in where an estimator gives no uncertainty
_USUAL_SHAPE_STD = 0.03
_MODAL_DENSITY = 3.0  # n
_MOST_FREEDOM = 3  # k: neighbouring sensors move alike, so many count for no more than four
_SHIFTS = np.linspace(-0.08, 0.08, 65)  # in log frequency, tried for all modes together
_SHIFT_SCALE, _SHIFT_TAIL = 0.02, 2  # their prior is (1 + (shift / scale)^2)^-tail
_TINY = 1e-12


def match_modes(
    first: Sequence[Mode],
    second: Sequence[Mode],
    *,
    tolerance: float | np.ndarray = 0.05,
    least_mac: float = 0.7,
    macs: np.ndarray | None = None,
    penalty: float | np.ndarray = 0.0,
) -> list[tuple[int, int]]:
    """One-to-one pairs of indices: as many as there can be, and of those the closest in frequency and shape.

    A pair lies within `tolerance` of the first's frequency (one share, or [M]) and has a MAC of `least_mac` or more,
    on the channels that both have. `macs` [M,K] takes the place of that MAC. A pair's misfit is its two distances, each
    over the most allowed, plus `penalty` [M,K].
    """
    if not len(first) or not len(second):
        return []
    if macs is None:
        shapes, others = (np.array([mode.sensor_shape for mode in modes]) for modes in (first, second))
        shared = np.isfinite(shapes).all(0) & np.isfinite(others).all(0)
        macs = mac(shapes[:, shared], others[:, shared])
    own, other = (np.array([mode.frequency_hz for mode in modes]) for modes in (first, second))
    distance = np.abs(other / own[:, None] - 1) / np.reshape(tolerance, (-1, 1))
    allowed = (distance <= 1) & (macs >= least_mac)
    misfit = np.where(allowed, distance + np.abs(1 - macs) / max(1 - least_mac, _TINY) + penalty, 0)
    return best_pairs(allowed * (1 + misfit.sum() - misfit))  # one pair more outweighs every misfit


class ModeTable(NamedTuple):
    """Modes as arrays. Shapes are real, with NaN where a sensor says nothing."""

    log_frequency: np.ndarray  # [M]
    frequency_std: np.ndarray  # [M] relative
    shapes: np.ndarray  # [M,S]
    shape_stds: np.ndarray  # [M,S]

    @classmethod
    def of(cls, modes: Sequence[Mode], sensors: int) -> "ModeTable":
        shapes, stds = np.empty((2, len(modes), sensors))
        for row, mode in enumerate(modes):
            shapes[row] = mode.sensor_shape
            stds[row] = np.nan if mode.sensor_shape_std is None else mode.sensor_shape_std
        figures = np.array([(mode.frequency_hz, mode.frequency_std_hz) for mode in modes], float).reshape(-1, 2)
        return cls.in_hz(figures[:, 0], figures[:, 1], shapes, stds)

    @classmethod
    def in_hz(cls, frequencies: np.ndarray, stds_hz: np.ndarray, shapes: np.ndarray, stds: np.ndarray) -> "ModeTable":
        relative = stds_hz / frequencies
        return cls(
            np.log(frequencies),
            np.where(np.isfinite(relative), relative, _USUAL_FREQUENCY_STD),
            shapes,
            np.where(np.isfinite(stds), stds, _USUAL_SHAPE_STD),
        )

    def pick(self, modes: np.ndarray) -> "ModeTable":
        return ModeTable(*(column[modes] for column in self))


class ShapeComparison(NamedTuple):
    """Each of M shapes against each of K, on the sensors that both have."""

    mismatch: np.ndarray  # [M,K] 1 - MAC
    noise: np.ndarray  # [M,K] the mismatch that their uncertainty alone would give
    sensors: np.ndarray  # [M,K]

    @classmethod
    def of(
        cls, first: np.ndarray, first_std: np.ndarray, second: np.ndarray, second_std: np.ndarray
    ) -> "ShapeComparison":
        in_first, in_second = np.isfinite(first), np.isfinite(second)
        first, second = np.where(in_first, first, 0), np.where(in_second, second, 0)
        size_first, size_second = first**2 @ in_second.T + _TINY, in_first @ second.T**2 + _TINY
        noise = (in_first * first_std**2) @ in_second.T / size_first
        noise += in_first @ (in_second * second_std**2).T / size_second
        mismatch = 1 - (first @ second.T) ** 2 / (size_first * size_second)
        return cls(mismatch.clip(0), noise, in_first.astype(float) @ in_second.T)

    def evidence(self, scatter: np.ndarray | float) -> np.ndarray:
        """`scatter` is the mismatch that one mode shows beyond its uncertainty. One sensor gives no evidence."""
        usual = np.minimum(self.noise + scatter, 1)
        freedom = np.clip(self.sensors - 1, 0, _MOST_FREEDOM)
        ratio = -freedom / 2 * np.log(usual) - (freedom / 2 + 1) * np.log1p(self.mismatch / usual)
        return np.where(freedom > 0, ratio + (freedom / 2 + 1) * np.log1p(usual), 0)


def frequency_evidence(gaps: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """For gaps in log frequency, whose scale is `spread` for the same mode."""
    return -np.log(np.pi * _MODAL_DENSITY * spread) - np.log1p((gaps / spread) ** 2)


def common_shift(gaps: np.ndarray, spread: np.ndarray, other_evidence: np.ndarray) -> float:
    """The shift in log frequency that best lines up two sets of modes [M,K], as temperature moves them all."""
    if min(gaps.shape) < 2:
        return 0.0
    evidence = (frequency_evidence(gaps - _SHIFTS[:, None, None], spread) + other_evidence).clip(0)
    support = np.minimum(evidence.max(1).sum(1), evidence.max(2).sum(1))
    return float(_SHIFTS[np.argmax(support - _SHIFT_TAIL * np.log1p((_SHIFTS / _SHIFT_SCALE) ** 2))])


def best_pairs(evidence: np.ndarray) -> list[tuple[int, int]]:
    """The one-to-one pairs with the most evidence in all. A mode with no likely partner stays single."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    rows, columns = linear_sum_assignment(evidence.clip(0), maximize=True)
    return [
        (row, column) for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if evidence[row, column] > 0
    ]
