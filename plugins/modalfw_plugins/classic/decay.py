"""Frequency and damping of one free decay, by logarithmic decrement."""

import numpy as np

_FROM, _DOWN_TO = 0.9, 0.35  # of the largest amplitude: the start holds noise, and the tail scatter


def fit_decay(analytic: np.ndarray, fs: float) -> tuple[float, float] | None:
    """The undamped frequency in Hz and the damping ratio of an analytic signal; None if it does not decay.

    The decrement is the slope of the envelope's logarithm, which uses every cycle and needs no peak to be sampled.
    """
    envelope = np.abs(analytic)
    below = np.flatnonzero(envelope < _DOWN_TO * envelope[: 1 + len(envelope) // 8].max())
    stop = max(below[0] if len(below) else len(envelope), 4)
    start = min(int(np.argmax(envelope < _FROM * envelope[0])), stop // 3)
    time, part = np.arange(start, stop) / fs, analytic[start:stop]
    if len(part) != len(time) or not np.abs(part).all():
        return None
    rate, turning = np.polyfit(time, np.column_stack([np.log(np.abs(part)), np.unwrap(np.angle(part))]), 1)[0]
    natural = np.hypot(rate, turning)
    return (float(natural / (2 * np.pi)), float(-rate / natural)) if rate < 0 < turning else None
