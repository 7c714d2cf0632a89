"""Which modes of the setups are one mode of the structure."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from modalfw.data.pairing import ModeTable, ShapeComparison, best_pairs, common_shift, frequency_evidence
from modalfw.studies.merging.sensors import Placement

_DRIFT = 0.005  # of one mode's frequency between setups, beyond the shift of them all
_SHAPE_SCATTER = 0.02
_LEAST_SHAPE_STD = 0.02
_PRIOR_ODDS = 1.0  # log odds that the next setup shows a mode too
_SAME_NUMBER = 10.0  # nats for two modes that a population takes for the same
_FURTHEST = 0.08  # in log frequency, after the common shift

Member = tuple[int, int]  # a setup, and a mode of it


def group_modes(
    tables: Sequence[ModeTable], placements: Sequence[Placement], numbers: Sequence[np.ndarray]
) -> list[list[Member]]:
    """Groups with at most one mode of each setup. The surest pairs join first, whatever the order of the setups.

    `numbers` has each mode's number in a population, or 0.
    """
    evidence, pairs = {}, []
    for first, second in combinations(range(len(tables)), 2):
        between = _evidence(tables[first], placements[first], tables[second], placements[second])
        between += _SAME_NUMBER * ((numbers[first][:, None] == numbers[second]) & (numbers[second] > 0))
        evidence[first, second], evidence[second, first] = between, between.T
        best = set(best_pairs(between))
        for row, column in np.argwhere(between > 0).tolist():
            pairs.append(((row, column) in best, between[row, column], (first, row), (second, column)))

    members = [(setup, mode) for setup, table in enumerate(tables) for mode in range(len(table.log_frequency))]
    groups = {member: [member] for member in members}
    for _, _, one, other in sorted(pairs, reverse=True):
        left, right = groups[one], groups[other]
        if {setup for setup, _ in left} & {setup for setup, _ in right}:
            continue
        if sum(evidence[a, b][row, column] for (a, row), (b, column) in product(left, right)) > 0:
            groups |= dict.fromkeys(left + right, sorted(left + right))
    return [group for member, group in groups.items() if member == group[0]]


def _evidence(first: ModeTable, first_at: Placement, second: ModeTable, second_at: Placement) -> np.ndarray:
    _, *shared = np.intersect1d(first_at.sensors, second_at.sensors, return_indices=True)
    at_references = []
    for table, placement, channels in zip((first, second), (first_at, second_at), shared, strict=True):
        at_references.append((table.shapes * placement.signs)[:, channels])
        at_references.append(np.hypot(table.shape_stds[:, channels], _LEAST_SHAPE_STD))
    by_shape = ShapeComparison.of(*at_references).evidence(_SHAPE_SCATTER) + _PRIOR_ODDS
    gaps = first.log_frequency[:, None] - second.log_frequency
    spread = np.sqrt(first.frequency_std[:, None] ** 2 + second.frequency_std**2 + _DRIFT**2)
    gaps -= common_shift(gaps, spread, by_shape)
    return frequency_evidence(gaps, spread) + by_shape - (gaps / _FURTHEST) ** 2 * 4
