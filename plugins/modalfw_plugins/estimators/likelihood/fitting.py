"""Choosing the model for each mode: what the load does, and whether the pole stays where it is."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modalfw import Mode, Variation
from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.changing import fit_changing
from modalfw_plugins.estimators.likelihood.check import Check, Periodogram, check
from modalfw_plugins.estimators.likelihood.decays import Backbone, backbone
from modalfw_plugins.estimators.likelihood.drift import Drift, follow
from modalfw_plugins.estimators.likelihood.judging import (
    FLAT,
    UNEXPLAINED,
    fault,
    is_tone,
    is_trusted,
    is_unexplained,
    is_unsure,
)
from modalfw_plugins.estimators.likelihood.lines import fit_under_lines, line_strength
from modalfw_plugins.estimators.likelihood.mending import (
    fit_between_lines,
    fit_when_free,
    fit_when_quiet,
    lines_stay,
)
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra
from modalfw_plugins.estimators.likelihood.steady import fit_steady
from modalfw_plugins.estimators.likelihood.stretches import Stretches, damping_stretches

_FEW_BINS = 3.0  # half-width under which a periodogram blurs the peak; tuned
_WORTHWHILE_GAIN = 1.3  # in variance, from weighting by the load; tuned
_MOST_MISSING = 0.02  # share of the record, beyond which gaps distort a periodogram; tuned
_LINES_LEFT = 0.5  # share of the load's lines that a drift may leave unexplained; tuned
_STEP = 1e-3  # share of the record on each side of a step in a curve; chosen
_VISIBLE = 0.1  # a neighbour's peak in a mode's signal, over its own; chosen
_LINE_LIKE = 0.002  # damping ratio under which a peak may be a line on a broad mode; chosen
_HIDDEN_REACH = 0.04  # the most damping that counts in the leeway of a mode that lines hide; chosen
_EXPLAINED = 0.03  # misfit that a mended model may leave; tuned
_BETTER = 3.0  # nats by which a mended model must lower the deviance; chosen
_LINES_GAIN = 30.0  # weighting gain from which the fit rests on free decays, and lines no longer mislead it; tuned


@dataclass(frozen=True, eq=False)
class Estimate:
    band: Band
    guess: ResonanceFit  # of a pole that stays, under a white load; or else the decomposer's
    fit: ResonanceFit
    check: Check
    fault: str | None  # why it is no mode
    tone: bool = False
    rough: bool = False  # the likelihood is flat, so `fit` is the decomposer's pole
    held: bool = False  # the fit leaves out a time in which the amplitude was held, or was loud
    passing_lines: float = 0.0  # their strength, if the fit allows for them
    variation: Variation | None = None

    @property
    def fitted(self) -> bool:
        return not (self.fault or self.rough)

    def refitted(self, fit: ResonanceFit, **changes: Any) -> "Estimate":
        return replace(self, fit=fit, fault=None, rough=False, **changes)


def estimate_all(spectra: ModalSpectra, starts: list[Mode], clearances: list[float]) -> dict[int, Estimate]:
    """By the candidate's index, but for those that another explains. The strongest have the first claim.

    The `spectra` may have further modes after the `starts`, which are only allowed for as neighbours.
    """
    estimates = {index: _plain(Band.of(spectra, index), start, clearances[index]) for index, start in enumerate(starts)}
    free = np.zeros(len(spectra.natural), bool)
    free[list(estimates)] = [not (start.accepted or estimates[index].tone) for index, start in enumerate(starts)]
    for index in np.argsort(-spectra.heights * spectra.shown_widths).tolist():
        if index in estimates and not estimates[index].tone:
            estimates[index] = _mended(estimates[index], starts[index], free)
            joined = estimates[index].band.joined
            if estimates[index].variation:
                free[[index, *joined]] = False
            for other in joined:
                del estimates[other]
    return estimates


def _plain(band: Band, start: Mode, clearance_db: float) -> Estimate:
    fixed = _fixed_pole(band)
    reason = fault(fixed, band, start.accepted)
    tone = not start.accepted and is_tone(start, None if reason else fixed, band)
    fit = fixed if reason or tone else _reconciled(fixed, start, band)
    reason = fault(fit, band, start.accepted)
    guess = fixed._replace(centre=band.natural, width=band.width) if reason else fixed
    if rough := reason == FLAT and not tone and is_trusted(start, clearance_db):
        std = (start.damping_std or 0) * band.natural
        fit = guess._replace(centre_std=std, width_std=std)
        reason = fault(fit, band, start.accepted)
    return Estimate(band, guess, fit, check(Periodogram.of(band, guess), guess), reason, tone, rough)


def _mended(plain: Estimate, start: Mode, free: np.ndarray) -> Estimate:
    """Under the model that explains the mode's signal best: with lines in the load, or with a pole that moves."""
    band, guess, best = plain.band, plain.guess, plain

    def sound(fit: ResonanceFit, band: Band = band) -> bool:
        return not fault(fit, band, start.accepted)

    if (unheld := fit_when_free(band)) and sound(unheld):
        return best.refitted(unheld, held=True)
    best, lines = _under_lines(plain, start.accepted)
    drift = follow(band, free)
    if drift and (
        not sound(drift.fit, drift.band) or (lines and line_strength(drift.band, drift.fit) > _LINES_LEFT * lines)
    ):
        drift = None  # the path ran after the load
    curve = backbone(band, guess) if guess.weighting_gain > _WORTHWHILE_GAIN else None
    if curve and sound(curve.fit):
        band = replace(band, joined=drift.band.joined) if drift else band
        return best.refitted(curve.fit, band=band, variation=_against_amplitude(band, curve))
    if drift:
        steadied = check(Periodogram.of(drift.band, guess), drift.fit)
        rival = plain.check if best.check.used.all() else check(plain.check.seen, best.fit).without_lines()
        better = drift.band.joined or steadied.deviance < rival.deviance - _BETTER  # with fewer poles, or more closely
        if better and steadied.misfit() < _EXPLAINED:
            best = best.refitted(drift.fit, band=drift.band, check=steadied, passing_lines=0.0)
        else:
            drift = None
    if is_unsure(start) and is_unexplained(best.check):
        quiet = fit_when_quiet(band)
        if quiet and sound(quiet, replace(band, width=min(quiet.width, _HIDDEN_REACH * band.natural))):
            return best.refitted(quiet, band=band, check=check(Periodogram.of(band, quiet), quiet), held=True)
        if not (start.accepted or is_trusted(start, math.inf)):
            return replace(best, band=band, fault=best.fault or UNEXPLAINED)
    steady = best.fitted and best.fit.weighting_gain < _WORTHWHILE_GAIN and not best.passing_lines
    stretches = damping_stretches(best.band, best.fit) if steady and best.check.used.all() else None
    if not drift and not stretches:
        return best if best.passing_lines else replace(best, fit=best.check.widened(best.fit))
    fit = stretches.fit if stretches else best.fit
    return best.refitted(fit, variation=_against_time(band.spectra, fit, drift, stretches))


