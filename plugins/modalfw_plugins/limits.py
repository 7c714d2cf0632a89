"""Where a resonance stops being a mode, for the default cleaner, decomposer and estimator alike."""

from typing import Any

import numpy as np
from scipy import fft

from modalfw.dsp import energy

MOST_DAMPING = 0.3  # chosen: beyond it a pole makes no peak
TONE_DAMPING = 5e-4  # chosen: a steady line that is surely sharper than this is a machine's
_MOMENTARY = 0.1  # chosen: the median power of skirts over their mean, in time
RESONANT_FALL = 4.0  # chosen: the `skirt_fall` from which a line tops a resonance


def is_sharp(damping: Any, deviation: Any) -> Any:
    """Whether damping ratios, one or an array, are surely those of tones."""
    return damping + 2 * deviation < TONE_DAMPING


def skirt_fall(spectrum: np.ndarray) -> float:
    """How far a spectrum [16 R + 3] falls from R bins off its middle to four times as far, on its flatter side.

    A lone resonance falls by 16. Under a Hann window, a tone has no skirts but in the moment when it starts or stops.
    """
    tapered, reach = np.diff(spectrum, 2), len(spectrum) // 16
    sides = np.array([tapered[8 * reach :], tapered[8 * reach :: -1]])
    inner, outer = sides[:, reach : 2 * reach], sides[:, 4 * reach :]
    in_time = energy(fft.ifft(sides[:, reach:] * np.arange(reach, 8 * reach + 1) * np.hanning(7 * reach + 1)))
    lasting = np.median(in_time) > _MOMENTARY * in_time.mean()
    return float((energy(inner).mean(1) / (energy(outer).mean(1) + 1e-30)).min()) if lasting else 0.0
