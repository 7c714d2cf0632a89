"""Putting channels on one clock, by evaluating each one's Fourier series at the right times (a chirp z-transform)."""

from collections.abc import Sequence

import numpy as np

from modalfw_plugins.cleaners.standard.clocks import Clocks
from modalfw_plugins.cleaners.standard.ends import MARGIN, continued_spectrum


def retime(rows: np.ndarray, clocks: Clocks, missing: np.ndarray) -> np.ndarray:
    """Resample `rows` [S, T]. Returns `missing` [T], with the times that some channel no longer covers."""
    from scipy.signal import zoom_fft  # slow to import, and seldom needed

    length, moved = rows.shape[1], missing.copy()
    for channel in np.flatnonzero(np.any(clocks, axis=0)):
        offset, drift = clocks.offsets[channel], clocks.drifts[channel]
        first, stop = length * (offset - drift / 2), length * (1 + offset + drift / 2)
        spectrum, size = continued_spectrum(rows[channel])
        spectrum[1 : (size + 1) // 2] *= 2
        values = zoom_fft(spectrum.conj() / size, [MARGIN + first, MARGIN + stop], length, fs=size).real
        sources = np.rint(np.linspace(first, stop, length, endpoint=False)).astype(int)
        rows[channel] = values * ((sources > -MARGIN) & (sources < length + MARGIN))
        moved |= (sources < 0) | (sources >= length) | missing.take(sources, mode="clip")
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
