"""One mode under a steady load: Whittle's likelihood (1953) over the widest band that the model fits.

    -log L = sum_k I(k) / S(k) + log S(k),    S(k) = h k^4 / ((c^2 - k^2)^2 + 4 w^2 k^2) + noise + further terms

for the periodogram I and a resonance at c with half-width w. csrc/cpu/whittle.cpp has the terms and the fit.
"""

import math

import numpy as np

from modalfw.dsp import ResonanceFit, fit_steady_resonance
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra, Pole

_NEIGHBOURS = 7  # chosen
_LEAST_GROUPS = 16  # chosen
_MOST_MISFIT = 3.0  # standard deviations of the mean squared residual; chosen
_HOPELESS = 3.0  # a mean squared residual from which a band is given up at once; chosen
_MOST_WIDTHS, _LEAST_WIDTHS = 600, 5  # the band's reach in half-widths; tuned
_MOST_ABOVE, _MOST_BELOW = 7, 0.9  # its first reach, over the frequency; tuned
_SHRINK, _SECOND_REACH = 2.5, 0.6  # after a misfit; tuned


def fit_steady(spectra: ModalSpectra, index: int, burstiness: float) -> ResonanceFit:
    """The natural frequency and half-width in bins. Far from its peak a mode still tells how strong its load is."""
    own, others = (spectra.natural.item(index), spectra.widths.item(index)), spectra.poles(index)
    natural, width = own[0], max(own[1], 1.0)
    reach = min(_MOST_WIDTHS * width, _MOST_ABOVE * natural)
    while True:
        band = spectra.groups(natural - min(reach, _MOST_BELOW * natural), natural + reach)
        near = [pole for pole in others if abs(pole[0] - natural) < 2 * reach]
        reach = min(reach / _SHRINK, _SECOND_REACH * natural)
        left = spectra.groups(natural - reach, natural + reach)
        last = reach < _LEAST_WIDTHS * width or left.stop - left.start < _LEAST_GROUPS
        groups = spectra.centres[band], spectra.counts[band], spectra.powers[index, band]
        fit = fit_groups(groups, own, near, burstiness, math.inf if last else _HOPELESS)
        if last or (fit.converged and fit.misfit < 1 + _MOST_MISFIT * math.sqrt(3 / fit.freedom)):
            return fit


def fit_groups(
    groups: tuple[np.ndarray, np.ndarray, np.ndarray],
    start: Pole,
    others: list[Pole],
    burstiness: float,
    most_misfit: float = math.inf,
) -> ResonanceFit:
    """On the groups' centres, sizes and powers. The deviations allow for misfit, and for a load that comes and goes."""
    fit = fit_steady_resonance(*groups, [start, *others[:_NEIGHBOURS]], most_misfit)
    inflation = math.sqrt(max(fit.misfit, burstiness, 1.0))
    return fit._replace(
        centre_std=fit.centre_std * inflation, width_std=fit.width_std * inflation, burstiness=burstiness
    )
