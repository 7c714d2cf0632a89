"""One channel in time: its stretches, its trend, and its values between samples."""

import numpy as np
from scipy import fft

from modalfw import _native


def runs(mask: np.ndarray) -> np.ndarray:
    """[n, 2] the start and stop of each stretch of True."""
    edged = np.zeros(len(mask) + 2, bool)
    edged[1:-1] = mask
    return (edged[1:] != edged[:-1]).nonzero()[0].reshape(-1, 2)


def remove_trend(samples: np.ndarray, absent: np.ndarray | None = None) -> tuple[float, float]:
    """Subtracts from float64 `samples` [T], in place, the line through those that are not `absent` [T].

    Returns the sum of their squares after that, and the largest square. The absent ones stay as they are.
    """
    return _native.remove_trend(samples, () if absent is None else absent)


def resampled(samples: np.ndarray, start: float, drift: float, length: int) -> np.ndarray:
    """[length] float32 values at the times start + (1 + drift) n, of `samples` that fade out at both ends."""
    size = fft.next_fast_len(len(samples), real=True)
    spectrum, values = 2 * fft.rfft(samples, size), np.empty(length, np.float32)
    spectrum[-1] /= 2 - size % 2  # the Nyquist frequency's bin stands for both of its signs
    _native.resample(fft.irfft(spectrum, 2 * size), 2 * start, drift, values)
    return values
