"""Which modes of two sets are the same, when nothing is known of how far apart the sets are.

The evidence for a pair is that of `data.pairing`. It has three unknowns here: the shift in log frequency that all modes
share, as when a model is too stiff; the scatter of each mode about that shift; and the usual 1 - MAC. They are set to
give the most evidence over all modes, so the clear pairs teach how to judge those that few sensors leave in doubt.

Modes of nearly one frequency have no shapes of their own: any combination of them is as good a mode. So a shape a is
also compared with the span of a mode and its nearest neighbours, the rows of B, by the MAC of its projection (known as
the S2MAC):

    a B' (B B')^+ B a' / a a'

Each neighbour takes a degree of freedom from the evidence, and costs the more the farther it is.

A mode may change far more than the rest. Two that are left over are still a pair if their shapes are unmistakable.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modalfw.data.pairing import ShapeComparison, best_pairs, frequency_evidence
from modalfw.studies.comparison.points import Shapes

# Tuned on `benchmarks/comparison.py`.
_SPREADS = (0.003, 0.01, 0.025, 0.06, 0.12)  # in log frequency
_SCATTERS = (0.005, 0.02, 0.06, 0.15)  # in 1 - MAC
_PARTNER_ODDS = 1.0  # log odds that a mode is in the other set at all
_WELL_SEEN = 0.2  # a mode that moves less at the points than this share of its usual motion is seldom found
_REPEAT_GAP, _REPEAT_COST = 0.01, 1.0  # a neighbour at the gap g costs this + ln(1 + (g / gap)^2)
# Chosen.
_SHIFT_SCALE = 0.15  # the shift's prior is Student's t with three degrees of freedom
_MOST_SHIFTS = 48
_LEAST_MAC = 0.5  # under this, most of a shape is something else
_LEAST_SHARE = 0.1  # the MAC with the one member of a repeated mode that a shape is paired to
_WIDEST_REPEAT, _MOST_NEIGHBOURS = 0.05, 5
_MIXED_MAC = 0.9  # beyond the gap above, a mode is repeated only if that lifts its MAC past this
_CLEAR_MAC, _CLEAR_LEAD, _CLEAR_POINTS = 0.75, 0.3, 6  # unmistakable: this MAC, this far above all others
_CLEAR_GAP = np.log(2)
_UNSEEN = 1e-4  # under this visibility, values are rounding errors
_RIVAL = np.log(5)  # another partner is named if the odds against it are lower
_TINY = 1e-300


class Match(NamedTuple):
    first: int
    second: int
    mac: float  # NaN without shapes
    span_side: int  # the side whose modes `span` are combined to meet the other side's one
    span: tuple[int, ...]  # empty unless the mode is repeated
    span_mac: float
    rivals: tuple[tuple[int, int], ...]  # other pairs, of one of these two, that fit nearly as well


class Pairing(NamedTuple):
    matches: list[Match]
    macs: np.ndarray  # [M,K] NaN where the two share under two points
    seen: tuple[np.ndarray, np.ndarray]  # False for a mode that does not vibrate, or not at the points


class _Span(NamedTuple):
    """Each mode of one side, with its nearest neighbours, against each mode of the other."""

    side: int
    members: list[tuple[int, ...]]
    shapes: ShapeComparison
    cost: np.ndarray  # [M,K] infinite where the two cannot be a pair


def pair_modes(frequencies: tuple[np.ndarray, np.ndarray], first: Shapes, second: Shapes) -> Pairing:
    sides = first, second
    logs = [np.log(np.maximum(hertz, _TINY)) for hertz in frequencies]
    seen = [(hertz > 0) & (side.visibility > _UNSEEN) for hertz, side in zip(frequencies, sides, strict=True)]
    (values, stds), (others, other_stds) = map(_unit, sides)
    plain = ShapeComparison.of(values, stds, others, other_stds)
    shown = plain.sensors > 1
    macs = np.where(shown, (1 - plain.mismatch).clip(0, 1), np.nan)
    if not seen[0].any() or not seen[1].any():
        return Pairing([], macs, (seen[0], seen[1]))

    spans = [_Span(0, [()] * len(values), plain, np.where(macs < _LEAST_MAC, np.inf, 0))]
    spans += _spans(0, values, others, logs[0], first.visibility, plain)
    spans += _spans(1, others, values, logs[1], second.visibility, plain)
    faint = [2 * np.log(np.clip(side.visibility / _WELL_SEEN, _TINY, 1)) for side in sides]
    prior = np.where(np.outer(*seen), _PARTNER_ODDS + faint[0][:, None] + faint[1], -np.inf)
    by_span = [np.array([span.shapes.evidence(scatter) - span.cost for span in spans]) for scatter in _SCATTERS]
    by_shape = np.array([evidence.max(0) for evidence in by_span]) + prior

    gaps = logs[1] - logs[0][:, None]
    scatter, spread, shift = _likeliest(gaps, by_shape)
    # The shape's share settles which member of a repeated mode is whose.
    evidence = by_shape[scatter] + frequency_evidence(gaps - shift, np.array(spread)) + 0.5 * np.nan_to_num(macs - 1)
    clear = _unmistakable(np.where(np.outer(*seen), np.nan_to_num(macs), 0)) & (plain.sensors >= _CLEAR_POINTS)
    evidence = np.where(clear & (np.abs(gaps - shift) < _CLEAR_GAP) & (prior > 0), evidence.clip(1e-3), evidence)
    evidence = evidence.clip(0)  # a mode may stay single
    pairs = best_pairs(evidence)
    matches = []
    for row, column in pairs:
        span = spans[by_span[scatter][:, row, column].argmax()]
        members = span.members[(row, column)[span.side]]
        kin = [pair for pair in pairs if pair[span.side] in members]  # which of these is whose has no meaning
        alike = {(member, pair[1]) if span.side == 0 else (pair[0], member) for member in members for pair in kin}
        rivals = [one for one in _rivals(evidence, pairs, row, column) if one not in alike]
        span_mac = float(1 - span.shapes.mismatch[row, column]) if members else np.nan
        matches.append(Match(row, column, float(macs[row, column]), span.side, members, span_mac, tuple(rivals)))
    return Pairing(matches, macs, (seen[0], seen[1]))


def combined(basis: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The weights [M,D] of the rows of `basis` [D,P] that best give each of `shapes` [M,P], where both are known."""
    known = np.isfinite(shapes) & np.isfinite(basis).all(0)
    basis = np.nan_to_num(basis)
    normal = (known @ (basis[:, None] * basis).reshape(len(basis) ** 2, -1).T).reshape(-1, len(basis), len(basis))
    return np.einsum("mde,me->md", np.linalg.pinv(normal, 1e-3, True), np.where(known, shapes, 0) @ basis.T)


