"""One frequency and one damping ratio from those of several setups."""

from collections.abc import Sequence

import numpy as np

from modalfw.data.mode import Mode


def pooled_figures(modes: Sequence[Mode]) -> dict[str, float | None]:
    """The fields of `Mode` that are single numbers."""
    frequencies, dampings = np.array([(mode.frequency_hz, mode.damping_ratio) for mode in modes]).T
    frequency_stds, damping_stds = np.array([(mode.frequency_std_hz, mode.damping_std) for mode in modes], float).T
    if (dampings > 0).all():  # the uncertainty grows with the estimate, which would favour low ones
        damping_stds *= np.sqrt(np.median(dampings) / dampings)
    frequency, frequency_std = _pooled(frequencies, frequency_stds)
    damping, damping_std = _pooled(dampings, damping_stds)
    figures = {
        "frequency_hz": frequency,
        "frequency_std_hz": frequency_std,
        "damping_ratio": damping,
        "damping_std": damping_std,
    }
    for name in ("signal_to_noise_db", "confidence"):
        known = [getattr(mode, name) for mode in modes if getattr(mode, name) is not None]
        figures[name] = float(np.mean(known)) if known else None
    return figures


def _pooled(values: np.ndarray, stds: np.ndarray) -> tuple[float, float | None]:
    """A random-effects mean (DerSimonian and Laird): setups that differ by more than they should widen its interval."""
    if not (stds > 0).all():
        return float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
    weights = stds**-2
    if len(values) > 1:
        excess = weights @ (values - np.average(values, weights=weights)) ** 2 - (len(values) - 1)
        pairs = 2 * weights[1:] @ weights.cumsum()[:-1]
        weights = 1 / (stds**2 + max(excess, 0) * weights.sum() / pairs)
    return float(np.average(values, weights=weights)), float(weights.sum() ** -0.5)
