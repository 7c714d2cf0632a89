"""What changed between the two modes of a pair, and whether by more than their uncertainty.

A change in frequency or damping exceeds the uncertainty if it is over three standard deviations of the difference. For
shapes, the second is scaled to the first by least squares, and any one point may exceed it. Its limit is then raised so
that all points together are wrong as seldom (Bonferroni), which holds however their errors are correlated. A side that
states no uncertainty, such as a model, counts as exact.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from modalfw.io.modes import ModeSet
from modalfw.studies.comparison.pairing import Match, combined
from modalfw.studies.comparison.points import Shared

LIMIT = 3.0  # chosen: standard deviations
_LEAST_SHAPE_STD = 0.005  # chosen, of a shape's peak: sensors' gains and aim repeat no better
_LISTED = 3  # points that differ most


@dataclass(frozen=True)
class Pair:
    """One mode on both sides. Changes are from the first to the second; what cannot be known is None."""

    first: int  # from 0
    second: int
    frequency_change_percent: float
    frequency_change_std_percent: float | None
    frequency_exceeds_uncertainty: bool | None
    damping_change_percent: float | None  # of the first's damping
    damping_change_std_percent: float | None
    damping_exceeds_uncertainty: bool | None
    mac: float | None
    repeated: dict[str, list[int]] | None  # the modes of one side whose combination meets the other's shape
    subspace_mac: float | None  # the MAC with that combination
    shape_exceeds_uncertainty: bool | None
    largest_differences: list[dict[str, Any]]  # points, with both shapes there on a scale where the first peaks at 1
    rivals: list[dict[str, int]]  # other pairs that fit nearly as well


class Overlay(NamedTuple):
    """A pair's shapes at the shared points, on one scale."""

    shapes: np.ndarray  # [2,P]
    std: np.ndarray  # [P] of their difference; NaN if unknown
    modes: tuple[list[int], list[int]]  # those that make each side's shape

    @classmethod
    def of(cls, match: Match, shared: Shared) -> "Overlay":
        """The side that may be repeated is fitted to the other."""
        sides, fitted = (shared.first, shared.second), match.span_side if match.span else 1
        modes = [match.first], [match.second]
        modes[fitted][:] = match.span or modes[fitted]
        basis, target = sides[fitted].values[modes[fitted]], sides[1 - fitted].values[modes[1 - fitted]]
        lengths = np.sqrt(np.nansum(basis**2, 1))
        weights = [np.ones(1), np.ones(1)]
        weights[fitted] = combined(basis / lengths[:, None], target)[0] / lengths
        shapes = np.array([weights[side] @ sides[side].values[modes[side]] for side in (0, 1)])
        stds = np.sqrt([weights[side] ** 2 @ sides[side].stds[modes[side]] ** 2 for side in (0, 1)])
        shapes[:, ~np.isfinite(shapes).all(0)] = np.nan
        peak = shapes[0, np.nanargmax(np.abs(shapes[0]))]
        std = np.where(np.isnan(stds).all(0), np.nan, np.sqrt(np.nansum((stds / peak) ** 2, 0) + _LEAST_SHAPE_STD**2))
        return cls(shapes / peak, std, modes)


def pair_of(match: Match, first: ModeSet, second: ModeSet, shared: Shared) -> Pair:
    def figures(name: str) -> np.ndarray:
        both = getattr(first, name), getattr(second, name)
        return np.array([np.nan if one is None else one[mode] for one, mode in zip(both, match, strict=False)])

    exceeds, differences = None, []
    if np.isfinite(match.mac):
        overlay = Overlay.of(match, shared)
        exceeds, gaps = _shape_exceeds(overlay, max(len(match.span), 1)), np.abs(np.diff(overlay.shapes, axis=0)[0])
        worst = np.argpartition(-gaps, min(_LISTED, len(gaps) - 1))[:_LISTED]
        for point in sorted(worst[np.isfinite(gaps[worst])], key=lambda point: -gaps[point]):
            before, after = overlay.shapes[:, point].tolist()
            differences.append(shared.point(point) | {"first": before, "second": after, "difference": after - before})
    return Pair(
        match.first,
        match.second,
        *_change(figures("frequency_hz"), figures("frequency_std_hz")),
        *_change(figures("damping_ratio"), figures("damping_std")),
        mac=known(match.mac),
        repeated={("first", "second")[match.span_side]: sorted(match.span)} if match.span else None,
        subspace_mac=known(match.span_mac),
        shape_exceeds_uncertainty=exceeds,
        largest_differences=differences,
        rivals=[{"first": row, "second": column} for row, column in match.rivals],
    )


def known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _change(values: np.ndarray, stds: np.ndarray) -> tuple[Any, float | None, bool | None]:
    """In percent, its standard deviation, and whether it exceeds the uncertainty."""
    if not (values > 0).all():
        return None, None, None
    change = float(100 * (values[1] / values[0] - 1))
    if np.isnan(stds).all():
        return change, None, None
    std = float(100 * np.sqrt(np.nansum(stds**2)) / values[0])
    return change, std, abs(change) > LIMIT * std


def _shape_exceeds(overlay: Overlay, fitted: int) -> bool | None:
    from scipy.special import ndtr, ndtri

    points = np.isfinite(overlay.shapes[0] + overlay.std)
    if points.sum() <= fitted:
        return None
    first, second = overlay.shapes[:, points] / overlay.std[points]
    scale = first @ second / (second @ second)  # again, now that the points have weights
    return bool(np.abs(first - scale * second).max() > -ndtri(ndtr(-LIMIT) / points.sum()))
