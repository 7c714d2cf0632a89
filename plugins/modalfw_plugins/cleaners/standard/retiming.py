"""Putting channels on one clock, by reading each between its samples."""

from collections.abc import Sequence

import numpy as np

from modalfw.dsp import resampled
from modalfw_plugins.cleaners.standard.clocks import Clocks
from modalfw_plugins.cleaners.standard.ends import MARGIN, continued


def retime(rows: np.ndarray, clocks: Clocks, missing: np.ndarray) -> np.ndarray:
    """Resample `rows` [S, T]. Returns `missing` [T], with the times that some channel no longer covers."""
    length, moved = rows.shape[1], missing.copy()
    for channel in np.flatnonzero(np.any(clocks, axis=0)):
        drift = clocks.drifts[channel]
        start = length * (clocks.offsets[channel] - drift / 2)
        rows[channel] = resampled(continued(rows[channel]), MARGIN + start, drift, length)
        first, stop = np.ceil((np.array([0, length]) - 0.5 - start) / (1 + drift)).clip(0).astype(int)
        moved[:first] = moved[stop:] = True
        if missing.any():
            moved |= missing.take(np.rint(start + (1 + drift) * np.arange(length)).astype(int), mode="clip")
    return moved


def described(clocks: Clocks, names: Sequence[str], duration_s: float) -> str:
    lines = []
    for name, offset, drift in zip(names, *clocks, strict=True):
        start_ms = 1e3 * duration_s * (offset - drift / 2)
        late = f"{np.format_float_positional(abs(start_ms), 3, fractional=False, trim='-')} ms "
        late += "late" if start_ms > 0 else "early"
        if drift:
            lines.append(
                f"{name!r} starts {late} and runs {1e6 * abs(drift):.0f} ppm {'fast' if drift > 0 else 'slow'}"
            )
        elif offset:
            lines.append(f"{name!r} is {late}")
    return f"The channels' clocks differ, and are corrected: {'; '.join(lines)}."
