"""One mode under a steady load: Whittle's likelihood (1953) over the widest band that the model fits.

    -log L = sum_k I(k) / S(k) + log S(k),    S(k) = h k^4 / ((c^2 - k^2)^2 + 4 w^2 k^2) + noise + further terms

for the periodogram I and a resonance at c with half-width w. csrc/cpu/whittle.cpp has the terms and the fit.
"""

import numpy as np

from modalfw.dsp import ResonanceFit, fit_steady_resonance
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_NEIGHBOURS = 7  # chosen
_LEAST_GROUPS = 16  # chosen
_MOST_MISFIT = 3.0  # standard deviations of the mean squared residual; chosen
_MOST_WIDTHS, _LEAST_WIDTHS = 600, 5  # the band's reach in half-widths; tuned
_MOST_ABOVE, _MOST_BELOW = 7, 0.9  # its first reach, over the frequency; tuned
_SHRINK, _SECOND_REACH = 2.5, 0.6  # after a misfit; tuned


def fit_steady(spectra: ModalSpectra, index: int, burstiness: float) -> ResonanceFit:
    """The natural frequency and half-width in bins. Far from its peak a mode still tells how strong its load is."""
    natural, width = spectra.natural[index], max(spectra.widths[index], 1.0)
    nearest = np.argsort(np.abs(np.log(spectra.natural / natural)) - (np.arange(len(spectra.natural)) == index))
    reach = min(_MOST_WIDTHS * width, _MOST_ABOVE * natural)
    while True:
        low, high = natural - min(reach, _MOST_BELOW * natural), natural + reach
        band = slice(*np.searchsorted(spectra.centres, [low, high]))
        near = nearest[np.abs(spectra.natural[nearest] - natural) < 2 * reach][: 1 + _NEIGHBOURS]
        poles = np.column_stack([spectra.natural[near], spectra.widths[near]])
        fit = fit_steady_resonance(spectra.centres[band], spectra.counts[band], spectra.powers[index, band], poles)
        fits = fit.converged and fit.misfit < 1 + _MOST_MISFIT * np.sqrt(3 / fit.freedom)
        reach = min(reach / _SHRINK, _SECOND_REACH * natural)
        if fits or reach < _LEAST_WIDTHS * width or (np.abs(spectra.centres - natural) < reach).sum() < _LEAST_GROUPS:
            break
    inflation = np.sqrt(max(fit.misfit, burstiness, 1.0))
    return fit._replace(centre_std=fit.centre_std * inflation, width_std=fit.width_std * inflation)
