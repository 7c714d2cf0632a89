"""A record's modes, revised by what its population expects.

A mode that the record gives precisely stays as it is. The others are listened for, and are reported only where the
record itself has the evidence. A mode of the record's own goes only if those explain it, or if it was in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modalfw import Mode, Rejected, Signals, mac
from modalfw.mechanics import ModeTable, ShapeComparison, best_pairs, common_shift, frequency_evidence
from modalfw_plugins.populations.weak.expectation import Expectation
from modalfw_plugins.populations.weak.listening import DAMPINGS, REACH, Heard, Listening, independent_share
from modalfw_plugins.populations.weak.shifts import GRID, STEP, Shifts, refinement

# Tuned on the yardstick's glimpses, seeds 1 to 4.
_SEEN, _PLAINLY_SEEN = 1.2, 5.0  # log Bayes factors
_PRECISE, _SAME_SHAPE = 0.0015, 0.2  # a relative standard deviation, and 1 - MAC
_EXPLAINED, _OVERLAP = 0.6, 2.0  # a shape's share in the span of the modes within so many half-widths
# Chosen.
_LOOSE_FREQUENCY, _LOOSE_SHAPE, _UNLIKE, _FURTHEST = 0.004, 0.02, 0.3, 0.25  # for pairing the record's own modes
_CHANCE = 4  # a shape's squared error may be this many times the usual
_MOVED = 2.5  # standard deviations
_COLOUR = 0.04  # of a half-width: how far an unknown colour of the load may move a peak
_OWN_EVIDENCE = 60.0  # nats, for a precise mode
_LEAST_DAMPING_SPREAD, _ODD_DAMPING = 0.33, 0.01  # the prior leaves this much room, and this chance of anything at all
_VAGUE = 0.05  # a model's mode whose shape is known no better could be taken for a neighbour, and is left alone
_STEADY = 0.6  # the least share of its time in which a steady record moves
_HIGHEST = 0.49  # of the sampling rate
DAMPING_GRID = DAMPINGS @ refinement(len(DAMPINGS))


@dataclass(frozen=True)
class Revision:
    expected: dict[int, Mode]  # by their row in the expectation
    others: tuple[Mode, ...]
    rejected: tuple[Rejected, ...]
    shift: float  # of all log frequencies
    shifts: Shifts
    heard: Heard  # what the record alone says of every expected mode; it holds for those in `expected`


def revise(
    signals: Signals,
    modes: Sequence[Mode],
    expected: Expectation,
    shift_spread: float,
    known: dict[int, int] | None = None,
) -> Revision:
    """`known` has the record's mode for each row, if they have been paired and lined up in frequency already."""
    table = ModeTable.of(modes, signals.values.shape[1])
    if known:
        centre, paired, mismatch = 0.0, known, np.zeros((len(modes), len(expected.shapes)))
    else:
        centre, paired, mismatch = _paired(table, expected)
    expected = expected._replace(log_frequency=expected.log_frequency + centre)
    # A shaken base colours the response, and a load that comes and goes suits the estimator's likelihood better.
    steady = independent_share(signals) > _STEADY
    precise = [
        not mode.doubts and (not steady or std < _PRECISE) for mode, std in zip(modes, table.frequency_std, strict=True)
    ]
    kept = {
        row: index
        for row, index in paired.items()
        if signals.ground is not None
        or (
            mismatch[index, row] < _SAME_SHAPE
            and (precise[index] or (not modes[index].doubts and table.frequency_std[index] < expected.scatter[row] / 2))
        )
    }
    audible = (expected.log_frequency < np.log(_HIGHEST * signals.fs)) & (signals.ground is None)
    audible &= (known is None) | (expected.mismatch < _VAGUE)
    # A line of the load can pass for a mode that has moved. The estimator's mode then stands, if it is the nearer.
    for _ in range(2):
        wanted = np.setdiff1d(np.flatnonzero(audible), list(kept))
        shifts, heard = _listened(signals, modes, table, expected, kept, wanted, (-centre, shift_spread))
        moves, room = np.abs(shifts.means - shifts.common), _MOVED * np.hypot(expected.scatter, shifts.stds)
        nearer = {
            row: index
            for row, index in paired.items()
            if row not in kept
            and not modes[index].doubts
            and moves[row] > room[row]
            and abs(table.log_frequency[index] - expected.log_frequency[row] - shifts.common) < moves[row] / 2
        }
        if not nearer:
            break
        kept |= nearer

    found = {row: modes[index] for row, index in kept.items()}
    new = {
        row: _estimate(row, expected, shifts, heard)
        for row in wanted.tolist()
        if shifts.presence[row] > _SEEN and row not in kept
    }
    new = {
        row: mode
        for row, mode in new.items()
        if _has_its_shape(row, expected, heard) and (row in paired or not _explaining(mode, found))
    }
    found |= new
    rows, others, rejected = {index: row for row, index in paired.items()}, [], []
    usual = np.exp(expected.log_frequency + shifts.common)
    for index, mode in enumerate(modes):
        if (row := rows.get(index, -1)) in kept:
            continue
        if near := _explaining(mode, new):
            if len(near) == 1 and precise[index]:  # it is no mixture, so it stays: as that mode, or beside it
                if mac(mode.sensor_shape, new[near[0]].sensor_shape) > 1 - _SAME_SHAPE / 2:
                    found[near[0]] = mode
                else:
                    others.append(mode)
        elif row >= 0 and (
            row not in new or abs(mode.frequency_hz - usual[row]) < abs(new[row].frequency_hz - usual[row])
        ):
            found[row] = mode
            _hear_own(heard, row, mode, table.shape_stds[index], expected)
        elif mode.doubts and known is None and mode.frequency_hz < usual.max(initial=0):
            rejected.append(Rejected.of(mode, f"no mode of its population ({'; '.join(mode.doubts)})"))
        else:
            others.append(mode)
    return Revision(found, tuple(others), tuple(rejected), centre + shifts.common, shifts, heard)


