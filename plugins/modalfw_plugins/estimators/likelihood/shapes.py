"""Sensor shapes: untangling close modes, and how sure each entry is.

If the filtered signals of two modes hold shares a and b of each other, their cross-spectrum is, to first order,

    S12 = a S22 + b S11 + r sqrt(h1 h2) H1 conj(H2) + noise

with H the accelerances, h their heights and r the correlation of their loads. Weighted least squares gives a and b.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from modalfw import Mode
from modalfw.dsp import ResonanceFit, aligned
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_LEAKAGE = 1 / (2 * np.pi)  # bins by which a finite record widens a peak; derived
_CLOSE = 5.0  # summed half-widths between two modes; tuned
_MOST_APART = 0.15  # in log frequency; further off, even broad modes are not mixed, and the model fails; tuned
_REACH = 25.0  # half-widths around a pair that are used; tuned
_STEADY = 2.0  # weighting gain up to which the plain spectrum serves; tuned
_MOST_MISFIT = 1.25  # mean squared residual of a pair's cross-spectrum; more means a third mode in it; tuned
_CORRELATION_STD = 0.05  # of the loads on two close modes, unless the data show otherwise; tuned
_MOST_SHARE = 0.5  # of one shape in the other, in one step, and its prior standard deviation; chosen


def refine_shapes(
    spectra: ModalSpectra, modes: Sequence[Mode], clear: Mapping[int, ResonanceFit]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each mode's complex shape [S], and the standard deviations [S] of its real form with a largest entry of 1.

    Only the modes whose index has a fit in `clear` are untangled.
    """
    mixing, mixing_variances = np.eye(len(modes)), np.zeros((len(modes), len(modes)))
    usable = [index in clear and clear[index].weighting_gain < _STEADY for index in range(len(modes))]
    poles = {index: (fit.centre, max(fit.width, 0) + _LEAKAGE) for index, fit in clear.items()}
    close = np.outer(usable, usable) & (spectra.gaps < _CLOSE) & spectra.separable
    close &= np.abs(np.log(spectra.natural[:, None] / spectra.natural)) < _MOST_APART
    nearest = np.where(close, spectra.gaps, np.inf).argmin(1)
    for first, second in np.argwhere(np.triu(close, 1)).tolist():
        if second == nearest[first] or first == nearest[second]:
            pair = [first, second]
            mixing[pair[::-1], pair], mixing_variances[pair[::-1], pair] = _untangle(
                spectra, pair, np.array([poles[first], poles[second]])
            )

    real = mixing @ spectra.shapes @ spectra.to_channels
    variances = mixing_variances @ (spectra.shapes @ spectra.to_channels) ** 2 + _noise_variances(spectra)
    shapes, deviations = [], []
    for mode, before, after, variance in zip(modes, spectra.shapes @ spectra.to_channels, real, variances, strict=True):
        shapes.append(after + 1j * aligned(mode.complex_shape).imag * np.abs(before).max())
        deviations.append(np.sqrt(variance) / np.abs(after).max())
    return shapes, deviations


def _untangle(spectra: ModalSpectra, pair: list[int], poles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much of the first shape the second lacks, and of the second the first; and the variances of both."""
    reach = _REACH * poles[:, 1].max()
    low, high = max(poles[:, 0].min() - reach, 0.5 * poles[0, 0]), min(poles[:, 0].max() + reach, 1.5 * poles[0, 0])
    bins = np.arange(int(low), min(int(high) + 1, spectra.spectrum.shape[1]))
    shapes = spectra.shapes[pair]
    signals = (
        np.linalg.solve(spectra.filters[pair] @ shapes.T, spectra.filters[pair])
        @ spectra.spectrum[:, bins[0] : bins[-1] + 1]
    )
    responses = bins**2 / (poles[:, :1] ** 2 - bins**2 + 2j * poles[:, 1:] * bins)
    curves, mixing = np.abs(responses) ** 2, np.eye(2)
    for _ in range(2):
        separated = np.linalg.solve(mixing, signals)
        strengths, floors = np.transpose(
            [_strength_and_floor(*part) for part in zip(np.abs(separated) ** 2, curves, strict=True)]
        )
        own = strengths[:, None] * curves
        shared = np.sqrt(strengths.prod()) * responses[0] * responses[1].conj()
        weight = np.sqrt(2 / (own + floors[:, None]).prod(0))
        terms = np.array([own[1], own[0], shared, np.full(len(bins), np.sqrt(floors.prod()))]) * weight
        information = (terms @ terms.conj().T).real + np.diag([_MOST_SHARE**-2, _MOST_SHARE**-2, 1, 1])
        cross = separated[0] * separated[1].conj() * weight
        gradient = (terms.conj() @ cross).real
        covariance = np.linalg.inv(information)
        correlation = covariance[2] @ gradient
        information[2, 2] += 1 / max(correlation**2 - 4 * covariance[2, 2], _CORRELATION_STD**2)
        covariance = np.linalg.inv(information)
        second_in_first, first_in_second = np.clip(covariance[:2] @ gradient, -_MOST_SHARE, _MOST_SHARE)
        mixing = mixing @ [[1, second_in_first], [first_in_second, 1]]
    mixing /= mixing.diagonal()
    # What the terms leave should be noise, also when summed over a half-width.
    run = int(np.clip(poles[:, 1].min(), 2, len(bins) // 8 + 2))
    left = np.add.reduceat(cross - covariance @ gradient @ terms, np.arange(0, len(bins), run))
    if np.mean(np.abs(left) ** 2) / (2 * run) > _MOST_MISFIT + 3 / np.sqrt(len(left)):
        return np.zeros(2), covariance.diagonal()[:2] + mixing[[0, 1], [1, 0]] ** 2
    return mixing[[0, 1], [1, 0]], covariance.diagonal()[:2]


def _strength_and_floor(power: np.ndarray, curve: np.ndarray) -> tuple[float, float]:
    """Fit a periodogram by a multiple of `curve` plus a constant."""
    strength, floor = power.sum() / curve.sum() + 1e-30, 0.3 * float(np.median(power)) + 1e-30
    for _ in range(4):
        inverse = 1 / (strength * curve + floor)
        excess = power * inverse**2
        strength, floor = strength * (excess @ curve) / (inverse @ curve), floor * excess.sum() / inverse.sum()
    return strength, floor


def _noise_variances(spectra: ModalSpectra) -> np.ndarray:
    """[M, channels] from regressing each channel on the modes' signals, in the bins where the mode rings."""
    weights, size = spectra.curves * spectra.counts, spectra.shapes.shape[1]
    variances = []
    for index, covariance in enumerate(spectra.weighted_cross(weights)):
        others = spectra.filters[(spectra.gaps[index] < _CLOSE) & spectra.separable[index]]
        filters = np.vstack([spectra.filters[index], others[: size - 1]])
        products = filters @ covariance
        gram = products @ filters.T
        inverse = np.linalg.inv(gram + np.diag(1e-9 * gram.diagonal() + 1e-30))
        residual = covariance - products.T @ inverse @ products
        per_channel = np.abs(((residual @ spectra.to_channels) * spectra.to_channels).sum(0)) / weights[index].sum()
        variances.append(per_channel * inverse[0, 0] / 2)
    return np.array(variances)
