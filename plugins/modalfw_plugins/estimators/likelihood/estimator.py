"""Choosing the likelihood for each mode, and judging what it finds."""

import math
from dataclasses import replace

import numpy as np

from modalfw import Decomposition, Mode, Rejected, Setup, Signals
from modalfw.dsp import ResonanceFit
from modalfw.mode import mac
from modalfw_plugins.estimators.likelihood.changing import fit_changing
from modalfw_plugins.estimators.likelihood.scene import Scene
from modalfw_plugins.estimators.likelihood.shapes import refine_shapes
from modalfw_plugins.estimators.likelihood.steady import fit_steady

_TONE_DAMPING = 5e-4  # a line that is surely sharper than this is a machine's
_MOST_DAMPING = 0.2
_CLEAR_DB = 8.0
_MOST_FREQUENCY_STD = 0.025  # relative
_FEW_BINS = 3.0  # half-width under which a periodogram blurs the peak
_WORTHWHILE_GAIN = 1.3  # in variance, from weighting by the load
_DECAYING_GAIN = 10.0  # from here, a record spans very different amplitudes
_SURE = 0.85  # the decomposer's confidence, under which a mode must do more to convince
_DOUBTFUL_FREQUENCY_STD = 0.017
_MOST_MISSING = 0.002  # share of the record; more would distort a periodogram


class Likelihood:
    """Frequency, damping and their standard deviations by maximum likelihood, under a steady or a changing load."""

    def __init__(self, setup: Setup) -> None:
        pass

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        rejected, harmonics = list(decomposition.rejected), list(decomposition.harmonics_hz)
        proposed = []
        for mode in decomposition.modes:
            if 2 < mode.frequency_hz * signals.duration_s < len(signals.values) / 2:
                proposed.append(mode)
            else:
                rejected.append(Rejected.of(mode, "outside what the record resolves"))
        if not proposed:
            return replace(decomposition, modes=(), rejected=tuple(rejected))

        scene = Scene(signals, proposed)
        fits = [_fit(scene, index) for index in range(len(proposed))]
        faults = [_fault(fit, scene, index, proposed[index].accepted) for index, fit in enumerate(fits)]
        clearances = scene.signal_to_noise_db().tolist()
        clear = [not fault and level > _CLEAR_DB for fault, level in zip(faults, clearances, strict=True)]
        shapes, deviations = refine_shapes(scene, proposed, fits, np.array(clear))
        moves = np.abs([fit.centre for fit in fits] - scene.natural)
        modes: list[Mode] = []
        for index in sorted(range(len(fits)), key=lambda index: (_is_doubtful(proposed[index]), moves[index])):
            start, fit = proposed[index], fits[index]
            if reason := faults[index]:
                rejected.append(Rejected.of(start, reason))
                continue
            fit = _reconciled(fit, start, scene, index)
            mode = replace(
                start,
                frequency_hz=float(fit.centre / signals.duration_s),
                frequency_std_hz=float(fit.centre_std / signals.duration_s),
                damping_ratio=float(max(fit.width, fit.width_std / 4) / fit.centre),
                damping_std=float(fit.width_std / fit.centre),
                complex_shape=shapes[index],
                sensor_shape_std=deviations[index],
                signal_to_noise_db=clearances[index],
            )
            if start.accepted:
                modes.append(mode)
            elif fit.width + 2 * fit.width_std < _TONE_DAMPING * fit.centre:
                harmonics.append(mode.frequency_hz)
            elif _is_doubtful(start) and fit.centre_std > _DOUBTFUL_FREQUENCY_STD * fit.centre:
                reason = f"doubtful, and its frequency is uncertain by {100 * fit.centre_std / fit.centre:.1f} %"
                rejected.append(Rejected.of(start, reason))
            elif twin := next((other for other in modes if _are_one(mode, other)), None):
                reason = f"the same resonance as the mode at {twin.frequency_hz:.4g} Hz"
                rejected.append(Rejected.of(start, reason))
            elif fit.weighting_gain > _DECAYING_GAIN and (strong := _overshadowing(scene, index, clear)) is not None:
                reason = f"the mode at {proposed[strong].frequency_hz:.4g} Hz, shifted at another amplitude"
                rejected.append(Rejected.of(start, reason))
            else:
                modes.append(mode)
        modes.sort(key=lambda mode: mode.frequency_hz)
        return replace(decomposition, modes=tuple(modes), rejected=tuple(rejected), harmonics_hz=tuple(harmonics))


