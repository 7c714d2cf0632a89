"""Sensor shapes: untangling close modes, and how sure each entry is.

If the filtered signals of two modes hold shares a and b of each other, their cross-spectrum is, to first order,

    S12 = a S22 + b S11 + r sqrt(h1 h2) H1 conj(H2) + noise

with H the accelerances, h their heights and r the correlation of their loads. Weighted least squares gives a and b.
"""

from collections.abc import Mapping

import numpy as np

from modalfw.dsp import ResonanceFit
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_LEAKAGE = 1 / (2 * np.pi)  # bins by which a finite record widens a peak; derived
_CLOSE = 5.0  # summed half-widths between two modes; tuned
_MOST_APART = 0.15  # in log frequency; further off, even broad modes are not mixed, and the model fails; tuned
_REACH = 25.0  # half-widths around a pair that are used; tuned
_GROUP = 0.25  # half-widths over which the cross-spectrum is averaged; chosen
_STEADY = 2.0  # weighting gain up to which the plain spectrum serves; tuned
_MOST_MISFIT = 1.25  # mean squared residual of a pair's cross-spectrum; more means a third mode in it; tuned
_CORRELATION_STD = 0.05  # of the loads on two close modes, unless the data show otherwise; tuned
_MOST_SHARE = 0.5  # of one shape in the other, in one step, and its prior standard deviation; chosen


def refine_shapes(spectra: ModalSpectra, clear: Mapping[int, ResonanceFit]) -> tuple[np.ndarray, np.ndarray]:
    """The complex shapes [M, S], and the standard deviations [M, S] of their real forms with a largest entry of 1.

    Only the modes whose index has a fit in `clear` are untangled.
    """
    count = len(spectra.natural)
    mixing, mixing_variances = np.eye(count), np.zeros((count, count))
    usable = [index in clear and clear[index].weighting_gain < _STEADY for index in range(count)]
    close = np.outer(usable, usable) & (spectra.gaps < _CLOSE) & spectra.separable
    close &= np.abs(np.log(spectra.natural[:, None] / spectra.natural)) < _MOST_APART
    nearest = np.where(close, spectra.gaps, np.inf).argmin(1).tolist()
    if pairs := sorted({tuple(sorted(pair)) for pair in enumerate(nearest) if close[pair]}):
        poles = np.array([[(clear[at].centre, max(clear[at].width, 0) + _LEAKAGE) for at in pair] for pair in pairs])
        sources = np.array(pairs)
        mixing[sources[:, ::-1], sources], mixing_variances[sources[:, ::-1], sources] = _untangle(
            spectra, sources, poles
        )

    before = spectra.shapes @ spectra.to_channels
    after, variances = mixing @ before, mixing_variances @ before**2 + _noise_variances(spectra)
    shapes = after + 1j * spectra.proposed_shapes.imag * np.abs(before).max(1, keepdims=True)
    return shapes, np.sqrt(variances) / np.abs(after).max(1, keepdims=True)


