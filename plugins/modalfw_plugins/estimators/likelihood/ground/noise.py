"""What the ground does not explain, as weights for the next fit.

Wind, and noise on the ground channels, pass through the structure's resonances; the sensors' own noise does not. So the
residual's variance along the shape of mode m is

    floor_m + sum_n MAC(m, n) load_n / |k - pole_n|^2

which is fitted by Whittle's likelihood, with multiplicative updates. Any other colour is measured by a moving average.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from modalfw_plugins.estimators.likelihood.ground.transfer import Band, Fit, energy

MOST_LEVERAGE = 0.9  # chosen: a bin that the model fits almost exactly says little about its noise
_UPDATES = 8  # chosen
_AVERAGED_BINS, _AVERAGED_SHARE = 33, 0.05  # of a band, at least; chosen
_MODEL_ERROR = 1e-3  # chosen: of the motion; no structure is so linear, and no band so free of its neighbours


def reweighted(fit: Fit) -> Fit:
    """The same poles, on a band that is whitened by their residual."""
    spectra, bins, weights = fit.band.spectra, fit.band.bins, fit.band.weights
    freedom = 1 - np.minimum(fit.leverage, MOST_LEVERAGE)
    residual = fit.residual / (weights * np.sqrt(freedom))[:, None]
    variance = _resonant_variance(fit, residual) if len(fit.poles) else np.ones(len(bins))
    window = max(_AVERAGED_BINS, int(_AVERAGED_SHARE * len(bins)))
    level = ndimage.uniform_filter1d(energy(residual).sum(1) / variance, window)
    variance *= np.maximum(level, _MODEL_ERROR**2 * level.mean()) + 1e-100
    weights = np.sqrt(variance.min() / variance)

    band = Band(spectra, weights)
    fit = Fit.of(band, fit.poles, fit.participations)
    covariance = fit.residual.conj().T @ fit.residual / freedom.sum()
    # Few bins make a poor covariance, so it leans on its diagonal.
    shrinkage = min(len(covariance) / freedom.sum(), 1.0)
    floor = _MODEL_ERROR**2 * energy(spectra.outputs * weights[:, None]).mean()
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * covariance.diagonal().real + floor + 1e-100)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).conj().T
    band.outputs = band.outputs @ whitening
    return replace(fit, shapes=fit.shapes @ whitening, residual=fit.residual @ whitening)


def _resonant_variance(fit: Fit, residual: np.ndarray) -> np.ndarray:
    """[K] one curve for all directions: the mean floor and every mode's peak."""
    directions = fit.directions
    powers = energy(directions.conj() @ residual.T)  # [M, K]
    powers = powers / (powers.mean() + 1e-100) + 1e-12
    overlaps, curves = energy(directions.conj() @ directions.T), energy(fit.resonances.T)
    floors = np.median(powers, axis=1)
    loads = (powers * curves).sum(1) / (curves**2).sum(1) / 2
    for _ in range(_UPDATES):
        precision = 1 / (floors[:, None] + overlaps * loads @ curves)
        excess = powers * precision**2
        floors = floors * excess.sum(1) / precision.sum(1)
        loads = loads * (excess @ curves.T * overlaps).sum(0) / ((precision @ curves.T * overlaps).sum(0) + 1e-100)
    return floors.mean() + loads @ curves
