"""How often a mode that has no doubts is wrong. It works on every family, and on all its modes.

A reported mode is right if a true mode of its own lies within 1 %, a half-width or three deviations (5 % at most), and
its damping is within a factor of 2 or three deviations (a factor of 4 at most). Shapes are for `scoring`.
"""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

from .scoring import NO_MATCH, Figures, accuracy, errors
from .survey import Arrays
from .workspace import Stored

DOUBT_COST = 0.01  # of two that fit one true mode, the one without doubts gets it


def right(truth: Arrays, modes: list[Stored]) -> dict[int, int]:
    """The index of each right mode, with that of its true one."""
    hz, zeta = truth["frequency_hz"], truth["damping_ratio"]
    cost = np.full((len(modes), len(hz)), NO_MATCH)
    for row, mode in enumerate(modes):
        offset, damping = np.abs(mode["frequency_hz"] / hz - 1), max(mode["damping_ratio"], 1e-9)
        near = offset < np.clip(np.maximum(zeta, 3 * (mode.get("frequency_std_hz") or 0) / hz), 0.01, 0.05)
        factor, covered = (
            np.maximum(damping / zeta, zeta / damping),
            abs(damping - zeta) < 3 * (mode.get("damping_std") or 0),
        )
        damped = (factor < 2) | ((factor < 4) & covered)
        cost[row] = np.where(near & damped, offset + DOUBT_COST * bool(mode.get("doubts")), NO_MATCH)
    return {i: j for i, j in zip(*linear_sum_assignment(cost), strict=True) if cost[i, j] < NO_MATCH}


def score(outcomes: Iterable[tuple[Arrays, Stored | None]]) -> Figures:
    """The figures of one family. The intervals' coverage is over the right modes that are scored."""
    counts, scored, signed, rows = [], 0, 0, []
    for truth, result in outcomes:
        modes = result["modes"] if result else []
        pairs = right(truth, modes)
        wrong = [bool(mode.get("doubts")) for row, mode in enumerate(modes) if row not in pairs]
        counts.append((result is None, wrong.count(False), wrong.count(True)))
        found = {row: true for row, true in pairs.items() if truth["scored"][true]}
        scored, signed = scored + truth["scored"].sum(), signed + sum(not modes[row].get("doubts") for row in found)
        rows += [errors(truth, true, modes[row] | {"shape": None}) for row, true in found.items()]
    figures = dict(
        zip(("no_result", "wrong_signed_per_record", "wrong_doubted_per_record"), np.mean(counts, 0), strict=True)
    )
    figures |= {key: value for key, value in accuracy(rows).items() if "coverage" in key}
    if scored:
        figures |= {"right_pct": 100 * len(rows) / scored, "right_signed_pct": 100 * signed / max(len(rows), 1)}
    return {key: float(value) for key, value in figures.items()}
