"""How sure each pole of a fit is, by the sandwich estimator (White, 1980), which needs no true model of the noise.

A pole's error is sum_k influence(k) . noise(k), so its variance is about sum_k |influence(k) . residual(k)|^2.
Noise that comes with the shaking, as from an unmeasured direction, correlates the bins; a like sum in time shows that.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, special

from modalfw_plugins.estimators.likelihood.ground.noise import MOST_LEVERAGE
from modalfw_plugins.estimators.likelihood.ground.transfer import Fit, energy, inverse, orthonormal

# Modes too weak to be fitted bias their neighbours, and the vague ones most. Tuned on simulated buildings.
_WIDENING, _NEIGHBOURS_BIAS = 1.15, 15.0
_SHRINKAGE, _LEAST_KEPT = 2.0, 0.05  # of a shape's entry: in variances, tuned; and as a share, chosen
_CHANNEL_BINS = 5  # over which a channel's residual is averaged; chosen
_MODEL_ERROR = 1e-3  # of a half-width; chosen: what a band's background leaves, even without noise


class Pole(NamedTuple):
    """A resonance between the ground and the structure. Frequencies are in bins."""

    value: complex  # damped frequency + i half-width
    std: float  # of either part
    shape: np.ndarray  # [S] on the channels
    shape_std: np.ndarray  # [S] of either part
    drive: float  # the energy of its answer to the ground, in noise variances
    clearance: float  # its peak's power over that of the residual
    mirrored: bool  # a growing twin makes it a peak without a delay, which no mode is


def described(fit: Fit, outputs: np.ndarray, wanted: np.ndarray) -> list[Pole]:
    """The poles with the indices `wanted`. `outputs` [K, S] are the channels' spectra, as they were measured."""
    band, size = fit.band, 1 + fit.band.inputs.shape[1]
    shapes, shape_variances = _shapes(fit, outputs)
    columns = fit.unexplained(fit.sensitivities())
    directions = np.repeat(fit.shapes, size, axis=0)
    covariance = inverse(fit.normal_equations[0])
    adjoint, drives, mirrored = columns.conj(), _drives(fit), _mirrored(fit)
    poles = []
    for index in wanted.tolist():
        influence = adjoint @ (covariance[index * size, :, None] * directions.conj())  # [K, S]
        own = energy(orthonormal(columns[:, index * size : (index + 1) * size])).sum(1)
        residual = fit.residual / np.sqrt(1 - np.minimum(fit.leverage + own, MOST_LEVERAGE))[:, None]
        std, noise = _sandwich(influence, residual)
        width = fit.poles[index].imag
        std *= _WIDENING * np.sqrt(1 + _NEIGHBOURS_BIAS * std / width)
        near = energy(fit.resonances[:, index]) ** 2
        strength = energy(fit.shapes[index]).sum()
        peak = near @ energy(fit.responses[:, index] / band.weights) * strength
        floor = near @ energy(residual @ fit.shapes[index].conj() / band.weights) / strength
        poles.append(
            Pole(
                complex(fit.poles[index]),
                float(np.hypot(std, _MODEL_ERROR * width)),
                shapes[index],
                np.sqrt(shape_variances[index] / 2),
                float(drives[index] / noise),
                float(peak / floor),
                bool(mirrored[index]),
            )
        )
    return poles


def _shapes(fit: Fit, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[M, S] entries and their variances. Each channel is weighted by its own residual, which may hold other modes."""
    count, columns = len(fit.poles), np.hstack([fit.responses, fit.band.background])
    outputs = outputs * fit.band.weights[:, None]
    freedom = 1 - np.minimum(fit.leverage, MOST_LEVERAGE)
    residual = fit.unexplained(outputs)
    levels = ndimage.uniform_filter1d(energy(residual) / freedom[:, None], _CHANNEL_BINS, axis=0)
    levels = np.maximum(levels, np.median(levels, axis=0)) + 1e-100
    shapes, variances = [], []
    for channel, level in zip(outputs.T, levels.T, strict=True):
        adjoint = columns.conj().T * (level.min() / level)
        covariance = inverse(adjoint @ columns)
        shapes.append(covariance[:count] @ (adjoint @ channel))
        variances.append(covariance.diagonal()[:count].real * level.min())
    ground = fit.band.inputs[:, : fit.band.spectra.grounds] / fit.band.weights[:, None]
    entries, spread = np.transpose(shapes), np.transpose(variances) * _coincidence(ground, residual / np.sqrt(levels))
    # An entry that another mode's noise could have made shrinks towards zero (the non-negative garrote).
    return entries * np.maximum(1 - _SHRINKAGE * spread / (energy(entries) + 1e-100), _LEAST_KEPT), spread


def _coincidence(acting: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """[N] the power of each `noise` [K, N] at the times of `acting` [K, J], over its mean; at least 1."""
    length = fft.next_fast_len(len(noise))
    when, power = (energy(fft.ifft(part, length, axis=0)) for part in (acting, noise))
    return np.maximum(when.sum(1) @ power / (when.sum() * power.mean(0) + 1e-100), 1.0)


def _sandwich(influence: np.ndarray, residual: np.ndarray) -> tuple[float, float]:
    """The standard deviation of either part of a pole, and the variance of the noise that acts on it."""
    weights = energy(influence).sum(1)
    variance = energy((influence * residual).sum(1)).sum()
    # In time, along the direction that matters most, and in the bins that do.
    direction = np.linalg.eigh(influence.conj().T @ influence)[1][:, -1]
    envelope = np.sqrt(np.sqrt(weights))
    acting, noise = (influence @ direction).conj() / (envelope + 1e-100), residual @ direction.conj() * envelope
    variance *= _coincidence(acting[:, None], noise[:, None])[0]
    # A variance from few bins is itself uncertain, so the interval is Student's, with Satterthwaite's freedom.
    widening = special.stdtrit(2 * weights.sum() ** 2 / (weights @ weights), 0.975) / special.ndtri(0.975)
    return float(widening * np.sqrt(variance / 2)), float(variance / weights.sum())


def _drives(fit: Fit) -> np.ndarray:
    """[M] the rise in the cost if a mode only rang on from the record's cuts."""
    band, count, grounds = fit.band, len(fit.poles), fit.band.spectra.grounds
    parts = [band.inputs[:, part] @ fit.participations[:, part].T for part in (slice(grounds), slice(grounds, None))]
    columns = band.without_background(np.hstack([part * fit.resonances for part in parts]))
    return energy(fit.shapes).sum(1) / inverse(columns.conj().T @ columns).diagonal().real[:count]


def _mirrored(fit: Fit) -> np.ndarray:
    """[M] whether a growing pole of like shape and strength lies opposite."""
    widths, gains = fit.poles.imag, fit.plain_gains
    opposite = np.abs(fit.poles[:, None] - fit.poles.conj()) < widths[:, None] - widths
    alike = energy(fit.directions.conj() @ fit.directions.T) > 0.8
    return (opposite & alike & (widths < 0) & (gains > 0.1 * gains[:, None])).any(1)
