"""A frequency that moves in time: a hidden Markov model on the mode's short spectra.

Frame b of the signal has the periodogram I_b(k). If the resonance is at f_b, Whittle's likelihood with the frame's own
level fitted is

    -log L_b(f_b) = K log sum_k I_b(k) / S(k - f_b) + sum_k log S(k - f_b)

where S is a resonance as the window shows it, over one of several floors. From frame to frame f_b takes a small step,
or now and then a jump. The forward-backward recursion (Rabiner, 1989) gives the mean path, and its evidence against a
frequency that stays. Turned back along that path, the signal has one fixed pole with the true damping.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.band import Band, hann, short_spectra
from modalfw_plugins.estimators.likelihood.changing import fit_changing, ringing
from modalfw_plugins.estimators.likelihood.spectra import LEAST_WIDTH, ModalSpectra

# Lengths of time are in decay times, 1 / (zeta omega), and frequencies in half-widths.
_FRAME = 4.0  # tuned
_LEAST_FRAMES, _MOST_FRAMES = 8, 128  # chosen; more are averaged
_TRAVEL, _SKIRTS = 5.0, 6.0  # how far beyond the candidates the path may go, and the spectrum is read; tuned
_RIVAL = 0.1  # the path stops halfway to a neighbour whose peak is this share of its own; chosen
_GRID, _MOST_STATES = 0.4, 96  # chosen
_FLOORS = np.array([3e-4, 0.01, 0.1, 1.0])  # of the peak; chosen
_STEPS = np.array([0.1, 0.25, 0.6])  # mean sizes, of which the data pick one; tuned
_JUMP = 0.01  # chance in a frame; tuned
_OVERLAP = 0.5  # weight of a cell, since frames that overlap by half hold each sample twice; derived
_LEAST_EVIDENCE = 5.0  # nats; tuned
_LEAST_SEEN = 0.85  # share of the time with the peak over its floor, for a mean over time; tuned on a model bridge
_LEAST_SCORE = 2.5  # standard deviations of the quick test; tuned
_QUICK_STEP = 0.4  # between the samples of the quick test; chosen
_SAME_SHAPE_SPAN = 0.15  # of the frequency, within which candidates of one shape may be one mode; chosen
_AWAY, _PERSISTING = 2.5, 0.7  # a peak stays if it is this far over the model, in nats, when the path is away; tuned
_BLUR, _BLUR_ERROR = 0.15, 1.3  # widening, in the path's variance over the half-width, and its relative error; tuned
_PATH_ERROR = 1.5  # the error of the path's mean, over that for independent frames; tuned
_RESCALE = 16  # frames, over which jumps keep the recursion from underflow; derived


@dataclass(frozen=True, eq=False)
class Drift:
    band: Band  # steadied
    fit: ResonanceFit  # at the mean frequency
    shares: np.ndarray  # [B] of the record's length
    offsets: np.ndarray  # [B] from the mean frequency, in bins


def follow(spectra: ModalSpectra, band: Band, free: np.ndarray, vague: np.ndarray) -> Drift | None:
    """The mode's path, if it moves.

    A `free` [M] candidate of its shape that does not ring on is a part of it, if the path goes there or it is `vague`.
    """
    index = band.index
    near = np.abs(spectra.natural - band.natural) < _SAME_SHAPE_SPAN * band.natural
    alike = near & free & ~spectra.separable[index] & (np.arange(len(near)) != index)
    if np.pi * band.width < _LEAST_FRAMES or not (alike.any() or _wavers(band)):
        return None
    reach = np.abs(spectra.natural[alike] - band.natural).max(initial=0) + (_TRAVEL + _SKIRTS) * band.width
    if band.baseband.flat_reach < reach < band.natural / 2:
        band = Band.of(spectra, index, reach)
    return _followed(spectra, band, np.flatnonzero(alike), vague)


def _wavers(band: Band) -> bool:
    """A score test: the scores of a fixed frequency are uncorrelated, so their sums over stretches stay small."""
    run = max(round(_QUICK_STEP / (band.width * band.to_radians)), 1)
    slow = band.signal[: len(band.signal) // run * run].reshape(-1, run).sum(1)
    turns = slow[1:] * slow[:-1].conj()
    turns /= np.convolve(np.abs(turns), hann(16), "same") + 1e-30
    scores = (turns * turns.sum().conj()).imag
    sums, squares = scores, scores**2
    while len(sums) >= 6:
        sums, squares = (np.add.reduceat(part, np.arange(0, len(part), 3)) for part in (sums, squares))
        if sums @ sums - squares.sum() > _LEAST_SCORE * np.sqrt(2 * squares @ squares):
            return True
    return False


def _followed(spectra: ModalSpectra, band: Band, alike: np.ndarray, vague: np.ndarray) -> Drift | None:
    width, flat = band.width, band.baseband.flat_reach
    size = 2 * max(round(_FRAME / (2 * width * band.to_radians)), 4)
    offsets, widths, peaks = ringing(spectra, band)
    homes = offsets[[band.index, *alike]]
    others = (np.abs(offsets) < band.baseband.size) & (peaks > 0)  # poles that stay where they are
    others[[band.index, *alike]] = False
    rivals, travel = offsets[others & (peaks > _RIVAL * peaks[band.index])], _TRAVEL * width
    low, high = homes.min(), homes.max()
    low = ((rivals[rivals < low] + low) / 2).max(initial=max(low - travel, -flat))
    high = ((rivals[rivals > high] + high) / 2).min(initial=min(high + travel, flat))
    states = np.linspace(low, high, int(np.clip((high - low) / (_GRID * width), 2, _MOST_STATES)))
    cells = fft.fftfreq(size, 1 / band.baseband.size)
    read = (cells > max(low - _SKIRTS * width, -flat)) & (cells < min(high + _SKIRTS * width, flat))
    if high - low < width or read.sum() < 4 or len(band.signal) < 3 * size:
        return None

    power = np.abs(short_spectra(band.signal, size)[:, read]) ** 2 + 1e-12
    middles = (np.arange(len(power)) + 1.0) * (size // 2)
    present = ~band.missing[middles.astype(int)]
    starts = np.arange(0, len(power), -(-len(power) // _MOST_FRAMES))
    counts = np.diff(starts, append=len(power))
    power = np.add.reduceat(power / power.sum(1, keepdims=True), starts)
    middles, weights = np.add.reduceat(middles, starts) / counts, _OVERLAP * np.add.reduceat(1.0 * present, starts)

    shown = _windowed(band, size, offsets[others], np.maximum(widths[others], LEAST_WIDTH))[:, read]
    fixed = (peaks[others] / spectra.heights[band.index]) @ shown
    models = _windowed(band, size, states, width)[:, read] + fixed + _FLOORS[:, None, None]  # [F, G, K]
    costs = read.sum() * np.log((1 / models) @ power.T) + np.log(models).sum(-1, keepdims=True)  # [F, G, B]
    likelihoods = np.exp(weights * (costs.min((0, 1)) - costs)) + 1e-30
    posterior = _forward_backward(likelihoods.sum(0).T.copy(), states / width)
    if posterior is None:
        return None
    path = posterior @ states

    best = posterior.argmax(1)
    floors = likelihoods[:, best, np.arange(len(path))].argmax(0)
    if weights @ (_FLOORS[floors] < 1) < _LEAST_SEEN * weights.sum():
        return None

    # A resonance that rings on at its own frequency while the path is elsewhere has not moved there.
    residuals = np.log(power / models[floors, best])
    residuals -= np.median(residuals, axis=1, keepdims=True)
    away = (np.abs(path[:, None] - homes) > _AWAY * width) & (weights > 0)[:, None]
    excess = (residuals[:, np.abs(cells[read, None] - homes).argmin(0)] * away).sum(0)
    stays = excess > _PERSISTING * away.sum(0) + 2 * np.sqrt(away.sum(0))
    if stays[0]:
        return None
    if stays.any():
        return _followed(spectra, band, alike[~stays[1:]], vague)
    visited = np.abs(path[:, None] - homes[1:]).min(0) < np.maximum(widths[alike], width)

    along = np.interp(np.arange(len(band.signal)), middles, path)
    steadied = band.steadied(band.baseband.centre + along, tuple(alike[visited | vague[alike]].tolist()))
    fit = fit_changing(spectra, steadied)
    moves = path - along.mean()
    meets = moves.min() - width / 2 < band.natural - fit.centre < moves.max() + width / 2
    if not (fit.converged and fit.width > 0 and meets):
        return None  # a path that never meets its candidate has followed something else
    # What is not known of the path still blurs the peak, and leaves its mean unsure.
    variance = np.maximum(posterior @ states**2 - path**2, 0).mean()
    blur = _BLUR * min(variance / fit.width, fit.width)
    fit = fit._replace(
        width=float(fit.width - blur),
        centre_std=float(np.hypot(fit.centre_std, _PATH_ERROR * np.sqrt(variance / len(path)))),
        width_std=float(np.hypot(fit.width_std, _BLUR_ERROR * blur)),
    )
    return Drift(steadied, fit, band.share_of_record(middles), moves)


def _windowed(band: Band, size: int, offsets: np.ndarray, widths: np.ndarray | float) -> np.ndarray:
    """[P, size] the mean periodograms of resonances with a peak of one: each autocovariance times the window's."""
    window, lags = hann(size), np.arange(size)
    overlap = np.correlate(window, window, "full")[size - 1 :] / (window @ window)
    overlap[0] /= 2
    poles = ((1j * offsets - widths) * band.to_radians)[:, None]
    return np.maximum(-poles.real * fft.fft(np.exp(poles * lags) * overlap).real, 0)


