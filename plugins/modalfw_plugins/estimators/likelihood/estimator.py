"""Sorting the candidates' fits into modes, harmonics and rejected candidates."""

from dataclasses import replace

from modalfw import Decomposition, Mode, Rejected, Signals
from modalfw_plugins.estimators.likelihood.doubts import with_doubts
from modalfw_plugins.estimators.likelihood.fitting import estimate_all
from modalfw_plugins.estimators.likelihood.ground.estimator import estimate_with_ground
from modalfw_plugins.estimators.likelihood.judging import (
    FLAT,
    fault,
    is_trusted,
    is_unsure,
    objection,
    same_mode,
    shared_confidence,
)
from modalfw_plugins.estimators.likelihood.shapes import refine_shapes
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_CLEAR_DB = 8.0  # over the floor, from which close modes are untangled; tuned


class Likelihood:
    """Frequency, damping and their standard deviations by maximum likelihood, under a steady or a changing load."""

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        found = estimate_with_ground(signals, decomposition, _from_output)
        return replace(found, modes=with_doubts(found.modes, signals))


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

    def precedence(index: int) -> tuple[bool, bool, bool, float]:
        one, unsure = estimates[index], is_unsure(proposed[index])
        move = abs(one.fit.centre - spectra.natural[index])
        return bool(one.fault), not one.variation, unsure, -clearances[index] if unsure else move

    modes: list[Mode] = []
    starts: list[list[Mode]] = []  # of each mode
    twins = False
    for index in sorted(estimates, key=precedence):
        start, estimate = proposed[index], estimates[index]
        fit, reason, parts = estimate.fit, estimate.fault, [proposed[other] for other in estimate.band.joined]
        explained = f"the mode at {fit.centre / duration_s:.4g} Hz, at another time or amplitude"
        rejected += [Rejected.of(part, explained) for part in parts]
        if estimate.tone:
            harmonics.append(start.frequency_hz if reason else float(fit.centre / duration_s))
            continue
        if reason == FLAT and is_trusted(start, clearances[index]):
            std = (start.damping_std or 0) * spectra.natural[index]
            fit = fit._replace(
                centre=spectra.natural[index], width=spectra.widths[index], centre_std=std, width_std=std
            )
            reason = fault(fit, spectra, estimate.band, start.accepted)
            start = replace(start, doubts=(*start.doubts, "too weak to refine, so its values are rough"))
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
                confidence=shared_confidence([start, *parts]),
                variation=estimate.variation,
            )
            reason = None if start.accepted else objection(mode, fit, spectra, index)
            for place, kept in enumerate(modes):
                if not (reason or start.accepted) and same_mode(mode, kept):
                    reason = f"the same resonance as the mode at {kept.frequency_hz:.4g} Hz"
                    first, *others = starts[place]
                    starts[place] = [replace(first, confidence=shared_confidence([first, mode])), *others]
                    twins = True
        if reason:
            rejected.append(Rejected.of(start, reason))
        else:
            modes.append(mode)
            starts.append([proposed[index], *parts])
    if twins:  # each was fitted as its mode's neighbour, and took a part of the peak; so the fit is made without them
        again = tuple(start for own in starts for start in own)
        redone = {start.frequency_hz for start in again}
        settled = tuple(one for one in rejected if one.frequency_hz not in redone)
        return _from_output(
            signals, replace(decomposition, modes=again, rejected=settled, harmonics_hz=tuple(harmonics))
        )
    modes.sort(key=lambda mode: mode.frequency_hz)
    return replace(decomposition, modes=tuple(modes), rejected=tuple(rejected), harmonics_hz=tuple(harmonics))
