"""Where a resonance stops being a mode, for the default decomposer and estimator alike."""

from typing import Any

MOST_DAMPING = 0.2  # chosen: beyond it a pole makes no peak
TONE_DAMPING = 5e-4  # chosen: a steady line that is surely sharper than this is a machine's


def is_sharp(damping: Any, deviation: Any) -> Any:
    """Whether damping ratios, one or an array, are surely those of tones."""
    return damping + 2 * deviation < TONE_DAMPING