def _forward_backward(likelihoods: np.ndarray, states: np.ndarray) -> np.ndarray | None:
    """The posterior [B, G] over the states, if the Bayes factor favours a moving state over a fixed one."""
    steps = np.exp(-np.abs(states[:, None] - states) / _STEPS[:, None, None])
    steps = (1 - _JUMP) * steps / steps.sum(-1, keepdims=True) + _JUMP / len(states)
    forward = np.empty((len(likelihoods), len(_STEPS), 1, len(states)))
    prior, evidences = np.full(forward.shape[1:], 1 / len(states)), np.zeros(len(_STEPS))
    for frame, (belief, likelihood) in enumerate(zip(forward, likelihoods, strict=True)):
        prior = np.multiply(prior, likelihood, out=belief) @ steps
        if frame % _RESCALE == 0 or frame == len(forward) - 1:
            totals = prior.sum(-1, keepdims=True)
            prior, evidences = prior / totals, evidences + np.log(totals.ravel())
    best = evidences.argmax()
    evidence = evidences[best] - np.logaddexp.reduce(np.log(likelihoods).sum(0)) + np.log(len(states))
    if evidence < _LEAST_EVIDENCE:
        return None
    posterior, step, backward = forward[:, best, 0], steps[best], np.ones(forward[:, 0, 0].shape)
    for frame in range(len(posterior) - 1, 0, -1):
        np.dot(step, likelihoods[frame] * backward[frame], out=backward[frame - 1])
        if frame % _RESCALE == 0:
            backward[frame - 1] /= backward[frame - 1].max()
    posterior = posterior * backward
    return posterior / posterior.sum(1, keepdims=True)