def _fit(scene: Scene, index: int) -> ResonanceFit:
    """The spectrum is the cheaper and wider view; the Kalman filter also copes with bursts, gaps and few cycles."""
    needs_time = scene.widths[index] < _FEW_BINS or scene.signals.missing.mean() > _MOST_MISSING
    in_time = fit_changing(scene, index, 0.0 if needs_time else _WORTHWHILE_GAIN)
    if not _fault(in_time, scene, index):
        return in_time
    steady = fit_steady(scene, index, in_time.burstiness)
    if _fault(steady, scene, index) and not in_time.converged:
        return fit_changing(scene, index, 0.0)
    return steady


def _fault(fit: ResonanceFit, scene: Scene, index: int, accepted: bool = False) -> str | None:
    """Why the fit shows no mode where one was proposed."""
    if not fit.converged or not 0 < fit.centre < scene.length / 2:
        return "the likelihood shows no resonance there"
    leeway = max(2 * scene.widths[index] + 3 * fit.centre_std, 0.02 * fit.centre, 1.5)
    if abs(fit.centre - scene.natural[index]) > leeway:
        return "the likelihood peaks elsewhere"
    if accepted:  # the rest is judgement, which the engineer has made
        return None
    if fit.width > _MOST_DAMPING * fit.centre:
        return f"too broad for a mode ({100 * fit.width / fit.centre:.0f} % damping)"
    if fit.centre_std > _MOST_FREQUENCY_STD * fit.centre:
        return f"its frequency is uncertain by {100 * fit.centre_std / fit.centre:.1f} %"
    return None


def _reconciled(fit: ResonanceFit, start: Mode, scene: Scene, index: int) -> ResonanceFit:
    """Weigh in the decomposer's pole, if it states its uncertainty.

    In a free decay, all channels together can tell more than one filtered signal, so the two are averaged by their
    precisions. They rest on the same data, so the average is no surer than the surer of them; and where they lie
    further apart than they should, neither model is quite right.
    """
    if not start.damping_std:
        return fit
    deviation = start.damping_std * fit.centre
    to_centre, to_width = scene.natural[index] - fit.centre, scene.widths[index] - fit.width
    share = 0.0
    if fit.weighting_gain > _WORTHWHILE_GAIN:
        share = 1 / (1 + deviation**2 / (fit.centre_std * fit.width_std))
    doubt = math.sqrt(max((to_centre**2 + to_width**2) / 2 - 2 * deviation**2, 0)) / 2
    centre_std, width_std = (math.hypot(std + share * min(deviation - std, 0), doubt) for std in fit[2:4])
    return fit._replace(
        centre=fit.centre + share * to_centre,
        width=fit.width + share * to_width,
        centre_std=centre_std,
        width_std=width_std,
    )


def _overshadowing(scene: Scene, index: int, clear: list[bool]) -> int | None:
    """A near mode of the same shape in whose skirt this pole hides, as when a frequency depends on amplitude."""
    offsets = np.abs(scene.natural - scene.natural[index])
    skirts = scene.heights * np.minimum(2 / (1 + (offsets / scene.shown_widths) ** 2), 0.5)
    alike = ((scene.shapes @ scene.shapes[index]) ** 2 > 0.97) & (scene.shapes.shape[1] > 2)
    hiding = alike & clear & (offsets < 0.08 * scene.natural) & (skirts > scene.heights[index])
    return int(hiding.argmax()) if hiding.any() else None


def _is_doubtful(mode: Mode) -> bool:
    return mode.confidence is not None and mode.confidence < _SURE


def _are_one(first: Mode, second: Mode) -> bool:
    width = max(first.damping_ratio, second.damping_ratio) * first.frequency_hz
    spread = math.hypot(first.frequency_std_hz or 0, second.frequency_std_hz or 0)
    near = abs(first.frequency_hz - second.frequency_hz) < max(width, 2 * spread)
    return near and bool(mac(first.sensor_shape, second.sensor_shape) > (0.75 if _is_doubtful(first) else 0.9))
