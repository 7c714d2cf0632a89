"""Which poles a whole record supports. This needs no labels, only more data and more work than one look has."""

from typing import NamedTuple

import numpy as np

from modalfw import Decomposition, InputError, Mode, Signals
from modalfw.stages import Estimator
from modalfw_plugins.decomposers.set_transformer.candidates import propose
from modalfw_plugins.decomposers.set_transformer.verdicts import signs_of_load
from modalfw_plugins.specimens import paired

GRIDS = (2.0, 1.41)  # each one's band edges lie in the middle of the other's bands
# The rest are tuned. A pole recurs on the other grid within a share of its frequency, its width or its deviations.
_RECURS_SHARE, _RECURS_WIDTHS, _RECURS_DEVIATIONS, _RECURS_MAC = 0.003, 0.7, 3.0, 0.85
_FITTED_SHARE, _FITTED_MAC = 0.05, 0.6
_LEAST_SIGNIFICANCE, _HIGH_SIGNIFICANCE = 0.3, 1.5
_LEAST_COLLINEARITY, _HIGH_COLLINEARITY = 0.6, 0.85
_LEAST_CLEARANCE_DB, _AMPLE_CLEARANCE_DB = 2.5, 6.0
_DAMPING_FACTOR = 2.2  # by which the likelihood may differ from the proposal, beyond their uncertainties


class Support(NamedTuple):
    modes: list[Mode]
    doubtful: list[Mode]  # they teach nothing either way


def supported_modes(signals: Signals, teacher: Estimator, white_load: bool = False) -> Support:
    """Of the poles that appear on both grids of bands: those that the `teacher` bears out, and the doubtful rest.

    A likelihood believes the load's peaks too. So unless the load is known to be white, a pole that shows any sign of
    being one is doubtful.
    """
    found, other = (propose(signals, grid) for grid in GRIDS)
    if not (found and other):
        return Support([], [])
    proposed, significance = found.modes(signals), found.measures["significance"]
    spread = np.maximum(_RECURS_WIDTHS * np.abs(found.damping), _RECURS_DEVIATIONS * found.deviation)
    chosen = [
        index
        for index, _ in paired(proposed, other.modes(signals), _RECURS_SHARE + spread, _RECURS_MAC)
        if significance[index] > _LEAST_SIGNIFICANCE and proposed[index].phase_collinearity > _LEAST_COLLINEARITY
    ]
    repeated, signs = [proposed[index] for index in chosen], signs_of_load(found)
    suspect = [signs[index].any() and not white_load for index in chosen]
    fitted = list(teacher.estimate(signals, Decomposition(tuple(repeated))).modes)
    if any(mode.signal_to_noise_db is None for mode in fitted):
        raise InputError("The teacher of the gates must be an estimator that gives `signal_to_noise_db`.")
    borne_out = {
        before: fitted[after]
        for after, before in paired(fitted, repeated, _FITTED_SHARE, _FITTED_MAC)
        if _bears_out(fitted[after], repeated[before], significance[chosen[before]]) and not suspect[before]
    }
    doubtful = [mode for index, mode in enumerate(repeated) if index not in borne_out]
    return Support(list(borne_out.values()), doubtful)


def confirmed(own: Support, light: list[Mode]) -> Support:
    """By the modes of a twin with light damping, in which even those stand clear that are too broad in `own`."""
    known = dict(paired(light, own.modes, _FITTED_SHARE, _FITTED_MAC))
    further = [mode for at, mode in enumerate(light) if at not in known]
    broad = [own.doubtful[at] for _, at in paired(further, own.doubtful, _FITTED_SHARE, _RECURS_MAC)]
    return Support(own.modes + broad, further)


def _bears_out(fitted: Mode, proposed: Mode, significance: float) -> bool:
    """A clear peak of the proposed width; or, for a very significant real pole, any peak no wider than proposed."""
    low, high = sorted([fitted.damping_ratio, proposed.damping_ratio])
    agrees = high < _DAMPING_FACTOR * low + np.hypot(fitted.damping_std or 0, proposed.damping_std or 0)
    clearance = fitted.signal_to_noise_db or 0
    if significance > _HIGH_SIGNIFICANCE and proposed.phase_collinearity > _HIGH_COLLINEARITY:
        return clearance > _LEAST_CLEARANCE_DB and (agrees or high == proposed.damping_ratio)
    return clearance > _AMPLE_CLEARANCE_DB and agrees
