"""How sure each pole of a fit is.

The fit's variances, by the sandwich estimator, take the bins as independent. Noise that comes with the shaking, as from
an unmeasured direction, correlates them; a like sum in time shows that.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from modalfw.dsp import TransferFit, energy

# Modes too weak to be fitted bias their neighbours, and the vague ones most. Tuned on simulated buildings.
_WIDENING, _NEIGHBOURS_BIAS = 1.15, 15.0
_SHRINKAGE, _LEAST_KEPT = 2.0, 0.05  # of a shape's entry: in variances, tuned; and as a share, chosen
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


def described(fit: TransferFit, ground: np.ndarray) -> list[Pole]:
    """The poles `fit.described`. `ground` [G, K] is the input that was fitted."""
    values, count = fit.poles[fit.described], len(fit.described)
    if not count:
        return []
    variances, weights, freedom, drives, clearances, mirrored = fit.figures.T
    rows = np.concatenate([fit.acting, ground, fit.noise])
    in_time = energy(fft.ifft(rows, fft.next_fast_len(rows.shape[1]), overwrite_x=True))
    acting, noise, shaking, channel_noise = np.split(in_time, [count, 2 * count, 2 * count + len(ground)])
    variances = variances * _coincidence(acting, noise)
    # A variance from few bins is itself uncertain, so the interval is Student's.
    stds = special.stdtrit(freedom, 0.975) / special.ndtri(0.975) * np.sqrt(variances / 2)
    stds = np.hypot(stds * _WIDENING * np.sqrt(1 + _NEIGHBOURS_BIAS * stds / values.imag), _MODEL_ERROR * values.imag)
    spread = fit.shape_variances * _coincidence(shaking.sum(0), channel_noise)
    # An entry that another mode's noise could have made shrinks towards zero (the non-negative garrote).
    shapes = fit.shapes * np.maximum(1 - _SHRINKAGE * spread / (energy(fit.shapes) + 1e-100), _LEAST_KEPT)
    figures = (part.tolist() for part in (drives * weights / variances, clearances, mirrored > 0))
    return list(map(Pole, values.tolist(), stds.tolist(), shapes, np.sqrt(spread / 2), *figures))


def _coincidence(acting: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """[N] each power `noise` [N, T] at the times of the power `acting` [N, T] or [T], over its mean; at least 1."""
    return np.maximum((acting * noise).sum(1) * noise.shape[1] / (acting.sum(-1) * noise.sum(1) + 1e-100), 1.0)