def _under_lines(plain: Estimate, accepted: bool) -> tuple[Estimate, float]:
    """The best estimate of a pole that stays, under lines that pass or stay; and the strength of those that pass."""
    band, guess, first, best = plain.band, plain.guess, plain.check, plain
    # In short spectra, a neighbour's peak looks like a line. So beside one, the check must have found lines too.
    own, *others = band.ringing
    alone = all(other.peak < _VISIBLE * own.peak for other in others if other.mode is not None)
    lines = line_strength(band, guess) if (alone or first.lines.any()) and guess.weighting_gain < _LINES_GAIN else 0.0
    if lines and not fault(fit := fit_under_lines(band, guess), band, accepted):
        best = plain.refitted(fit, check=check(first.seen, fit), passing_lines=lines)
    line_like = alone and guess.width < _LINE_LIKE * guess.centre and guess.weighting_gain < _LINES_GAIN
    if (first.lines.any() or line_like) and (between := fit_between_lines(band, guess)):
        stay = not lines or (lines_stay(between) and between.misfit() < _EXPLAINED)
        gain = check(between.seen, guess).without_lines().deviance - between.deviance
        if stay and gain > _BETTER and not fault(between.fit, band, accepted):
            best = plain.refitted(between.fit, check=between)
    return best, lines


def _fixed_pole(band: Band) -> ResonanceFit:
    """The spectrum is the cheaper and wider view; the Kalman filter also copes with bursts, gaps and few cycles."""
    needs_time = band.width < _FEW_BINS or band.spectra.missing_share > _MOST_MISSING
    in_time = fit_changing(band, 0.0 if needs_time else _WORTHWHILE_GAIN)
    if not fault(in_time, band):
        return in_time
    steady = fit_steady(band.spectra, band.index, in_time.burstiness)
    if in_time.converged or not fault(steady, band):
        return steady
    stopped_early = not needs_time and in_time.weighting_gain < _WORTHWHILE_GAIN
    return fit_changing(band) if stopped_early else in_time


def _reconciled(fit: ResonanceFit, start: Mode, band: Band) -> ResonanceFit:
    """Weigh in the decomposer's pole, if it states its uncertainty.

    In a free decay, all channels together can tell more than one filtered signal, so the two are averaged by their
    precisions. They rest on the same data, so the average is no surer than the surer of them; and where they lie
    further apart than they should, the excess is added as model error. A frequency that differs, as it does with
    amplitude, says nothing against the damping.
    """
    if not start.damping_std:
        return fit
    deviation = start.damping_std * fit.centre
    to_centre, to_width = band.natural - fit.centre, band.width - fit.width
    share = 0.0
    if fit.weighting_gain > _WORTHWHILE_GAIN:
        share = 1 / (1 + deviation**2 / (fit.centre_std * fit.width_std))
    apart = (to_centre**2 + to_width**2) / 2
    centre_std, width_std = (
        math.hypot(std + share * min(deviation - std, 0), math.sqrt(max(square - 2 * deviation**2, 0)) / 2)
        for std, square in ((fit.centre_std, apart), (fit.width_std, min(apart, to_width**2)))
    )
    return fit._replace(
        centre=fit.centre + share * to_centre,
        width=fit.width + share * to_width,
        centre_std=centre_std,
        width_std=width_std,
    )


def _against_time(
    spectra: ModalSpectra, fit: ResonanceFit, drift: Drift | None, stretches: Stretches | None
) -> Variation:
    edges, widths = (stretches.edges, stretches.widths) if stretches else (np.arange(2.0), np.array([fit.width]))
    shares = np.union1d(drift.shares if drift else edges[[0, -1]], np.add.outer(edges[1:-1], [-_STEP, _STEP]))
    centres = fit.centre + (np.interp(shares, drift.shares, drift.offsets) if drift else 0 * shares)
    damping, duration_s = widths[np.searchsorted(edges[1:-1], shares)] / fit.centre, spectra.signals.duration_s
    return Variation("time", shares * duration_s, centres / duration_s, damping)


def _against_amplitude(band: Band, curve: Backbone) -> Variation:
    spectra = band.spectra
    amplitudes = curve.amplitudes * np.abs(spectra.shapes[band.index] @ spectra.to_channels).max()
    return Variation("amplitude", amplitudes, curve.centres / spectra.signals.duration_s, curve.widths / curve.centres)
