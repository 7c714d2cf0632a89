"""Putting time-stamped rows on an even grid."""

import numpy as np

from modalfw.base.errors import InputError

_MAX_GAP_SHARE = 0.05  # separate gaps for each row; more is an uneven rate, not lost rows
_LONGEST_BRIDGE = 2.5  # steps that resampling may span


def evenly_spaced(samples: np.ndarray, ticks: np.ndarray, title: str) -> tuple[np.ndarray, float, list[str]]:
    """The samples [T,S] at an even step, with NaN for missing rows; that step in ticks; and what was done."""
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
    ticks = ticks - ticks[0]

    step, scatter = _fitted_step(np.arange(len(ticks), dtype=float), ticks)
    if scatter < 0.95 * step:  # a single missing row would scatter by a whole step
        if scatter > 0.25 * step:
            notes.append(
                f"The stamps in {title} stray by {scatter / step / 2:.0%} of a step; took the rows as evenly spaced."
            )
        return samples, step, notes
    if not steps.all():
        repeated = np.flatnonzero(steps == 0)
        if np.array_equal(samples[repeated], samples[repeated + 1], equal_nan=True):
            kept = np.r_[True, steps > 0]
            samples, step, more = evenly_spaced(samples[kept], ticks[kept], title)
            return samples, step, [*notes, f"Left out {len(repeated)} repeated rows.", *more]
        if scatter > 1.05 * np.median(steps[steps > 0]) + step:
            raise InputError(
                f"The time in {title} repeats at sample {repeated[0] + 2} and is uneven; "
                "write it with more digits, or remove that column and give --fs."
            )
        return (
            samples,
            step,
            [*notes, f"The stamps in {title} are coarser than the samples; took the rows as evenly spaced."],
        )

    usual = np.quantile(steps, 0.5, method="lower")
    usual = steps[np.abs(steps / usual - 1) < 0.5].mean()
    if ticks[-1] / usual > 4 * len(ticks):
        row = int(steps.argmax()) + 2
        raise InputError(f"The time in {title} is mostly gaps, the longest before sample {row}; split the file there.")
    slots = np.r_[0, np.maximum(np.round(steps / usual), 1).cumsum()]
    gaps = np.count_nonzero(np.diff(slots) > 1)
    step, scatter = _fitted_step(slots, ticks)
    if scatter < 0.95 * step and gaps <= max(1, _MAX_GAP_SHARE * len(ticks)):
        filled = np.full((int(slots[-1]) + 1, samples.shape[1]), np.nan)
        filled[slots.astype(int)] = samples
        return filled, step, [*notes, f"{len(filled) - len(samples)} rows are missing from {title}, in {gaps} gaps."]
    spread = " to ".join(f"{share:.2g}" for share in np.quantile(steps, [0.01, 0.99]) / usual)
    notes.append(f"The time in {title} is uneven, with steps of {spread} times the usual one; resampled the record.")
    return _resampled(samples, ticks, usual), float(usual), notes


def _fitted_step(slots: np.ndarray, ticks: np.ndarray) -> tuple[float, float]:
    """The slope of a straight line through the ticks, and the range of their distances from it."""
    slots = slots - slots.mean()
    step = float(slots @ ticks / (slots @ slots))
    scatter = float(np.ptp(ticks - step * slots))
    # Rounded stamps blur the last digits of a round rate.
    for digits in range(1, 10):
        rate = float(f"{1 / step:.{digits}g}")
        if abs(rate * step - 1) < 0.1 * scatter / ticks[-1]:
            return 1 / rate, scatter
    return step, scatter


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
