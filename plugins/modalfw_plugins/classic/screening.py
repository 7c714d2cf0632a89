"""The last checks on a classic method's candidates."""

from collections.abc import Iterable

import numpy as np

from modalfw import Decomposition, Mode, Rejected, Signals, mac

MAX_DAMPING = 0.12
_LEAST_COLLINEARITY = 0.5
_LEAST_PROMINENCE = 2.0  # a peak's power over that beside it
_LEAST_EVIDENCE = 3.0  # nats, beyond what the best of all bins reaches by chance
_SAME_SHAPE = 0.8  # MAC


def screened(
    signals: Signals, scales: np.ndarray, candidates: Iterable[Mode], rejected: Iterable[Rejected], max_damping: float
) -> Decomposition:
    """Keep the candidates that look like resonances. They come best first, and a later twin is dropped."""
    modes: list[Mode] = []
    rejected = list(rejected)
    for mode in candidates:
        ratio, evidence = _prominence(signals, scales, mode)
        twin = next((other for other in modes if _same(mode, other, signals.duration_s)), None)
        if twin:
            reason = f"a second estimate of the mode at {twin.frequency_hz:.4g} Hz"
        elif not 0 < mode.damping_ratio <= max_damping:
            reason = f"its damping is not between 0 and {100 * max_damping:g} %"
        elif mode.phase_collinearity < _LEAST_COLLINEARITY:
            reason = f"its phases are scattered (collinearity {mode.phase_collinearity:.2f})"
        elif ratio < _LEAST_PROMINENCE or evidence < np.log(len(signals.values)) + _LEAST_EVIDENCE:
            reason = "the spectrum has no significant peak there"
        else:
            modes.append(mode)
            continue
        rejected.append(Rejected(mode.frequency_hz, reason, mode.damping_ratio))
    return Decomposition(tuple(modes), tuple(rejected))


def _same(first: Mode, second: Mode, duration_s: float) -> bool:
    width_hz = max(mode.damping_ratio * mode.frequency_hz for mode in (first, second))
    reach_hz = max(3 * width_hz, 0.01 * first.frequency_hz, 2 / duration_s)
    near = abs(first.frequency_hz - second.frequency_hz) < reach_hz
    return bool(near and mac(first.complex_shape, second.complex_shape) > _SAME_SHAPE)


def _prominence(signals: Signals, scales: np.ndarray, mode: Mode) -> tuple[float, float]:
    """The power along the mode's shape in its half-power band over that beside it, and the log-likelihood of that."""
    centre = mode.frequency_hz * signals.duration_s
    width = max(abs(mode.damping_ratio) * centre, 1.0)
    near, far = 2.5 * width, 6 * width + 6
    first, stop = max(int(centre - far), 1), min(int(centre + far) + 1, signals.spectrum.shape[1])
    offsets = np.arange(first, stop) - centre
    weights = (mode.complex_shape / scales**2).conj()
    power = np.abs((weights / np.abs(weights).max()).astype(np.complex64) @ signals.spectrum[:, first:stop]) ** 2
    peak = power[np.abs(offsets) <= width]
    flanks = [np.median(power[side]) / np.log(2) for side in (offsets < -near, offsets > near) if side.any()]
    if not flanks or not len(peak):
        return 1.0, 0.0
    ratio = float(max(peak.mean() / np.exp(np.log(np.maximum(flanks, 1e-30)).mean()), 1.0))
    return ratio, len(peak) * (ratio - 1 - np.log(ratio))
