"""A channel's spectrum without the jump from the record's end to its start, which would ring through any filter."""

import numpy as np
from scipy import fft

MARGIN = 128  # chosen: samples added at each end


def continued_spectrum(samples: np.ndarray) -> tuple[np.ndarray, int]:
    """The one-sided FFT, and its length. Each end goes on as its point reflection, which keeps value and slope."""
    continued = np.pad(samples.astype(float), MARGIN, mode="reflect", reflect_type="odd")
    fade = np.hanning(2 * MARGIN + 1)[:MARGIN] ** 2
    continued[:MARGIN] *= fade
    continued[-MARGIN:] *= fade[::-1]
    size = fft.next_fast_len(len(continued), real=True)
    return fft.rfft(continued, size), size
