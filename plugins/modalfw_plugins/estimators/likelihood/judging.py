"""Whether a fitted resonance is a mode. Each reason is worded for the result's list of rejected candidates."""

import math

import numpy as np

from modalfw import Mode, mac
from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.check import Check
from modalfw_plugins.estimators.likelihood.spectra import LEAST_WIDTH, ModalSpectra
from modalfw_plugins.limits import MOST_DAMPING, RESONANT_FALL, TONE_DAMPING, is_sharp, skirt_fall

_LEAST_FALL = 0.1  # nepers in the record, for a sharp line to be a decay; chosen
_DECAY_PRECISION = 5.0  # times that of a steady signal, likewise; chosen
_LEAST_SKIRT = 4  # bins from a line at which its skirts are read; chosen
_CONVINCING = 0.7  # the decomposer's confidence, under which a mode must do more to convince; tuned
# The most that a frequency may be uncertain, relative to itself: for any mode, and for one on a cliff.
_MOST_STD, _CLIFF_STD = 0.05, 0.006  # tuned
_CLIFF_DB = 20.0  # fall of the spectrum across a frequency; an acceleration's own spectrum never falls so; chosen
_BELOW, _ABOVE = (0.6, 0.9), (1.2, 1.5)  # where that fall is read, over the frequency; chosen
_LEAST_LEEWAY, _LEAST_LEEWAY_BINS = 0.02, 1.5  # how far a fit may always move from its start; tuned
_ECHO_REACH, _ECHO_SENSORS = 0.15, 3  # in log frequency, and the fewest that tell shapes apart; tuned
_SAME_MAC, _UNSURE_SAME_MAC = 0.9, 0.75  # of two fits of one peak; tuned
_TRUSTED = 0.5  # the confidence from which the decomposer's pole stands where the likelihood is flat; tuned
_NO_RESONANCE = 0.25  # misfit from which a peak is no resonance of that pole; tuned
_PEAKLESS = 0.1  # damping ratio from which a mode need not stand over its background; chosen
_LEAST_DB = 2.0  # over its background, for such a pole or an unsure one; tuned
FLAT = "the likelihood shows no resonance there"
UNEXPLAINED = "a peak of the load: doubtful, and a resonance there does not explain the spectrum"
NEAR_NYQUIST = "too near the Nyquist frequency to tell from its mirror image"


def is_trusted(mode: Mode, clearance_db: float) -> bool:
    """A weak mode may show in all channels together, and not in the one signal that the likelihood sees."""
    return bool(mode.damping_std) and (mode.confidence or 0) >= _TRUSTED and clearance_db > _LEAST_DB


def is_unsure(mode: Mode) -> bool:
    return mode.confidence is not None and mode.confidence < _CONVINCING


def is_unexplained(checked: Check) -> bool:
    return checked.wide_misfit > _NO_RESONANCE


def is_tone(start: Mode, fit: ResonanceFit | None, band: Band) -> bool:
    """Whether a pole is surely sharper than a mode, has no skirts, and is not seen to die away."""
    proposed_sharp = start.damping_std is not None and is_sharp(start.damping_ratio, start.damping_std)
    if fit and fit.width - fit.width_std > LEAST_WIDTH and (start.confidence or 0) >= _TRUSTED:
        return False  # the record resolves its width
    return _is_sharp(proposed_sharp, fit) and not _has_skirts(band)


def _has_skirts(band: Band) -> bool:
    centre, reach = round(band.natural), max(round(2 * band.width), _LEAST_SKIRT)
    bins = band.spectrum(max(centre - 8 * reach - 1, 0), centre + 8 * reach + 2)
    return len(bins) == 16 * reach + 3 and skirt_fall(bins) > RESONANT_FALL


def _is_sharp(proposed_sharp: bool, fit: ResonanceFit | None) -> bool:
    if fit is None:
        return proposed_sharp
    # A steady signal tells its half-width w no better than sqrt(w / 2 pi) bins. Only a free decay tells it better.
    steady_std = math.sqrt(max(fit.width, 0) / (2 * math.pi))
    if fit.width > _LEAST_FALL / (2 * math.pi) and _DECAY_PRECISION * fit.width_std < min(steady_std, fit.width):
        return False
    surely_wider = fit.width - 2 * fit.width_std > TONE_DAMPING * fit.centre
    return (proposed_sharp and not surely_wider) or is_sharp(fit.width / fit.centre, fit.width_std / fit.centre)


