"""Sensor shapes: untangling close modes, and how sure each entry is. csrc/cpu/untangling.cpp has the equation."""

from collections.abc import Mapping

import numpy as np

from modalfw.dsp import ResonanceFit, untangle
from modalfw_plugins.estimators.likelihood.spectra import LEAKAGE, ModalSpectra

_CLOSE = 5.0  # summed half-widths between two modes; tuned
_MOST_APART = 0.15  # in log frequency; further off, even broad modes are not mixed, and the model fails; tuned
_REACH = 25.0  # half-widths around a pair that are used; tuned
_STEADY = 2.0  # weighting gain up to which the plain spectrum serves; tuned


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
    for pair in map(list, sorted({tuple(sorted(pair)) for pair in enumerate(nearest) if close[pair]})):
        poles = [(clear[index].centre, max(clear[index].width, 0) + LEAKAGE) for index in pair]
        mixing[pair[::-1], pair], mixing_variances[pair[::-1], pair] = _untangled(spectra, pair, poles)

    before = spectra.shapes @ spectra.to_channels
    after, variances = mixing @ before, mixing_variances @ before**2 + _noise_variances(spectra)
    shapes = after + 1j * spectra.proposed_shapes.imag * np.abs(before).max(1, keepdims=True)
    return shapes, np.sqrt(variances) / np.abs(after).max(1, keepdims=True)


def _untangled(
    spectra: ModalSpectra, pair: list[int], poles: list[tuple[float, float]]
) -> tuple[list[float], list[float]]:
    """How much of the first shape the second lacks, and of the second the first; and the variances of both."""
    (first, first_width), (second, second_width) = poles
    reach, filters = _REACH * max(first_width, second_width), spectra.filters[pair]
    low = int(max(min(first, second) - reach, 0.5 * first))
    high = int(min(max(first, second) + reach, 1.5 * first)) + 1
    signals = spectra.mixed(np.linalg.solve(filters @ spectra.shapes[pair].T, filters), slice(low, high))
    return untangle(signals, low, poles)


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