def _unit(side: Shapes) -> tuple[np.ndarray, np.ndarray]:
    """Shapes of unit length, and their standard deviations on that scale."""
    lengths = np.sqrt([[max(np.nansum(row**2), _TINY)] for row in side.values]).reshape(-1, 1)
    stds = np.nan_to_num(side.stds) / lengths if np.isfinite(side.stds).any() else np.zeros((len(lengths), 1))
    return side.values / lengths, stds


def _spans(
    side: int, own: np.ndarray, others: np.ndarray, logs: np.ndarray, visibility: np.ndarray, plain: ShapeComparison
) -> Iterator[_Span]:
    """With one neighbour, then two, and so on."""
    distances = np.abs(logs - logs[:, None])
    distances[:, visibility < _WELL_SEEN / 2] = np.inf
    np.fill_diagonal(distances, -1)
    nearest = distances.argsort(1, kind="stable")
    turned = np.transpose if side else np.asarray
    for count in range(1, min(_MOST_NEIGHBOURS + 1, len(own))):
        members = nearest[:, : count + 1]
        gaps = np.take_along_axis(distances, members[:, 1:], 1)
        if not (repeated := np.flatnonzero(gaps[:, -1] <= _WIDEST_REPEAT)).size:
            return
        mismatch, cost = np.ones(turned(plain.mismatch).shape), np.full(turned(plain.mismatch).shape, np.inf)
        for mode in repeated:
            alone, points = 1 - turned(plain.mismatch)[mode], turned(plain.sensors)[mode]
            highest = 1 if gaps[mode, -1] <= _REPEAT_GAP else _MIXED_MAC
            partly = np.flatnonzero((alone > _LEAST_SHARE) & (alone < highest) & (points > count))
            if partly.size:
                basis, shapes = own[members[mode]], others[partly]
                residual = shapes - combined(basis, shapes) @ basis
                known = np.isfinite(residual)
                mismatch[mode, partly] = np.nansum(residual**2, 1) / np.maximum((shapes**2).sum(1, where=known), _TINY)
                cost[mode, partly] = (_REPEAT_COST + np.log1p((gaps[mode] / _REPEAT_GAP) ** 2)).sum()
        cost[1 - mismatch < np.where(gaps[:, -1:] <= _REPEAT_GAP, _LEAST_MAC, _MIXED_MAC)] = np.inf
        shapes_there = ShapeComparison(turned(mismatch), plain.noise, plain.sensors - count)
        yield _Span(side, list(map(tuple, members.tolist())), shapes_there, turned(cost))


