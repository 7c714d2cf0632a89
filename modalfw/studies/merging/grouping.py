"""Which modes of the setups are one mode of the structure."""

from collections.abc import Sequence

import numpy as np

from modalfw.data.pairing import ModeTable, ShapeComparison, best_pairs, common_shift, frequency_evidence
from modalfw.studies.merging.partners import partners
from modalfw.studies.merging.sensors import Placement

_DRIFT = 0.005  # of one mode's frequency between setups, beyond the shift of them all
_SHAPE_SCATTER = 0.02
_LEAST_SHAPE_STD = 0.02
_PRIOR_ODDS = 1.0  # log odds that the next setup shows a mode too
_SAME_NUMBER = 10.0  # nats for two modes that a population takes for the same
_FURTHEST = 0.08  # in log frequency, after the common shift
_HUBS = 3  # among many setups, those with the most modes are compared with all that share a sensor
_NEAREST = 3  # groups in frequency, which a group is then tried against

Member = tuple[int, int]  # a setup, and a mode of it


def group_modes(
    tables: Sequence[ModeTable], placements: Sequence[Placement], numbers: Sequence[np.ndarray]
) -> list[list[Member]]:
    """Groups with at most one mode of each setup. The surest pairs join first, whatever the order of the setups.

    `numbers` has each mode's number in a population, or 0.
    """
    evidence: list[dict[int, np.ndarray]] = [{} for _ in tables]
    pairs = []

    def compare(setups: set[tuple[int, int]]) -> None:
        for first, second in setups:
            if second not in evidence[first]:
                between = _evidence(tables[first], placements[first], tables[second], placements[second])
                between += _SAME_NUMBER * ((numbers[first][:, None] == numbers[second]) & (numbers[second] > 0))
                evidence[first][second], evidence[second][first] = between, between.T
                best = set(best_pairs(between))
                for row, column in np.argwhere(between > 0).tolist():
                    pairs.append(((row, column) in best, between[row, column], (first, row), (second, column)))

    def grouped() -> list[list[Member]]:
        counts = [len(table.log_frequency) for table in tables]
        groups = {(setup, mode): {setup: mode} for setup, count in enumerate(counts) for mode in range(count)}
        for _, _, one, other in sorted(pairs, reverse=True):
            few, many = sorted([groups[one], groups[other]], key=len)
            if many.keys().isdisjoint(few):
                links = ((a, b) for a in few for b in evidence[a].keys() & many.keys())
                if sum(evidence[a][b][few[a], many[b]] for a, b in links) > 0:
                    many |= few
                    groups |= dict.fromkeys(few.items(), many)
        return [sorted(group.items()) for group in {id(group): group for group in groups.values()}.values()]

    sensors = [placement.sensors for placement in placements]
    richness = [np.full(len(own), len(table.log_frequency)) for own, table in zip(sensors, tables, strict=True)]
    compare(partners(sensors, richness, _HUBS))
    # A mode that the hubs lack is still in pieces. Those lie side by side in frequency.
    groups, before = grouped(), len(pairs)
    ordered = sorted(groups, key=lambda group: np.mean([tables[setup].log_frequency[mode] for setup, mode in group]))
    firsts = [group[0][0] for group in ordered]
    compare(
        {(min(a, b), max(a, b)) for at, a in enumerate(firsts) for b in firsts[at + 1 : at + 1 + _NEAREST] if a != b}
    )
    return grouped() if len(pairs) > before else groups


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