def fault(fit: ResonanceFit, band: Band, accepted: bool = False) -> str | None:
    """Why the fit shows no mode where one was proposed."""
    # The width of a real resonance is uncertain by several bins only if it is many bins wide.
    if not fit.converged or not 0 < fit.centre < band.baseband.length / 2 or fit.width_std > max(fit.width, 2.0):
        return FLAT
    leeway = max(
        2 * max(band.width, min(fit.width, _LEAST_LEEWAY * fit.centre)) + 3 * fit.centre_std,
        _LEAST_LEEWAY * fit.centre,
        _LEAST_LEEWAY_BINS,
    )
    if abs(fit.centre - band.natural) > leeway:
        return "the likelihood peaks elsewhere"
    if accepted:  # the rest is judgement, which the engineer has made
        return None
    if reason := too_broad(fit.width / fit.centre):
        return reason
    if fit.centre_std > _MOST_STD * fit.centre:
        return f"its frequency is uncertain by {100 * fit.centre_std / fit.centre:.1f} %"
    return None


def too_broad(damping: float) -> str | None:
    return f"too broad for a mode ({100 * damping:.0f} % damping)" if damping > MOST_DAMPING else None


def objection(mode: Mode, fit: ResonanceFit, band: Band) -> str | None:
    """What speaks against a sound fit."""
    spectra, index, uncertainty = band.spectra, band.index, fit.centre_std / fit.centre
    if spectra.length / 2 - fit.centre < max(fit.width / 2, 2 * fit.centre_std):
        return NEAR_NYQUIST
    if is_unsure(mode) and (mode.signal_to_noise_db or 0) < _LEAST_DB and mode.damping_ratio < _PEAKLESS:
        return "doubtful, and no higher than its background"
    if (mode.confidence or 1) < _CONVINCING / 2 and uncertainty > _MOST_STD / 2:
        return f"doubtful, and its frequency is uncertain by {100 * uncertainty:.1f} %"
    if uncertainty > _CLIFF_STD and _fall_db(spectra, index) > _CLIFF_DB:
        return "too vague to tell from the edge of the low-pass filter that it lies on"
    return None


def _fall_db(spectra: ModalSpectra, index: int) -> float:
    """From the valleys below a pole to the spectrum well above it, over all channels."""
    ratio, level = spectra.centres / spectra.natural[index], 10 * np.log10(np.einsum("gss->g", spectra.cross) + 1e-30)
    below, above = (level[(ratio > low) & (ratio < high)] for low, high in (_BELOW, _ABOVE))
    return float(np.quantile(below, 0.25) - np.median(above)) if len(below) and len(above) else 0.0


def same_mode(mode: Mode, kept: Mode, least_mac: float = _SAME_MAC) -> bool:
    """Whether two fits have led to one peak; or an unsure one repeats a shape nearby, as when a vehicle shifts it."""
    width = max(mode.damping_ratio, kept.damping_ratio) * mode.frequency_hz
    spread = math.hypot(mode.frequency_std_hz or 0, kept.frequency_std_hz or 0)
    if abs(mode.frequency_hz - kept.frequency_hz) < max(width, 2 * spread):
        least_mac = min(least_mac, _UNSURE_SAME_MAC) if is_unsure(mode) else least_mac
        return bool(mac(mode.sensor_shape, kept.sensor_shape) > least_mac)
    echo = is_unsure(mode) and abs(math.log(mode.frequency_hz / kept.frequency_hz)) < _ECHO_REACH
    return bool(
        echo and len(mode.sensor_shape) >= _ECHO_SENSORS and mac(mode.sensor_shape, kept.sensor_shape) > _SAME_MAC
    )


def shared_confidence(parts: list[Mode]) -> float | None:
    """The poles that one mode splits into share one mode's worth of belief."""
    beliefs = [part.confidence for part in parts if part.confidence is not None]
    return min(sum(beliefs), 1.0) if beliefs else None