def _likeliest(gaps: np.ndarray, by_shape: np.ndarray) -> tuple[int, float, float]:
    """The index of the scatter, the spread and the shift. It tries the shifts of the pairs most alike."""
    alike = by_shape[1] + _shift_prior(gaps)
    shifts = np.r_[0, gaps.ravel()[np.argsort(-alike, axis=None, kind="stable")[:_MOST_SHIFTS]]]
    best, chosen = -np.inf, (0, _SPREADS[0], 0.0)
    steps = ((spread, (3 * shifts / spread).round()) for spread in _SPREADS)  # nearer shifts are one
    for spread, shift in ((s, shift) for s, step in steps for shift in shifts[np.unique(step, return_index=True)[1]]):
        evidence = (by_shape + frequency_evidence(gaps - shift, np.array(spread))).clip(0)
        support = np.minimum(evidence.max(1).sum(1), evidence.max(2).sum(1))
        # A free shift has Occam's factor: the share of its prior that fits. Half of the prior is at no shift.
        support += _shift_prior(shift) + np.log(spread / _SHIFT_SCALE) if shift else 0
        if support.max() > best:
            best, chosen = support.max(), (int(support.argmax()), spread, float(shift))
    return chosen


def _unmistakable(macs: np.ndarray) -> np.ndarray:
    in_row, in_column = (np.sort(np.pad(one, ((0, 0), (1, 0))))[:, -2] for one in (macs, macs.T))
    return (macs >= _CLEAR_MAC) & (macs - _CLEAR_LEAD > np.maximum(in_row[:, None], in_column))


def _shift_prior(shifts: np.ndarray) -> np.ndarray:
    return -2 * np.log1p((shifts / _SHIFT_SCALE) ** 2 / 3)


def _rivals(evidence: np.ndarray, pairs: list[tuple[int, int]], row: int, column: int) -> Iterator[tuple[int, int]]:
    """Pairs that would cost little if one of these two changed partners, and those left took each other."""
    for flipped, (table, mode, partner) in enumerate([(evidence, row, column), (evidence.T, column, row)]):
        owners = {pair[1 - flipped]: pair[flipped] for pair in pairs}
        for other in np.flatnonzero(table[mode]).tolist():
            loss = table[mode, partner] - table[mode, other]
            if other in owners:
                loss += table[owners[other], other] - table[owners[other], partner]
            if other != partner and loss < _RIVAL:
                yield (other, mode) if flipped else (mode, other)
