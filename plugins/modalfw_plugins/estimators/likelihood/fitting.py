"""Choosing the model for each mode: what the load does, and whether the pole stays where it is."""

import math
from dataclasses import dataclass, replace

import numpy as np

from modalfw import Mode, Variation
from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.changing import fit_changing
from modalfw_plugins.estimators.likelihood.decays import Backbone, backbone
from modalfw_plugins.estimators.likelihood.drift import Drift, follow
from modalfw_plugins.estimators.likelihood.judging import FLAT, fault, is_tone, is_trusted
from modalfw_plugins.estimators.likelihood.lines import fit_under_lines, line_strength
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra
from modalfw_plugins.estimators.likelihood.steady import fit_steady
from modalfw_plugins.estimators.likelihood.stretches import Stretches, damping_stretches

_FEW_BINS = 3.0  # half-width under which a periodogram blurs the peak; tuned
_WORTHWHILE_GAIN = 1.3  # in variance, from weighting by the load; tuned
_MOST_MISSING = 0.02  # share of the record, beyond which gaps distort a periodogram; tuned
_LINES_LEFT = 0.5  # share of the load's lines that a drift may leave unexplained; tuned
_VAGUE = 0.5  # deviation of a frequency over its half-width, from which the peak hardly rang; chosen
_STEP = 1e-3  # share of the record on each side of a step in a curve; chosen
_MOST_WIDENING = 2.0  # a path that widens the peak more has followed something else; chosen
_STEADY_GAIN = 3.0  # weighting gain up to which the mode's power tells its damping; chosen
_LINES_GAIN = 30.0  # weighting gain from which the fit rests on free decays, and lines no longer mislead it; tuned


@dataclass(frozen=True, eq=False)
class Estimate:
    band: Band
    fixed: ResonanceFit  # of a pole that stays, under a white load: the peak as the record's spectrum shows it
    fit: ResonanceFit
    fault: str | None  # why it is no mode
    tone: bool
    rough: bool = False  # the likelihood is flat, so `fit` is the decomposer's pole
    variation: Variation | None = None

    @property
    def fitted(self) -> bool:
        return not (self.fault or self.rough)


def estimate_all(spectra: ModalSpectra, starts: list[Mode], clearances: list[float]) -> dict[int, Estimate]:
    """By the candidate's index, but for those that another explains. The strongest have the first claim.

    The `spectra` may have further modes after the `starts`, which are only allowed for as neighbours.
    """
    estimates = {index: _plain(Band.of(spectra, index), start, clearances[index]) for index, start in enumerate(starts)}
    free, vague = np.zeros((2, len(spectra.natural)), bool)
    for index, one in estimates.items():
        free[index] = not (starts[index].accepted or one.tone)
        vague[index] = not one.fitted or one.fit.centre_std > _VAGUE * one.fit.width
    for index in np.argsort(-spectra.heights * spectra.shown_widths).tolist():
        if index in estimates and not estimates[index].tone:
            estimates[index] = _refined(estimates[index], starts[index], free, vague)
            joined = estimates[index].band.joined
            if estimates[index].variation:
                free[[index, *joined]] = False
            for other in joined:
                del estimates[other]
    return estimates


def _plain(band: Band, start: Mode, clearance_db: float) -> Estimate:
    fit = _fixed_pole(band)
    reason = fault(fit, band, start.accepted)
    if not start.accepted and is_tone(start, None if reason else fit):
        return Estimate(band, fit, fit, reason, tone=True)
    best = fit if reason else _reconciled(fit, start, band)
    reason = fault(best, band, start.accepted)
    if reason == FLAT and is_trusted(start, clearance_db):
        std = (start.damping_std or 0) * band.natural
        best = best._replace(centre=band.natural, width=band.width, centre_std=std, width_std=std)
        return Estimate(band, fit, best, fault(best, band, start.accepted), tone=False, rough=True)
    return Estimate(band, fit, best, reason, tone=False)


def _refined(plain: Estimate, start: Mode, free: np.ndarray, vague: np.ndarray) -> Estimate:
    """Under the first wider model that the data call for: amplitude, time, or lines in the load."""

    def sound(fit: ResonanceFit, band: Band) -> bool:
        return not fault(fit, band, start.accepted)

    def refitted(band: Band, fit: ResonanceFit, variation: Variation | None = None) -> Estimate:
        return Estimate(band, plain.fixed, fit, None, tone=False, variation=variation)

    band = plain.band
    guess = plain.fixed if plain.fitted else plain.fixed._replace(centre=band.natural, width=band.width)
    lines = line_strength(band, guess) if guess.weighting_gain < _LINES_GAIN else 0.0
    drift = follow(band, free, vague)
    if drift and not (sound(drift.fit, drift.band) and drift.fit.width < _MOST_WIDENING * max(guess.width, band.width)):
        drift = None
    if drift and lines and line_strength(drift.band, drift.fit) > _LINES_LEFT * lines:
        drift = None  # the path ran after the load

    curve = backbone(band, guess) if guess.weighting_gain > _WORTHWHILE_GAIN else None
    if curve and sound(curve.fit, band):
        band = replace(band, joined=drift.band.joined) if drift else band
        return refitted(band, curve.fit, _against_amplitude(band, curve))
    if drift:
        plain = refitted(drift.band, drift.fit)
    elif lines:
        robust = fit_under_lines(band, guess)
        return refitted(band, robust) if sound(robust, band) else plain
    steady = plain.fitted and plain.fit.weighting_gain < _STEADY_GAIN
    stretches = damping_stretches(plain.band, plain.fit) if steady else None
    if not drift and not stretches:
        return plain
    fit = stretches.fit if stretches else plain.fit
    return refitted(plain.band, fit, _against_time(band.spectra, fit, drift, stretches))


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
