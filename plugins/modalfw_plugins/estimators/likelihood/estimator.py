"""Sorting the candidates' fits into modes, harmonics and rejected candidates."""

from dataclasses import replace

from modalfw import Decomposition, Mode, Rejected, Signals
from modalfw_plugins.estimators.likelihood.fitting import estimate_all
from modalfw_plugins.estimators.likelihood.ground.estimator import estimate_with_ground
from modalfw_plugins.estimators.likelihood.judging import is_unsure, objection
from modalfw_plugins.estimators.likelihood.shapes import refine_shapes
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_CLEAR_DB = 8.0  # over the floor, from which close modes are untangled; tuned


class Likelihood:
    """Frequency, damping and their standard deviations by maximum likelihood, under a steady or a changing load."""

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        if signals.ground is not None:
            return estimate_with_ground(signals, decomposition, _from_output)
        return _from_output(signals, decomposition)


def _from_output(signals: Signals, decomposition: Decomposition) -> Decomposition:
    rejected, harmonics = list(decomposition.rejected), list(decomposition.harmonics_hz)
    duration_s, proposed = signals.duration_s, []
    for mode in decomposition.modes:
        if 2 < mode.frequency_hz * duration_s < len(signals.values) / 2:
            proposed.append(mode)
        else:
            rejected.append(Rejected.of(mode, "outside what the record resolves"))
    if not proposed:
        return replace(decomposition, modes=(), rejected=tuple(rejected))

    spectra = ModalSpectra(signals, proposed)
    estimates, clearances = estimate_all(spectra, proposed), spectra.signal_to_noise_db()
    clear = {index: one.fixed for index, one in estimates.items() if clearances[index] > _CLEAR_DB and not one.fault}
    shapes, deviations = refine_shapes(spectra, proposed, clear)

    def precedence(index: int) -> tuple[bool, bool, float]:
        one = estimates[index]
        return not one.variation, is_unsure(proposed[index]), abs(one.fit.centre - spectra.natural[index])

    modes: list[Mode] = []
    for index in sorted(estimates, key=precedence):
        start, estimate = proposed[index], estimates[index]
        fit, reason, parts = estimate.fit, estimate.fault, [proposed[other] for other in estimate.band.joined]
        explained = f"the mode at {fit.centre / duration_s:.4g} Hz, at another time or amplitude"
        rejected += [Rejected.of(part, explained) for part in parts]
        if estimate.tone:
            harmonics.append(start.frequency_hz if reason else float(fit.centre / duration_s))
            continue
        if not reason:
            mode = replace(
                max([start, *parts], key=lambda part: (part.accepted, part.confidence or 0)),
                frequency_hz=float(fit.centre / duration_s),
                frequency_std_hz=float(fit.centre_std / duration_s),
                damping_ratio=float(max(fit.width, fit.width_std / 4) / fit.centre),
                damping_std=float(fit.width_std / fit.centre),
                complex_shape=shapes[index],
                sensor_shape_std=deviations[index],
                signal_to_noise_db=float(clearances[index]),
                variation=estimate.variation,
            )
            reason = None if start.accepted else objection(mode, fit, spectra, index, modes)
        if reason:
            rejected.append(Rejected.of(start, reason))
        else:
            modes.append(mode)
    modes.sort(key=lambda mode: mode.frequency_hz)
    return replace(decomposition, modes=tuple(modes), rejected=tuple(rejected), harmonics_hz=tuple(harmonics))
