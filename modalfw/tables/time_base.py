"""Putting time-stamped rows on an even grid.

Row i is sample n_i, and its stamp is t_i = t_0 + n_i h + e_i. Each way of logging says what n_i is and how large
e_i may be. The step h is the least-squares slope of t on n, and the first way whose errors are within its bound holds:

    polled    n_i repeats, and the values change only when n_i does
    even      n_i = i, and e_i spans less than a step
    late      n_i = i; stamps are late, or come in batches, but the least delay is steady
    lost      n_i skips the steps that the stamps skip, and e_i spans less than a step
    uneven    the stamps are true, and the values are interpolated
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.size_limits import check_size
from modalfw.tables.polling import polled_rows

_WITHIN_A_STEP = 0.95  # derived: one missing row scatters the stamps by a whole step
_MOST_SLOTS = 4  # chosen: for each row; a record with more is mostly gaps
_LONGEST_BRIDGE = 2.5  # chosen: steps that resampling may span
_LARGEST_BATCH = 256  # chosen: rows; a longer run of close stamps is a recording of its own
_STRETCHES = 16  # chosen: in each, the least delay is found
_PREDICTED_ROWS, _PREDICTED_CHANNELS = 20_000, 8  # chosen: bounds on the work of looking for breaks


@dataclass(frozen=True)
class Grid:
    samples: np.ndarray  # [T,S], with NaN for missing rows
    step: float  # in ticks
    first: float  # the tick of the first sample
    notes: tuple[str, ...] = ()
    inferred: bool = False  # the stamps allow another reading
    rows: np.ndarray | None = None  # as they were, if the samples hold only at this step


class _Line(NamedTuple):
    step: float
    first: float
    scatter: float  # the range of the stamps' distances from it

    @property
    def holds(self) -> bool:
        return self.scatter < _WITHIN_A_STEP * self.step


def evenly_spaced(samples: np.ndarray, ticks: np.ndarray, title: str, counted: bool = False) -> Grid:
    """`samples` is [rows, S]. `counted` says that the ticks count the rows, and so are never rounded."""
    notes = []
    if not (stamped := np.isfinite(ticks)).all():
        if lost := np.isfinite(samples[~stamped]).any(1).sum():
            notes.append(f"Left out {lost} rows that have nothing in {title}.")
        samples, ticks = samples[stamped], ticks[stamped]
    if len(ticks) < 2 or ticks.min() == ticks.max():
        raise InputError(f"The time in {title} never moves on; remove that column and give --fs.")
    steps = np.diff(ticks)
    if steps.max() <= 0:  # newest first
        samples, ticks, steps = samples[::-1].copy(), ticks[::-1], -steps[::-1]
    if steps.min() < 0:
        row = int(np.argmax(steps < 0)) + 2
        raise InputError(f"The time in {title} runs backwards at sample {row}; sort the rows, or split the file there.")
    repeated = np.flatnonzero(steps == 0)
    if len(repeated) and np.array_equal(samples[repeated], samples[repeated + 1], equal_nan=True):
        notes.append(f"Left out {len(repeated)} repeated rows.")
        samples, ticks = np.delete(samples, repeated, 0), np.delete(ticks, repeated)
        steps = np.diff(ticks)
    since = ticks - ticks[0]
    grid = _polled(samples, since, title) or _stamped(samples, since, steps, title, counted)
    return replace(grid, first=grid.first + ticks[0], notes=(*notes, *grid.notes))


def _polled(samples: np.ndarray, ticks: np.ndarray, title: str) -> Grid | None:
    if not (found := polled_rows(samples, ticks)):
        return None
    rows, slots, changes = found
    line, kept = _fitted(*changes), _spread(samples[rows], slots)
    note = f"By {title}, each value was read about {len(samples) / len(rows):.2g} times; kept it once."
    return Grid(kept, line.step, line.first, (note,), inferred=True, rows=samples)


def _stamped(samples: np.ndarray, ticks: np.ndarray, steps: np.ndarray, title: str, counted: bool) -> Grid:
    even = _fitted(np.arange(len(ticks), dtype=float), ticks)
    stray = (
        f"The stamps in {title} stray by {even.scatter / even.step / 2:.0%} of a step; took the rows as evenly spaced."
    )
    strays = even.scatter > 0.25 * even.step
    as_they_are = Grid(samples, even.step, even.first, (stray,) * strays, inferred=strays)
    if even.holds and steps.max() < 1.5 * steps.min():
        return as_they_are
    if not even.holds and (late := _late(samples, ticks, steps, even.step, title)):
        return late
    if not steps.all():
        raise InputError(
            f"The time in {title} repeats at sample {steps.argmin() + 2} and is uneven; "
            "write it with more digits, or remove that column and give --fs."
        )

    usual = np.quantile(steps, 0.4, method="lower")
    single = steps[np.abs(steps / usual - 1) < 0.5]
    usual = single.mean()
    if ticks[-1] / usual > _MOST_SLOTS * len(ticks):
        row = int(steps.argmax()) + 2
        raise InputError(f"The time in {title} is mostly gaps, the longest before sample {row}; split the file there.")
    slots = np.r_[0, np.maximum(np.round(steps / usual), 1).cumsum()]
    gaps, line = np.flatnonzero(np.diff(slots) > 1), _fitted(slots, ticks)
    # 100 Hz less each fifth row has the very stamps of 80 Hz rounded to 0.01 s; only the values tell them apart.
    if even.holds and not (line.scatter < even.scatter / 2 and (counted or _is_set(usual) or _breaks(samples, gaps))):
        return as_they_are
    # Stalls that are no whole steps would add up to a wrong rate.
    drift = abs(line.step / usual - 1) * len(ticks)
    if line.holds and drift < 2 + 1e-4 * len(ticks) + 4 * np.sqrt(len(gaps)) * single.std() / usual:
        return Grid(_spread(samples, slots), line.step, line.first, _missing(slots, title), inferred=even.holds)
    spread = " to ".join(f"{share:.2g}" for share in np.quantile(steps, [0.001, 0.999]) / usual)
    note = f"The time in {title} is uneven, with steps of {spread} times the usual one; resampled the record."
    return Grid(_resampled(samples, ticks, usual), float(usual), 0.0, (note,), inferred=True, rows=samples)


def _late(samples: np.ndarray, ticks: np.ndarray, steps: np.ndarray, mean_step: float, title: str) -> Grid | None:
    """Stamps of arrival, and those coarser than the samples, wait and then catch up. A logger that stalls does not."""
    ends = np.flatnonzero(steps > mean_step)  # the last row of each batch, which has waited least
    if len(ends) < 2 or 2 * np.count_nonzero(steps < mean_step / 2) <= np.count_nonzero(steps > 1.5 * mean_step):
        return None
    sizes, coarse = np.diff(ends), not steps[steps <= mean_step].any()
    if not coarse and (np.median(sizes) > _LARGEST_BATCH or len(ends) < _STRETCHES or _breaks(samples, ends)):
        return None
    choices = [np.arange(len(ticks), dtype=float)]
    if sizes.min() == sizes.max() > 1:  # packets, of which some may be lost
        periods, lost = np.diff(ticks[ends]), np.zeros(len(ticks))
        lost[ends[:-1] + 1] = sizes * np.maximum(np.round(periods / np.median(periods)) - 1, 0)
        choices.append(choices[0] + lost.cumsum())
    slots = min(choices, key=lambda slots: _fitted(slots[ends], ticks[ends]).scatter)
    line = _fitted(slots[ends], ticks[ends])
    delays = np.array_split(ticks[ends] - line.step * slots[ends], min(_STRETCHES, len(ends)))
    unsteady = np.ptp([stretch.min() for stretch in delays]) > line.step + np.median(steps[ends]) / 4
    if unsteady or slots[-1] > _MOST_SLOTS * len(ticks):
        return None
    kind = "are coarser than the samples" if coarse else "are those of arrival"
    notes = f"The stamps in {title} {kind}; took the rows as evenly spaced.", *_missing(slots, title)
    cut_off = np.median(steps[ends]) - line.step if coarse else 0.0
    return Grid(_spread(samples, slots), line.step, line.first + cut_off, notes, inferred=True)


def _fitted(slots: np.ndarray, ticks: np.ndarray) -> _Line:
    middle = slots.mean()
    slots = slots - middle
    step = float(slots @ ticks / (slots @ slots))
    scatter = float(np.ptp(ticks - step * slots))
    # Rounded stamps blur the last digits of a round rate.
    rates = (float(f"{1 / step:.{digits}g}") for digits in range(1, 10))
    step = next((1 / rate for rate in rates if abs(rate * step - 1) < 0.1 * scatter / (ticks[-1] - ticks[0])), step)
    return _Line(step, float(ticks.mean() - step * middle), scatter)


def _is_set(step: float) -> bool:
    """Whether a person chose this step, such as 20 ms. A power of ten may only be the stamps' last digit."""
    digits = f"{step:.3e}"
    return digits[3:5] == "00" and digits[:3] != "1.0"


