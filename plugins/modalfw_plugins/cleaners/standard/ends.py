"""A channel without the jump at its ends, which would ring through any filter."""

import numpy as np

MARGIN = 128  # chosen: samples added at each end
_FADE = np.hanning(2 * MARGIN + 1)[:MARGIN] ** 2


def continued(samples: np.ndarray) -> np.ndarray:
    """Each end goes on as its point reflection, which keeps value and slope, and fades out."""
    before, after = 2 * samples[0] - samples[MARGIN:0:-1], 2 * samples[-1] - samples[-2 : -MARGIN - 2 : -1]
    return np.concatenate([before * _FADE, samples, after * _FADE[::-1]], dtype=samples.dtype)
