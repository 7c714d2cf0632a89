"""Choosing the likelihood for each mode, and sorting the outcomes into modes, harmonics and rejected candidates."""

import math
from dataclasses import replace

import numpy as np

from modalfw import Decomposition, Mode, Rejected, Signals
from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.changing import fit_changing
from modalfw_plugins.estimators.likelihood.judging import fault, is_doubtful, is_tone, objection
from modalfw_plugins.estimators.likelihood.scene import Scene
from modalfw_plugins.estimators.likelihood.shapes import refine_shapes
from modalfw_plugins.estimators.likelihood.steady import fit_steady

_CLEAR_DB = 8.0
_FEW_BINS = 3.0  # half-width under which a periodogram blurs the peak
_WORTHWHILE_GAIN = 1.3  # in variance, from weighting by the load
_MOST_MISSING = 0.002  # share of the record; more would distort a periodogram


class Likelihood:
    """Frequency, damping and their standard deviations by maximum likelihood, under a steady or a changing load."""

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
        faults = [fault(fit, scene, index, proposed[index].accepted) for index, fit in enumerate(fits)]
        clearances = scene.signal_to_noise_db()
        clear = (clearances > _CLEAR_DB) & [not reason for reason in faults]
        shapes, deviations = refine_shapes(scene, proposed, fits, clear)
        moves = np.abs([fit.centre for fit in fits] - scene.natural)
        modes: list[Mode] = []
        for index in sorted(range(len(fits)), key=lambda index: (is_doubtful(proposed[index]), moves[index])):
            start, fit, reason = proposed[index], fits[index], faults[index]
            if not start.accepted and is_tone(start, None if reason else fit):
                harmonics.append(start.frequency_hz if reason else fit.centre / signals.duration_s)
                continue
            if not reason:
                fit = _reconciled(fit, start, scene, index)
                mode = replace(
                    start,
                    frequency_hz=float(fit.centre / signals.duration_s),
                    frequency_std_hz=float(fit.centre_std / signals.duration_s),
                    damping_ratio=float(max(fit.width, fit.width_std / 4) / fit.centre),
                    damping_std=float(fit.width_std / fit.centre),
                    complex_shape=shapes[index],
                    sensor_shape_std=deviations[index],
                    signal_to_noise_db=float(clearances[index]),
                )
                reason = None if start.accepted else objection(mode, fit, scene, index, clear, modes)
            if reason:
                rejected.append(Rejected.of(start, reason))
            else:
                modes.append(mode)
        modes.sort(key=lambda mode: mode.frequency_hz)
        return replace(decomposition, modes=tuple(modes), rejected=tuple(rejected), harmonics_hz=tuple(harmonics))


def _fit(scene: Scene, index: int) -> ResonanceFit:
    """The spectrum is the cheaper and wider view; the Kalman filter also copes with bursts, gaps and few cycles."""
    needs_time = scene.widths[index] < _FEW_BINS or scene.signals.missing.mean() > _MOST_MISSING
    in_time = fit_changing(scene, index, 0.0 if needs_time else _WORTHWHILE_GAIN)
    if not fault(in_time, scene, index):
        return in_time
    steady = fit_steady(scene, index, in_time.burstiness)
    if fault(steady, scene, index) and not in_time.converged:
        return fit_changing(scene, index, 0.0)
    return steady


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