def _paired(table: ModeTable, expected: Expectation) -> tuple[float, dict[int, int], np.ndarray]:
    """The common shift, the record's mode for each row that has one, and 1 - MAC of every pair [M,K]."""
    shapes = ShapeComparison.of(table.shapes, table.shape_stds, expected.shapes, expected.table.shape_stds)
    by_shape = shapes.evidence(_LOOSE_SHAPE)
    gaps = table.log_frequency[:, None] - expected.log_frequency
    spread = np.hypot(np.hypot(table.frequency_std[:, None], expected.scatter), _LOOSE_FREQUENCY)
    centre = common_shift(gaps, spread, by_shape)
    allowed = (shapes.mismatch < _UNLIKE) & (np.abs(gaps) < _FURTHEST)
    pairs = best_pairs(allowed * (frequency_evidence(gaps - centre, spread) + by_shape + 1))
    return centre, {row: index for index, row in pairs}, shapes.mismatch


def _listened(
    signals: Signals,
    modes: Sequence[Mode],
    table: ModeTable,
    expected: Expectation,
    kept: dict[int, int],
    wanted: np.ndarray,
    usual_shift: tuple[float, float],
) -> tuple[Shifts, Heard]:
    """What is known of all rows, once those `wanted` have been listened for."""
    count, sensors = expected.shapes.shape
    evidence = np.zeros((count, len(GRID)))
    heard = Heard(np.zeros((count, len(DAMPINGS))), expected.log_height.copy(), *np.zeros((2, count, sensors)))
    for row, index in kept.items():
        shift = np.clip(table.log_frequency[index] - expected.log_frequency[row], GRID[0], GRID[-1])
        evidence[row] = _OWN_EVIDENCE - ((GRID - shift) / max(table.frequency_std[index], STEP)) ** 2 / 2
        _hear_own(heard, row, modes[index], table.shape_stds[index], expected)
    if listening := len(wanted) and Listening(signals, _with_own(expected, kept, modes, heard), wanted):
        evidence[wanted] = listening.evidence @ refinement(2 * REACH + 1)
    shifts = Shifts(evidence, expected.scatter, *usual_shift)
    if listening:
        for whole, part in zip(heard, listening.at(shifts.means[wanted]), strict=True):
            whole[wanted] = part
    return shifts, heard


def _with_own(expected: Expectation, kept: dict[int, int], modes: Sequence[Mode], heard: Heard) -> Expectation:
    """The modes that are kept are turned down as the record has them."""
    rows, frequency, height, shapes = (
        list(kept),
        expected.log_frequency.copy(),
        expected.log_height.copy(),
        expected.shapes.copy(),
    )
    frequency[rows] = np.log([modes[index].frequency_hz for index in kept.values()])
    height[rows], shapes[rows] = heard.log_height[rows], heard.shapes[rows]
    return expected._replace(log_frequency=frequency, log_height=height, shapes=shapes)


