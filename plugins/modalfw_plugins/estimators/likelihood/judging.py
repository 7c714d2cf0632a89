"""Whether a fitted resonance is a mode. Each reason is worded for the result's list of rejected candidates."""

import math

import numpy as np

from modalfw import Mode, mac
from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.scene import Scene

_TONE_DAMPING = 5e-4  # a line that is surely sharper than this is a machine's
_MOST_DAMPING = 0.2
_SURE = 0.85  # the decomposer's confidence, under which a mode must do more to convince
# The most that a frequency may be uncertain, relative to itself: for any mode, a doubtful one, and one on a cliff.
_MOST_STD, _DOUBTFUL_STD, _CLIFF_STD = 0.025, 0.017, 0.006
_CLIFF_DB = 20.0  # fall of the spectrum across a frequency; an acceleration's own spectrum never falls so
_DECAYING_GAIN = 10.0  # weighting gain from which a record spans very different amplitudes


def is_doubtful(mode: Mode) -> bool:
    return mode.confidence is not None and mode.confidence < _SURE


def is_tone(start: Mode, fit: ResonanceFit | None) -> bool:
    proposed_sharp = start.damping_std is not None and start.damping_ratio + 2 * start.damping_std < _TONE_DAMPING
    if fit is None:
        return proposed_sharp
    surely_wider = fit.width - 2 * fit.width_std > _TONE_DAMPING * fit.centre
    return (proposed_sharp and not surely_wider) or fit.width + 2 * fit.width_std < _TONE_DAMPING * fit.centre


def fault(fit: ResonanceFit, scene: Scene, index: int, accepted: bool = False) -> str | None:
    """Why the fit shows no mode where one was proposed."""
    # The width of a real resonance is uncertain by several bins only if it is many bins wide.
    if not fit.converged or not 0 < fit.centre < scene.length / 2 or fit.width_std > max(fit.width, 2.0):
        return "the likelihood shows no resonance there"
    leeway = max(2 * scene.widths[index] + 3 * fit.centre_std, 0.02 * fit.centre, 1.5)
    if abs(fit.centre - scene.natural[index]) > leeway:
        return "the likelihood peaks elsewhere"
    if accepted:  # the rest is judgement, which the engineer has made
        return None
    if fit.width > _MOST_DAMPING * fit.centre:
        return f"too broad for a mode ({100 * fit.width / fit.centre:.0f} % damping)"
    if fit.centre_std > _MOST_STD * fit.centre:
        return f"its frequency is uncertain by {100 * fit.centre_std / fit.centre:.1f} %"
    return None


def objection(
    mode: Mode, fit: ResonanceFit, scene: Scene, index: int, clear: np.ndarray, kept: list[Mode]
) -> str | None:
    """What speaks against a sound fit, given the modes `kept` so far and which candidates are `clear` [M]."""
    uncertainty = fit.centre_std / fit.centre
    if scene.length / 2 - fit.centre < max(fit.width / 2, 2 * fit.centre_std):
        return "too near the Nyquist frequency to tell from its mirror image"
    if is_doubtful(mode) and uncertainty > _DOUBTFUL_STD:
        return f"doubtful, and its frequency is uncertain by {100 * uncertainty:.1f} %"
    if uncertainty > _CLIFF_STD and _fall_db(scene, index) > _CLIFF_DB:
        return "too vague to tell from the edge of the low-pass filter that it lies on"
    if twin := next((other for other in kept if _are_one(mode, other)), None):
        return f"the same resonance as the mode at {twin.frequency_hz:.4g} Hz"
    if fit.weighting_gain > _DECAYING_GAIN and (hiding := clear & _overshadowing(scene, index)).any():
        frequency_hz = scene.natural[hiding.argmax()] / scene.signals.duration_s
        return f"the mode at {frequency_hz:.4g} Hz, shifted at another amplitude"
    return None


def _fall_db(scene: Scene, index: int) -> float:
    """From the valleys below a pole to the spectrum well above it, over all channels."""
    ratio, level = scene.centres / scene.natural[index], 10 * np.log10(np.einsum("gss->g", scene.cross) + 1e-30)
    below, above = level[(ratio > 0.6) & (ratio < 0.9)], level[(ratio > 1.2) & (ratio < 1.5)]
    return float(np.quantile(below, 0.25) - np.median(above)) if len(below) and len(above) else 0.0


def _overshadowing(scene: Scene, index: int) -> np.ndarray:
    """[M] near modes of the same shape in whose skirt this pole hides, as when a frequency depends on amplitude."""
    offsets = np.abs(scene.natural - scene.natural[index])
    skirts = scene.heights * np.minimum(2 / (1 + (offsets / scene.shown_widths) ** 2), 0.5)
    alike = ((scene.shapes @ scene.shapes[index]) ** 2 > 0.97) & (scene.shapes.shape[1] > 2)
    return alike & (offsets < 0.08 * scene.natural) & (skirts > scene.heights[index])


def _are_one(first: Mode, second: Mode) -> bool:
    width = max(first.damping_ratio, second.damping_ratio) * first.frequency_hz
    spread = math.hypot(first.frequency_std_hz or 0, second.frequency_std_hz or 0)
    near = abs(first.frequency_hz - second.frequency_hz) < max(width, 2 * spread)
    return near and bool(mac(first.sensor_shape, second.sensor_shape) > (0.75 if is_doubtful(first) else 0.9))
