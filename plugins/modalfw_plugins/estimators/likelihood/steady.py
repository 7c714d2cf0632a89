"""One mode under a steady load: Whittle's likelihood (1953) over the widest band that the model fits.

    -log L = sum_k I(k) / S(k) + log S(k),    S(k) = h k^4 / ((c^2 - k^2)^2 + 4 w^2 k^2) + noise + further terms

for the periodogram I and a resonance at c with half-width w. csrc/cpu/whittle.cpp has the terms and the fit.
"""

import math

from modalfw.dsp import ResonanceFit, fit_steady_resonance
from modalfw_plugins.estimators.likelihood.spectra import ModalSpectra

_NEIGHBOURS = 7  # chosen
_LEAST_GROUPS = 16  # chosen
_MOST_MISFIT = 3.0  # standard deviations of the mean squared residual; chosen
_HOPELESS = 3.0  # a mean squared residual from which a band is given up at once; chosen
_MOST_WIDTHS, _LEAST_WIDTHS = 600, 5  # the band's reach in half-widths; tuned
_MOST_ABOVE, _MOST_BELOW = 7, 0.9  # its first reach, over the frequency; tuned
_SHRINK, _SECOND_REACH = 2.5, 0.6  # after a misfit; tuned


def fit_steady(spectra: ModalSpectra, index: int, burstiness: float) -> ResonanceFit:
    """The natural frequency and half-width in bins. Far from its peak a mode still tells how strong its load is."""
    poles = list(zip(spectra.natural.tolist(), spectra.widths.tolist(), strict=True))
    own = poles.pop(index)
    natural, width = own[0], max(own[1], 1.0)
    poles.sort(key=lambda pole: abs(math.log(pole[0] / natural)))
    reach = min(_MOST_WIDTHS * width, _MOST_ABOVE * natural)
    while True:
        band = spectra.groups(natural - min(reach, _MOST_BELOW * natural), natural + reach)
        near = [own, *(pole for pole in poles if abs(pole[0] - natural) < 2 * reach)][: 1 + _NEIGHBOURS]
        reach = min(reach / _SHRINK, _SECOND_REACH * natural)
        left = spectra.groups(natural - reach, natural + reach)
        last = reach < _LEAST_WIDTHS * width or left.stop - left.start < _LEAST_GROUPS
        groups = spectra.centres[band], spectra.counts[band], spectra.powers[index, band]
        fit = fit_steady_resonance(*groups, near, math.inf if last else _HOPELESS)
        if last or (fit.converged and fit.misfit < 1 + _MOST_MISFIT * math.sqrt(3 / fit.freedom)):
            break
    inflation = math.sqrt(max(fit.misfit, burstiness, 1.0))
    return fit._replace(centre_std=fit.centre_std * inflation, width_std=fit.width_std * inflation)