def _has_its_shape(row: int, expected: Expectation, heard: Heard) -> bool:
    """Whether what was heard there is that mode, and not a disturbance or another's flank."""
    change, noise = heard.shapes[row] - expected.shapes[row], heard.shape_variances[row].sum()
    return change @ change < _SAME_SHAPE + _CHANCE * (noise + expected.mismatch[row])


def _hear_own(heard: Heard, row: int, mode: Mode, stds: np.ndarray, expected: Expectation) -> None:
    """Put a mode of the record's own in that row."""
    damping = max(mode.damping_ratio, 1e-5)
    error = max((mode.damping_std or np.inf) / damping, 0.1)
    heard.dampings[row] = -(((DAMPINGS + expected.log_damping[row] - np.log(damping)) / error) ** 2) / 2
    if mode.signal_to_noise_db is not None:
        heard.log_height[row] = mode.signal_to_noise_db * np.log(10) / 10
    scale = np.copysign(1 / np.linalg.norm(mode.sensor_shape), mode.sensor_shape @ expected.shapes[row])
    heard.shapes[row], heard.shape_variances[row] = scale * mode.sensor_shape, (scale * stds) ** 2


def _estimate(row: int, expected: Expectation, shifts: Shifts, heard: Heard) -> Mode:
    """The posterior means. Damping and shape lean on the population only as far as the record agrees with it."""
    frequency, own = np.exp(expected.log_frequency[row] + [shifts.means[row], shifts.own_means[row]])

    room = max(expected.damping_spread[row], _LEAST_DAMPING_SPREAD)
    fits = heard.dampings[row] @ refinement(len(DAMPINGS))
    weights = np.exp(fits - fits.max()) * (np.exp(-((DAMPING_GRID / room) ** 2) / 2) + _ODD_DAMPING)
    mean = weights @ DAMPING_GRID / weights.sum()
    variance = weights @ (DAMPING_GRID - mean) ** 2 / weights.sum()
    # The estimate is a share of the record's and the rest of the population's, and has the errors of both.
    lean = min(variance / room**2, 0.9)
    damping_error = np.sqrt((1 - lean) * variance + (lean * expected.damping_spread[row]) ** 2)
    damping = np.exp(expected.log_damping[row] + mean)

    change, noise = heard.shapes[row] - expected.shapes[row], heard.shape_variances[row]
    freedom = max(len(change) - 1, 1)
    spread = max(expected.mismatch[row], change @ change - 3 * noise.sum()) / freedom
    share = spread / (spread + noise)
    shape = expected.shapes[row] + share * change
    faint = ("it barely shows, and was found only because its population has it",)
    return Mode(
        float(frequency),
        float(damping),
        shape,
        frequency_std_hz=float(frequency * np.hypot(shifts.stds[row], _COLOUR * damping)),
        damping_std=float(damping * damping_error),
        sensor_shape_std=np.sqrt(share * noise) / np.abs(shape).max(),
        signal_to_noise_db=float(heard.log_height[row] * 10 / np.log(10)),
        confidence=float(1 / (1 + np.exp(-shifts.presence[row]))),
        extra={"own_frequency_hz": float(own), "own_frequency_std_hz": float(own * shifts.own_stds[row])},
        doubts=faint * bool(shifts.presence[row] < _PLAINLY_SEEN),
    )


def _explaining(mode: Mode, modes: dict[int, Mode]) -> list[int]:
    """The rows of those modes that overlap this one, if it is one of them or their mixture."""
    std = (mode.frequency_std_hz or 0) / mode.frequency_hz
    near = [
        row
        for row, other in modes.items()
        if abs(np.log(other.frequency_hz / mode.frequency_hz))
        < _OVERLAP * (other.damping_ratio + std) + mode.damping_ratio
    ]
    return near if share_in_span(mode.sensor_shape, [modes[row].sensor_shape for row in near]) > _EXPLAINED else []


def share_in_span(shape: np.ndarray, others: Sequence[np.ndarray]) -> float:
    """The MAC of a shape with the best mixture of others. A mixture that needs large weights counts for less."""
    if not len(others):
        return 0.0
    basis = np.array(others) / np.linalg.norm(others, axis=1, keepdims=True)
    overlaps = basis @ shape
    return overlaps @ np.linalg.solve(basis @ basis.T + _LOOSE_SHAPE * np.eye(len(basis)), overlaps) / (shape @ shape)
