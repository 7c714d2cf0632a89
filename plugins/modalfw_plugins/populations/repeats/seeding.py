"""A first guess at one structure's modes, among records that may be of several.

The records are lined up in frequency with the most typical one, and played end to end. In that long record the engine
finds modes that none of them shows alone. Modes that wander too much for this come from the records' own results.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import fft

from modalfw import Decomposition, Member, Mode, Signals, mac
from modalfw.mechanics import ModeTable, ShapeComparison, common_shift, frequency_evidence
from modalfw_plugins.populations.summaries import Summary, sample
from modalfw_plugins.populations.weak.expectation import Expectation
from modalfw_plugins.populations.weak.revision import share_in_span

# All chosen.
_LEADERS, _DONORS = 8, 6  # members that are tried as the typical one, and whose own modes are candidates
_SCATTER, _MISMATCH, _DAMPING_SPREAD = 0.005, 0.02, 0.4  # until they are learnt
_AGREEING, _AGREEMENT = 0.35, 3.0  # a member is like another if this share of its modes pair with so many nats
_FAINT_DB = 6  # under this, one doubt on a mode is no reason to leave it out
_POOLED_VALUES = 3_000_000
_NEAR, _ALIKE, _COMMON = 0.02, 0.8, 0.3  # a mode is common if this share of members has one so near, with this MAC
# A candidate repeats those within a gap if its shape has a share in their span: a record's own, or a pooled one.
_TWIN, _TWIN_SHAPES = 0.05, (0.75, 0.92)


def likeliest_group(members: list[Summary]) -> dict[int, float]:
    """The members that are like the most typical one, by their position in the list, with their shifts from it."""
    tables = [ModeTable.of(member.modes, len(member.channels)) for member in members]
    best: dict[int, float] = {}
    for leader in sorted(tables, key=lambda table: -len(table.shapes))[
        : len(tables) // 2 + 1 : len(tables) // (2 * _LEADERS) + 1
    ]:
        shifts = {index: shift for index, table in enumerate(tables) if (shift := _shift(table, leader)) is not None}
        best = max(best, shifts, key=len)
    usual = np.median(list(best.values())) if best else 0.0
    return {index: shift - usual for index, shift in best.items()}


def _shift(table: ModeTable, leader: ModeTable) -> float | None:
    if min(len(table.shapes), len(leader.shapes)) == 0:
        return 0.0  # nothing speaks against it
    by_shape = ShapeComparison.of(table.shapes, table.shape_stds, leader.shapes, leader.shape_stds).evidence(_MISMATCH)
    gaps = table.log_frequency[:, None] - leader.log_frequency
    spread = np.hypot(np.hypot(table.frequency_std[:, None], leader.frequency_std), _SCATTER)
    shift = common_shift(gaps, spread, by_shape)
    agreeing = (frequency_evidence(gaps - shift, spread) + by_shape.clip(None, 2)).max(1) > _AGREEMENT - 1
    return shift if agreeing.sum() >= _AGREEING * min(gaps.shape) else None


def first_guess(
    alike: list[Summary],
    shifts: Sequence[float],
    members: Sequence[Member],
    find_modes: Callable[[Signals], Decomposition],
) -> Expectation | None:
    own = [
        [replace(mode, frequency_hz=mode.frequency_hz * np.exp(-shift)) for mode in one.modes]
        for one, shift in zip(alike, shifts, strict=True)
    ]
    joined = _end_to_end((members[one.number].signals for one in alike), shifts)
    # A mode that stands little above its background does so in the long record too, and is just what is sought.
    found = find_modes(joined).modes if joined else ()
    pooled = [mode for mode in found if len(mode.doubts) <= ((mode.signal_to_noise_db or 0) < _FAINT_DB)]
    pooled.sort(key=lambda mode: -(mode.signal_to_noise_db or 0))
    candidates = pooled + [mode for modes in sample(own, _DONORS) for mode in modes]
    if not candidates:
        return None
    partners = np.array([_partners(candidates, modes) for modes in own])  # [members, candidates]
    support, chosen = (partners >= 0).mean(0), list[int]()
    for index in sorted(range(len(candidates)), key=lambda index: (index >= len(pooled), -support[index].round(1))):
        mode, first = candidates[index], partners[:, index, None]
        together = ((first >= 0) & (partners[:, chosen] >= 0) & (first != partners[:, chosen])).mean(0) > _COMMON
        near = np.abs(np.log([candidates[other].frequency_hz / mode.frequency_hz for other in chosen])) < _TWIN
        # It may also be a mixture of the one that it repeats and another.
        twins = [candidates[other].sensor_shape for other in compress(chosen, near)] if (near & ~together).any() else []
        if (index < len(pooled) or support[index] > _COMMON) and share_in_span(mode.sensor_shape, twins) < _TWIN_SHAPES[
            index < len(pooled)
        ]:
            chosen.append(index)
    return _expectation(sorted((candidates[index] for index in chosen), key=lambda mode: mode.frequency_hz))


def _partners(candidates: Sequence[Mode], modes: Sequence[Mode]) -> np.ndarray:
    """For each candidate, the nearest of the modes that is like it, or -1."""
    if not modes:
        return np.full(len(candidates), -1)
    first, second = (ModeTable.of(one, len(modes[0].sensor_shape)) for one in (candidates, modes))
    gaps = np.abs(first.log_frequency[:, None] - second.log_frequency)
    gaps[mac(first.shapes, second.shapes) < _ALIKE] = np.inf
    return np.where(gaps.min(1) < _NEAR, gaps.argmin(1), -1)


def _end_to_end(records: Iterable[Signals], shifts: Sequence[float]) -> Signals | None:
    """One record at the first's rate, in which each member is slowed down by its shift."""
    pieces: list[np.ndarray] = []
    for signals, shift in zip(records, shifts, strict=True):
        if not pieces:
            first = signals
        if signals.ground is not None or sum(piece.size for piece in pieces) + signals.values.size > _POOLED_VALUES:
            break
        length = round(signals.duration_s * np.exp(shift) * first.fs)
        pieces.append(fft.irfft(signals.spectrum, length, norm="ortho").T)
    if len(pieces) < 2:
        return None
    values = np.vstack(pieces)
    values = values[: fft.prev_fast_len(len(values), real=True)]
    return Signals(values, first.fs, np.zeros(len(values), bool), first.geometry)


def _expectation(modes: Sequence[Mode]) -> Expectation | None:
    if not modes:
        return None
    figures = np.array(
        [(m.frequency_hz, max(m.damping_ratio, 1e-4), 10 ** ((m.signal_to_noise_db or 10) / 10)) for m in modes]
    )
    (frequency, damping, height), each = np.log(figures.T), np.ones(len(modes))
    shapes = np.array([mode.sensor_shape for mode in modes])
    return Expectation(
        frequency, _SCATTER * each, damping, _DAMPING_SPREAD * each, height, _MISMATCH * each, shapes
    ).at(shapes)
