"""One mode under a steady load: Whittle's likelihood over the widest band that the model fits."""

import numpy as np

from modalfw.dsp import ResonanceFit, fit_steady_resonance
from modalfw_plugins.estimators.likelihood.scene import Scene

_NEIGHBOURS = 7
_LEAST_GROUPS = 16
_MOST_MISFIT = 3.0  # standard deviations of the mean squared residual


def fit_steady(scene: Scene, index: int, burstiness: float) -> ResonanceFit:
    """The natural frequency and half-width in bins. Far from its peak a mode still tells how strong its load is."""
    natural, width = scene.natural[index], max(scene.widths[index], 1.0)
    nearest = np.argsort(np.abs(np.log(scene.natural / natural)) - (np.arange(len(scene.natural)) == index))
    reach = min(600 * width, 7 * natural)
    while True:
        low, high = natural - min(reach, 0.9 * natural), natural + reach
        band = slice(*np.searchsorted(scene.centres, [low, high]))
        near = nearest[np.abs(scene.natural[nearest] - natural) < 2 * reach][: 1 + _NEIGHBOURS]
        poles = np.column_stack([scene.natural[near], scene.widths[near]])
        fit = fit_steady_resonance(scene.centres[band], scene.counts[band], scene.powers[index, band], poles)
        fits = fit.converged and fit.misfit < 1 + _MOST_MISFIT * np.sqrt(3 / fit.freedom)
        reach = min(reach / 2.5, 0.6 * natural)
        if fits or reach < 5 * width or (np.abs(scene.centres - natural) < reach).sum() < _LEAST_GROUPS:
            break
    inflation = np.sqrt(max(fit.misfit, burstiness, 1.0))
    return fit._replace(centre_std=fit.centre_std * inflation, width_std=fit.width_std * inflation)
