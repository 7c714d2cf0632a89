"""Sorting the candidates' fits into modes, harmonics and rejected candidates."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from modalfw import Decomposition, Mode, Rejected, Signals
from modalfw_plugins.estimators.likelihood.doubts import judged, with_shape_doubts
from modalfw_plugins.estimators.likelihood.fitting import Estimate, estimate_all
from modalfw_plugins.estimators.likelihood.ground.estimator import estimate_with_ground
from modalfw_plugins.estimators.likelihood.judging import is_unsure, objection, same_mode, shared_confidence
from modalfw_plugins.estimators.likelihood.shapes import refine_shapes
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_CLEAR_DB = 8.0  # over the floor, from which close modes are untangled; tuned
_TWIN_REACH = 0.35  # in log frequency, within which a twin has disturbed the fits; chosen as a band's reach


class Likelihood:
    """Frequency, damping and their standard deviations by maximum likelihood, under a steady or a changing load."""

    uses_ground = True

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        if signals.ground is None:
            found = _from_output(signals, decomposition)
        else:
            found = estimate_with_ground(signals, signals.ground, decomposition, _from_output)
        return replace(found, modes=with_shape_doubts(found.modes, signals))


class Verdicts(NamedTuple):
    fitted: list[tuple[Mode, Estimate]]
    rejected: list[Rejected]
    harmonics_hz: list[float]


def _from_output(signals: Signals, decomposition: Decomposition, neighbours: Sequence[Mode] = ()) -> Decomposition:
    fitted, rejected, harmonics = sorted_out(signals, decomposition, neighbours)
    modes = sorted(judged(fitted), key=lambda mode: mode.frequency_hz)
    return replace(decomposition, modes=tuple(modes), rejected=tuple(rejected), harmonics_hz=tuple(harmonics))


def sorted_out(signals: Signals, decomposition: Decomposition, neighbours: Sequence[Mode] = ()) -> Verdicts:
    """The `neighbours` are allowed for in the fits, but not estimated."""
    rejected, harmonics = list(decomposition.rejected), list(decomposition.harmonics_hz)
    duration_s, proposed = signals.duration_s, []
    for mode in decomposition.modes:
        if _is_resolved(mode, signals):
            proposed.append(mode)
        else:
            rejected.append(Rejected.of(mode, "outside what the record resolves"))
    if not proposed:
        return Verdicts([], rejected, harmonics)

    spectra = ModalSpectra(signals, [*proposed, *(mode for mode in neighbours if _is_resolved(mode, signals))])
    clearances = spectra.signal_to_noise_db().tolist()
    estimates = estimate_all(spectra, proposed, clearances)
    clear = {index: one.guess for index, one in estimates.items() if clearances[index] > _CLEAR_DB and one.fitted}
    shapes, deviations = refine_shapes(spectra, clear)

    def precedence(index: int) -> tuple[bool, bool, bool, float]:
        one, unsure = estimates[index], is_unsure(proposed[index])
        move = abs(one.fit.centre - spectra.natural[index])
        return not one.fitted, not one.variation, unsure, -clearances[index] if unsure else move

    fitted: list[tuple[Mode, Estimate]] = []
    starts: list[list[Mode]] = []  # of each mode
    twins: list[float] = []  # the frequencies of the modes that have any
    for index in sorted(estimates, key=precedence):
        start, estimate = proposed[index], estimates[index]
        fit, reason, parts = estimate.fit, estimate.fault, [proposed[other] for other in estimate.band.joined]
        elsewhere = f"the mode at {fit.centre / duration_s:.4g} Hz, at another time or amplitude"
        rejected += [Rejected.of(part, elsewhere) for part in parts]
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
                signal_to_noise_db=clearances[index],
                confidence=shared_confidence([start, *parts]),
                variation=estimate.variation,
            )
            reason = None if start.accepted else objection(mode, fit, estimate.band)
            for place, (kept, _) in enumerate(fitted):
                if not (reason or start.accepted) and same_mode(mode, kept):
                    reason = f"the same resonance as the mode at {kept.frequency_hz:.4g} Hz"
                    first, *others = starts[place]
                    starts[place] = [replace(first, confidence=shared_confidence([first, mode])), *others]
                    twins.append(kept.frequency_hz)
        if reason:
            rejected.append(Rejected.of(start, reason))
        else:
            fitted.append((mode, estimate))
            starts.append([start, *parts])
    if not twins:
        return Verdicts(fitted, rejected, harmonics)

    # Each twin was fitted as its mode's neighbour, and took a part of the peak; so there the fit is made again.
    near = [min(abs(math.log(mode.frequency_hz / hz)) for hz in twins) < _TWIN_REACH for mode, _ in fitted]
    again, stay = (list(chain(*compress(starts, np.equal(near, side)))) for side in (True, False))
    redone = {start.frequency_hz for start in again}
    settled = tuple(one for one in rejected if one.frequency_hz not in redone)
    rest = sorted_out(signals, Decomposition(tuple(again), settled, tuple(harmonics)), [*neighbours, *stay])
    return rest._replace(fitted=[*rest.fitted, *compress(fitted, np.logical_not(near))])


def _is_resolved(mode: Mode, signals: Signals) -> bool:
    return 2 < mode.frequency_hz * signals.duration_s < len(signals.values) / 2
