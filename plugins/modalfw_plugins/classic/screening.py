"""The last checks on a classic method's candidates: damping, phase collinearity, a peak, and no twin.

The periodogram along a mode's shape is exponentially distributed about its mean. Let r be its mean over the n bins of
the half-power band, over the geometric mean of the two flanks. The log-likelihood ratio of a peak against none is

    n (r - 1 - ln r)

and the best of T bins reaches about ln T by chance.
"""

from collections.abc import Iterable

import numpy as np

from modalfw import Decomposition, Mode, Rejected, Signals, mac

_MEDIAN_OVER_MEAN = np.log(2)  # derived: of an exponential distribution

# All chosen. A width is half the half-power band: damping ratio times frequency.
MAX_DAMPING = 0.12
_LEAST_COLLINEARITY = 0.5
_LEAST_PROMINENCE = 2.0  # r
_LEAST_EVIDENCE = 3.0  # nats, beyond chance
_FLANK_FROM_WIDTHS, _FLANK_TO_WIDTHS, _FLANK_EXTRA_BINS = 2.5, 6, 6
_TWIN_MAC = 0.8
_TWIN_WIDTHS, _TWIN_SHARE, _TWIN_BINS = 3, 0.01, 2  # twins lie within the largest of these in frequency
_TINY = 1e-30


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
    reach_hz = max(_TWIN_WIDTHS * width_hz, _TWIN_SHARE * first.frequency_hz, _TWIN_BINS / duration_s)
    near = abs(first.frequency_hz - second.frequency_hz) < reach_hz
    return bool(near and mac(first.complex_shape, second.complex_shape) > _TWIN_MAC)


def _prominence(signals: Signals, scales: np.ndarray, mode: Mode) -> tuple[float, float]:
    """The ratio r, and its log-likelihood ratio."""
    centre = mode.frequency_hz * signals.duration_s
    width = max(abs(mode.damping_ratio) * centre, 1.0)
    near, far = _FLANK_FROM_WIDTHS * width, _FLANK_TO_WIDTHS * width + _FLANK_EXTRA_BINS
    first, stop = max(int(centre - far), 1), min(int(centre + far) + 1, signals.spectrum.shape[1])
    offsets = np.arange(first, stop) - centre
    weights = (mode.complex_shape / scales**2).conj()
    power = np.abs((weights / np.abs(weights).max()).astype(np.complex64) @ signals.spectrum[:, first:stop]) ** 2
    peak = power[np.abs(offsets) <= width]
    flanks = [np.median(power[side]) / _MEDIAN_OVER_MEAN for side in (offsets < -near, offsets > near) if side.any()]
    if not flanks or not len(peak):
        return 1.0, 0.0
    ratio = float(max(peak.mean() / np.exp(np.log(np.maximum(flanks, _TINY)).mean()), 1.0))
    return ratio, len(peak) * (ratio - 1 - np.log(ratio))