def _breaks(samples: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the values jump after these rows: a sign test, at 4 sigma, of the errors of linear prediction."""
    values = np.nan_to_num(samples[:_PREDICTED_ROWS, :_PREDICTED_CHANNELS].astype(float), posinf=0, neginf=0)
    rows = rows[(rows > 0) & (rows < len(values) - 1)]
    if len(rows) < 16:
        return False
    values = (values - values.mean(0)) / np.maximum(values.std(0), np.finfo(float).tiny)
    past, present = np.hstack([values[:-2], values[1:-1]]), values[2:]
    errors = np.square(present - past @ np.linalg.lstsq(past, present, rcond=None)[0]).sum(1)
    return bool(np.mean(errors[rows - 1] > np.median(errors)) > 0.5 + 2 / np.sqrt(len(rows)))


def _spread(samples: np.ndarray, slots: np.ndarray) -> np.ndarray:
    if slots[-1] < len(samples):
        return samples
    check_size(slots[-1] * samples.shape[1])
    filled = np.full((int(slots[-1]) + 1, samples.shape[1]), np.nan)
    filled[slots.astype(int)] = samples
    return filled


def _missing(slots: np.ndarray, title: str) -> tuple[str, ...]:
    gaps = np.count_nonzero(np.diff(slots) > 1)
    return (f"{int(slots[-1]) + 1 - len(slots)} rows are missing from {title}, in {gaps} gaps.",) if gaps else ()


def _resampled(samples: np.ndarray, ticks: np.ndarray, step: float) -> np.ndarray:
    from scipy.interpolate import CubicSpline

    grid = np.arange(int(ticks[-1] / step) + 1) * step
    even = np.full((len(grid), samples.shape[1]), np.nan)
    for channel, values in enumerate(samples.T):
        if (known := np.isfinite(values)).sum() > 1:
            times = ticks[known]
            span = np.diff(times)[np.clip(np.searchsorted(times, grid) - 1, 0, len(times) - 2)]
            near = span <= _LONGEST_BRIDGE * step
            even[near, channel] = CubicSpline(times, values[known], extrapolate=False)(grid[near])
    return even