def _pair_spectra(
    spectra: ModalSpectra, pairs: np.ndarray, poles: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cross-spectra [Q, 2, 2, G] of Q pairs' signals in groups, and those groups' centres and counts [Q, G].

    A pair with fewer groups is padded with empty ones.
    """
    filters = spectra.filters[pairs]
    filters = np.linalg.solve(filters @ spectra.shapes[pairs].swapaxes(1, 2), filters)
    spans = []
    for (first, first_width), (second, second_width) in poles.tolist():
        reach = _REACH * max(first_width, second_width)
        low = int(max(min(first, second) - reach, 0.5 * first))
        high = min(int(min(max(first, second) + reach, 1.5 * first)), spectra.length // 2) + 1
        size = max(int(_GROUP * min(first_width, second_width)), 1)
        spans.append((low, (high - low) // size, size))
    lows, groups, sizes = np.array(spans).T[..., None]
    cross, places = np.zeros((len(pairs), 2, 2, groups.max()), complex), np.arange(groups.max())
    for own, mixes, (low, count, size) in zip(cross, filters, spans, strict=True):
        signals = spectra.mixed(mixes, slice(low, low + count * size)).reshape(2, count, size)
        own[..., :count] = np.einsum("igk,jgk->ijg", signals, signals.conj()) / size
    return cross, lows + sizes * (places + 0.5) - 0.5, sizes * (places < groups)


def _untangle(spectra: ModalSpectra, pairs: np.ndarray, poles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[Q, 2] how much of the first shape the second lacks, and of the second the first; and the variances of both.

    `poles` [Q, 2, 2] holds each mode's centre and half-width.
    """
    measured, bins, counts = _pair_spectra(spectra, pairs, poles)
    bins, shares = bins[:, None], (counts / counts.sum(1, keepdims=True))[:, None]
    responses = bins**2 / (poles[..., :1] ** 2 - bins**2 + 2j * poles[..., 1:] * bins)
    curves, common = responses.real**2 + responses.imag**2, responses[:, 0] * responses[:, 1].conj()
    mixing, terms = np.tile(np.eye(2), (len(pairs), 1, 1)), np.empty((len(pairs), 5, counts.shape[1]), complex)
    for _ in range(2):
        unmixing = np.linalg.inv(mixing)
        both = (unmixing[:, :, None, :, None] * unmixing[:, None, :, None]).reshape(-1, 4, 4)
        separated = (both @ measured.view(float).reshape(len(pairs), 4, -1)).view(complex)
        strengths, floors = _strengths_and_floors(separated[:, ::3].real, curves, shares)
        own = strengths * curves
        terms[:, :2], terms[:, 2] = own[:, ::-1], np.sqrt(strengths.prod(1)) * common
        terms[:, 3], terms[:, 4] = np.sqrt(floors.prod(1)), separated[:, 1]
        terms *= np.sqrt(2 * counts / (own + floors).prod(1))[:, None]
        sums = terms.view(float) @ terms.view(float).swapaxes(1, 2)
        information, gradient = sums[:, :4, :4] + np.diag([_MOST_SHARE**-2, _MOST_SHARE**-2, 1, 1]), sums[:, :4, 4:]
        covariance = np.linalg.inv(information)
        correlation = (covariance @ gradient)[:, 2, 0]
        information[:, 2, 2] += 1 / np.maximum(correlation**2 - 4 * covariance[:, 2, 2], _CORRELATION_STD**2)
        covariance = np.linalg.inv(information)
        solution = covariance @ gradient
        mixing = mixing @ (np.eye(2) + (1 - np.eye(2)) * solution[:, :2].clip(-_MOST_SHARE, _MOST_SHARE))
    lacking = mixing[:, [0, 1], [1, 0]] / mixing[:, [1, 0], [1, 0]]
    residuals = terms[:, 4] - (solution.swapaxes(1, 2) @ terms[:, :4])[:, 0]
    misfits = np.array(list(map(_misfits, residuals, counts, poles[..., 1].min(1))))[:, None]
    return lacking * ~misfits, covariance[:, [0, 1], [0, 1]] + misfits * lacking**2


def _misfits(residuals: np.ndarray, counts: np.ndarray, width: float) -> bool:
    """What the terms leave should be noise, also when summed over a half-width."""
    groups = np.count_nonzero(counts)
    run = int(max(min(width / counts[0], groups // 8 + 2), 2))
    left = np.add.reduceat(residuals[:groups], np.arange(0, groups, run))
    return bool(np.vdot(left, left).real / (2 * run * len(left)) > _MOST_MISFIT + 3 / len(left) ** 0.5)


def _strengths_and_floors(power: np.ndarray, curves: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[..., 1] twice: fits periodograms [..., G] by a multiple of their `curves` plus a constant."""
    basis = np.stack([curves, np.ones_like(curves)], -2)
    weighted, power = basis * shares[..., None, :], np.maximum(power, 1e-30)
    means = np.stack([power, np.log(power)], -2) @ shares[..., None]
    levels = np.stack([means[..., 0, :] / weighted[..., :1, :].sum(-1), 0.3 * np.exp(means[..., 1, :])], -2)
    for _ in range(4):
        inverse = 1 / (levels * basis).sum(-2)
        levels *= (weighted @ (power * inverse**2)[..., None]) / (weighted @ inverse[..., None])
    return levels[..., 0, :], levels[..., 1, :]


def _noise_variances(spectra: ModalSpectra) -> np.ndarray:
    """[M, channels] from regressing each channel on the modes' signals, in the bins where the mode rings."""
    weights, (count, size) = spectra.curves * spectra.counts, spectra.shapes.shape
    close = (spectra.gaps < _CLOSE) & spectra.separable
    others = np.argsort(~close, kind="stable")[:, : min(close.sum(1).max(), size - 1)]
    filters = spectra.filters[others] * close[np.arange(count)[:, None], others][..., None]
    filters = np.concatenate([spectra.filters[:, None], filters], axis=1)  # [M, K, S] padded with zeros
    covariances = spectra.weighted_cross(weights)
    products = filters @ covariances
    gram = products @ filters.swapaxes(1, 2)
    inverse = np.linalg.inv(gram + np.eye(gram.shape[1]) * (1e-9 * gram + 1e-30))
    residuals = covariances - products.swapaxes(1, 2) @ inverse @ products
    per_channel = np.abs(((residuals @ spectra.to_channels) * spectra.to_channels).sum(1))
    return per_channel * (inverse[:, 0, 0] / (2 * weights.sum(1)))[:, None]
