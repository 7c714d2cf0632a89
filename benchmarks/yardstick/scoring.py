"""A tool's results against the truth.

Reported and true modes are matched one to one, and a reported mode without a match is spurious. Errors are medians
over the truth's `scored` modes, and a missed mode counts as the worst error.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from .survey import Arrays
from .workspace import Stored

Figures = dict[str, float]

MOST_OFFSET, LEAST_MAC = 0.05, 0.7  # of a match: in relative frequency, and at the sensors
OFFSET_WEIGHT = 10  # against 1 - MAC, in choosing between matches
NO_MATCH = 1e3  # a cost above that of any set of matches
GOOD_SHAPE_ERROR = 0.05
DEVIATIONS_95 = 1.96


class Errors(NamedTuple):
    """Of one true mode. The defaults are those of a missed one."""

    frequency: float = np.inf  # relative
    damping: float = np.inf  # relative
    shape: float = np.inf  # 1 - MAC on all nodes, along the measured axes
    frequency_covered: float = np.nan  # by the 95 % interval; NaN without one
    damping_covered: float = np.nan


def mac(first: ArrayLike, second: ArrayLike) -> float:
    """Entries that are null, such as a dropped channel's, count as zero."""
    a, b = (np.nan_to_num(np.array(shape, float).ravel()) for shape in (first, second))
    return float((a @ b) ** 2 / max((a @ a) * (b @ b), np.finfo(float).tiny))


def match(truth: Arrays, modes: list[Stored]) -> dict[int, int]:
    """The index of each found true mode, with that of its reported one."""
    cost = np.full((len(truth["frequency_hz"]), len(modes)), NO_MATCH)
    for i, j in np.ndindex(cost.shape):
        offset = abs(modes[j]["frequency_hz"] / truth["frequency_hz"][i] - 1)
        if (
            offset < MOST_OFFSET
            and (likeness := mac(truth["sensor_shapes"][:, i], modes[j]["sensor_shape"])) > LEAST_MAC
        ):
            cost[i, j] = OFFSET_WEIGHT * offset + 1 - likeness
    return {i: j for i, j in zip(*linear_sum_assignment(cost), strict=True) if cost[i, j] < NO_MATCH}


def errors(truth: Arrays, index: int, mode: Stored) -> Errors:
    frequency, damping, axes = truth["frequency_hz"][index], truth["damping_ratio"][index], truth.get("axes")
    off_hz, off_damping = abs(mode["frequency_hz"] - frequency), abs(mode["damping_ratio"] - damping)
    shape = mode.get("shape")
    unlike = 1 - mac(truth["shapes"][:, axes, index], np.array(shape, float)[:, axes]) if shape else np.inf
    deviations = (off_hz, mode.get("frequency_std_hz")), (off_damping, mode.get("damping_std"))
    covered = [off <= DEVIATIONS_95 * std if std else np.nan for off, std in deviations]
    return Errors(off_hz / frequency, off_damping / damping, unlike, *covered)


def accuracy(rows: list[Errors]) -> Figures:
    if not rows:
        return {}
    frequency, damping, shape, *covered = np.array(rows, float).T
    figures = {
        "found_pct": 100 * np.isfinite(frequency).mean(),
        "frequency_error_pct": 100 * np.median(frequency),
        "damping_error_pct": 100 * np.median(damping),
        "shape_error": np.median(shape),
        "shapes_over_0.95_pct": 100 * (shape < GOOD_SHAPE_ERROR).mean(),
    }
    for name, hits in zip(("frequency", "damping"), covered, strict=True):
        if np.isfinite(hits).any():
            figures[f"{name}_coverage_pct"] = 100 * np.nanmean(hits)
    return figures


def damage(members: list[tuple[Arrays, Stored, list[Errors]]]) -> Figures:
    """In a population: who is called unusual, where, and whether the damaged keep their own frequencies."""
    flagged, false, located, frequency = [], [], [], []
    for truth, result, rows in members:
        verdict = result.get("population") or {}
        (flagged if truth["damaged"] else false).append(bool(verdict.get("unusual")))
        if truth["damaged"]:
            frequency += [row.frequency for row in rows]
            if "damage_at" in truth:
                place = verdict.get("place")
                located.append(bool(place) and np.linalg.norm(place - truth["damage_at"]) < truth["damage_within_m"])
    shares = {"damaged_flagged_pct": flagged, "healthy_flagged_pct": false, "damage_located_pct": located}
    figures = {key: 100 * np.mean(hits) for key, hits in shares.items() if hits}
    if frequency:
        figures["damaged_frequency_q3_pct"] = 100 * np.quantile(frequency, 0.75, method="lower")
    return figures


def score(outcomes: Iterable[tuple[Arrays, Stored | None]]) -> Figures:
    """The figures of one family, from each record's truth and result."""
    rows, spurious, absent, members = [], [], 0, []
    for truth, result in outcomes:
        absent += result is None
        result = result or {"modes": []}
        modes = result["modes"]
        found = match(truth, modes)
        spurious.append(len(modes) - len(found))
        own = [errors(truth, i, modes[found[i]]) if i in found else Errors() for i in np.flatnonzero(truth["scored"])]
        rows += own
        if "damaged" in truth:
            members.append((truth, result, own))
    counts = {"records": len(spurious), "no_result": absent, "spurious_per_record": np.mean(spurious)}
    return {key: float(value) for key, value in (counts | accuracy(rows) | damage(members)).items()}
