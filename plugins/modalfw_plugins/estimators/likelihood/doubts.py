"""Whether an engineer can sign a mode. Each doubt is a short phrase for the result.

A small network weighs the evidence, and gives the odds that a long record under white noise would show the same
frequency, damping and shape. The doubt names the kind of evidence whose usual value would raise those odds most.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from modalfw import Mode, Signals, mac
from modalfw_plugins.estimators.likelihood.fitting import Estimate
from modalfw_plugins.estimators.likelihood.spectra import LEAST_WIDTH

SHIPPED = Path(__file__).with_name("doubts.safetensors")
_DOUBTS = {  # each with the number of its measures
    "it may be noise or the load's": 2,
    "the record hardly resolves its frequency and damping": 4,
    "one resonance does not explain its peak, so its damping may be wrong": 10,
    "two estimates of its frequency and damping disagree": 4,
    "its peak may be partly a neighbour's": 1,
}
_LEAST_ODDS = math.log(0.9 / 0.1)  # tuned
_UNSTATED = 0.95  # the confidence of a decomposer that gives none; chosen
_LIKELY, _CLEAN = 0.65, 0.06  # a confidence, and a misfit; tuned on measured records
_MIXED_MAC = 0.2  # tuned
_OWN_SHARE = 0.9  # of a shape's power, in units of each channel's floor; chosen


def evidence(mode: Mode, estimate: Estimate) -> list[float]:
    """Measures without a unit, in the order of `_DOUBTS`. The stored weights depend on them."""
    fit, guess, checked, band = estimate.fit, estimate.guess, estimate.check, estimate.band
    spectra, index, width = band.spectra, band.index, max(fit.width, 0) + LEAST_WIDTH
    belief, away = min(max(mode.confidence or _UNSTATED, 1e-3), 0.999), np.abs(checked.away)
    core, flanks = away <= max(1, away.min()), np.abs(away - 3).argsort()[:4]
    return [
        *(math.log(belief / (1 - belief)), mode.signal_to_noise_db or 0),
        *np.log([width, fit.width_std / width + 1e-3, fit.centre_std / fit.centre + 1e-6, width / fit.centre]),
        *np.log([checked.ratios[core].mean(), (checked.own / checked.model)[flanks].mean() + 1e-2]),
        *(math.asinh(20 * checked.peak_misfit), math.asinh(20 * checked.wide_misfit)),
        checked.own[~checked.used].sum() / (checked.own.sum() + 1e-300),
        *(estimate.passing_lines, estimate.held, bool(estimate.variation)),
        *(math.log(band.loudness.variance + 1e-3), float(np.mean(band.loudness.smooth > band.loudness.least))),
        *np.log(width / (np.array([spectra.widths[index], max(guess.width, 0)]) + LEAST_WIDTH)),
        *(math.asinh(4 * abs(fit.centre - spectra.natural[index]) / width), estimate.rough),
        math.log(np.delete(spectra.gaps[index], [index, *band.joined]).min(initial=30) + 0.1),
        *np.log([max(guess.burstiness, 1), max(guess.weighting_gain, 1)]),  # of the load; no cause for doubt
    ]


def log_odds(measures: Any, weights: Mapping[str, Any], library: Any = np) -> Any:
    """[...] from `measures` [..., F], less their usual values and over their spread. For NumPy and torch alike."""
    for layer in "01":
        measures = library.tanh(measures @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"])
    return measures @ weights["2.weight"][0] + weights["2.bias"]


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(SHIPPED)


def _trusted(mode: Mode, estimate: Estimate) -> Mode:
    """The gates are less sure of measured modes than of simulated ones. That counts little where the check is clean."""
    checked = estimate.check
    likely = _LIKELY < (mode.confidence or 0) < _UNSTATED and not estimate.passing_lines
    clean = likely and max(checked.peak_misfit, checked.wide_misfit) < _CLEAN
    return replace(mode, confidence=_UNSTATED) if clean else mode


def judged(fitted: Sequence[tuple[Mode, Estimate]]) -> list[Mode]:
    """The modes, with a doubt on each that the record does not bear out."""
    if not fitted:
        return []
    weights, kinds = _weights(), np.arange(len(_DOUBTS)).repeat(list(_DOUBTS.values()))
    measures = np.array([evidence(_trusted(mode, estimate), estimate) for mode, estimate in fitted])
    measures = (measures - weights["usual"]) / weights["spread"]
    trials = measures[:, None].repeat(1 + len(_DOUBTS), 1)  # as they are, and with each kind at its usual values
    trials[:, 1 + kinds, np.arange(len(kinds))] = 0
    odds = log_odds(trials, weights)
    return [
        mode if own[0] > _LEAST_ODDS else replace(mode, doubts=(*mode.doubts, list(_DOUBTS)[own[1:].argmax()]))
        for (mode, _), own in zip(fitted, odds, strict=True)
    ]


def with_shape_doubts(modes: tuple[Mode, ...], signals: Signals) -> tuple[Mode, ...]:
    """Within a half-width, a record hardly tells two shapes from their mixtures, which are alike."""
    doubted = []
    for mode in modes:
        doubts = [
            f"its shape may be mixed with that of the mode at {other.frequency_hz:.4g} Hz"
            for other in modes
            if other is not mode
            and abs(other.frequency_hz / mode.frequency_hz - 1) < min(mode.damping_ratio, other.damping_ratio)
            and mac(mode.sensor_shape, other.sensor_shape) > _MIXED_MAC
        ]
        power = np.abs(mode.complex_shape / signals.floors) ** 2
        if power[list(signals.foreign)].sum() > _OWN_SHARE * power.sum():
            doubts.append("only a channel that does not move with the rest shows it")
        doubted.append(replace(mode, doubts=(*mode.doubts, *doubts)) if doubts else mode)
    return tuple(doubted)
