"""Frequency and damping of one free decay, by logarithmic decrement.

The analytic signal of a decay is z(t) = z(0) exp((-zeta w + i w sqrt(1 - zeta^2)) t). Straight lines through ln |z| and
the phase of z give the two parts of that pole. Unlike a decrement between peaks, this uses every sample.
"""

import numpy as np

# All chosen. The start holds noise, and the tail scatter.
_FROM, _DOWN_TO = 0.9, 0.35  # of the first amplitude, and of the largest early one
_EARLY_PART, _MOST_SKIPPED_PART = 8, 3  # the first eighth of the signal; a third of the decay
_LEAST_SAMPLES = 4


def fit_decay(analytic: np.ndarray, fs: float) -> tuple[float, float] | None:
    """The undamped frequency in Hz and the damping ratio of an analytic signal; None if it does not decay."""
    envelope = np.abs(analytic)
    below = np.flatnonzero(envelope < _DOWN_TO * envelope[: 1 + len(envelope) // _EARLY_PART].max())
    stop = max(below[0] if len(below) else len(envelope), _LEAST_SAMPLES)
    start = min(int(np.argmax(envelope < _FROM * envelope[0])), stop // _MOST_SKIPPED_PART)
    time, part = np.arange(start, stop) / fs, analytic[start:stop]
    if len(part) != len(time) or not np.abs(part).all():
        return None
    real, imaginary = np.polyfit(time, np.column_stack([np.log(np.abs(part)), np.unwrap(np.angle(part))]), 1)[0]
    natural = np.hypot(real, imaginary)
    return (float(natural / (2 * np.pi)), float(-real / natural)) if real < 0 < imaginary else None
