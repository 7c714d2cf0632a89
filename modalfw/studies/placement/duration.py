"""How long to record. Damping is the least sure figure, so it sets the length.

Under a steady broadband load, N cycles of a mode that stands clear of the noise give its damping ratio z with the
relative standard deviation d (Au, "Uncertainty law in ambient modal identification", 2014):

    d^2 = 1 / (2 pi z N B)        B = 2 / pi (atan k + k / (k^2 + 1) - 2 atan(k)^2 / k)

where the fit may use k half-widths on either side of the peak.
"""

import math

import numpy as np

USUAL_DAMPING = 0.01  # chosen
_REACH = 6  # chosen: k, for a peak about 15 dB clear
_INFORMATION = 2 / math.pi * (math.atan(_REACH) + _REACH / (_REACH**2 + 1) - 2 * math.atan(_REACH) ** 2 / _REACH)  # B
RATE_OVER_HIGHEST = 2.5  # chosen: a logger's filter passes up to 0.4 of its rate


def cycles_needed(damping_ratios: np.ndarray, precision: float) -> np.ndarray:
    """Of each mode's own."""
    return 1 / (2 * np.pi * damping_ratios * precision**2 * _INFORMATION)


def in_words(seconds: float) -> str:
    """Rounded up."""
    size, unit = next(
        (size, unit) for size, unit in ((3600, "h"), (60, "min"), (1, "s")) if seconds > 2 * size or size == 1
    )
    return f"{math.ceil(seconds / size):,} {unit}"
