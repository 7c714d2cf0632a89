"""Which poles a whole record supports. This needs no labels, only more data and more work than one look has."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from modalfw import Decomposition, Mode, Setup, Signals
from modalfw.data.mode import mac
from modalfw_plugins.decomposers.set_transformer.candidates import propose
from modalfw_plugins.estimators.likelihood.estimator import Likelihood

GRIDS = (2.0, 1.41)  # each one's band edges lie in the middle of the other's bands
_LEAST_SIGNIFICANCE, _HIGH_SIGNIFICANCE = 0.3, 1.5
_LEAST_COLLINEARITY, _HIGH_COLLINEARITY = 0.6, 0.85
_DAMPING_FACTOR = 2.2  # by which the likelihood may differ from the proposal, beyond their uncertainties


def supported_modes(signals: Signals) -> tuple[list[Mode], list[Mode]]:
    """The poles that appear on both grids of bands: those that the likelihood bears out, and the doubtful rest."""
    found, other = (propose(signals, grid) for grid in GRIDS)
    proposed, significance = found.modes(signals), found.measure("significance")
    tolerance = 0.003 + np.maximum(0.7 * np.abs(found.damping), 3 * found.deviation)
    chosen = [
        index
        for index, _ in paired(proposed, other.modes(signals), tolerance, 0.85)
        if significance[index] > _LEAST_SIGNIFICANCE and proposed[index].phase_collinearity > _LEAST_COLLINEARITY
    ]
    repeated = [proposed[index] for index in chosen]
    fitted = list(Likelihood(Setup()).estimate(signals, Decomposition(tuple(repeated))).modes)
    borne_out = {
        before: fitted[after]
        for after, before in paired(fitted, repeated, 0.05, 0.6)
        if _bears_out(fitted[after], repeated[before], significance[chosen[before]])
    }
    doubtful = [mode for index, mode in enumerate(repeated) if index not in borne_out and mode.damping_ratio < 0.08]
    return list(borne_out.values()), doubtful


def _bears_out(fitted: Mode, proposed: Mode, significance: float) -> bool:
    """A clear peak of the proposed width; or, for a very significant real pole, any peak no wider than proposed."""
    low, high = sorted([fitted.damping_ratio, proposed.damping_ratio])
    agrees = high < _DAMPING_FACTOR * low + np.hypot(fitted.damping_std or 0, proposed.damping_std or 0)
    clearance = fitted.signal_to_noise_db or 0
    if significance > _HIGH_SIGNIFICANCE and proposed.phase_collinearity > _HIGH_COLLINEARITY:
        return clearance > 2.5 and (agrees or high == proposed.damping_ratio)
    return clearance > 6 and agrees


def paired(
    first: list[Mode], second: list[Mode], tolerance: np.ndarray | float, least_mac: float
) -> list[tuple[int, int]]:
    """One-to-one pairs of indices, within a relative `tolerance` in frequency (one, or one for each of `first`)."""
    if not first or not second:
        return []
    frequencies = [np.array([mode.frequency_hz for mode in modes]) for modes in (first, second)]
    distance = np.abs(np.log(frequencies[0][:, None] / frequencies[1])) / np.reshape(tolerance, (-1, 1))
    shapes, others = (np.array([mode.sensor_shape for mode in modes]) for modes in (first, second))
    likeness = mac(shapes, others)
    # Modes within a half-width of each other can mix in any proportion, so a shape need only lie in their span.
    widths = frequencies[0] * [mode.damping_ratio for mode in first]
    in_span = likeness.copy()
    for row, cluster in enumerate(np.abs(frequencies[0][:, None] - frequencies[0]) < np.maximum.outer(widths, widths)):
        if cluster.sum() > 1:
            in_span[row] = mac(np.linalg.qr(shapes[cluster].T)[0].T, others).sum(0)
    unlike = (1 - likeness) / (1 - least_mac)
    allowed = (distance < 1) & (in_span > least_mac)
    pairs = zip(*linear_sum_assignment(np.where(allowed, distance + unlike, 1e3)), strict=True)
    return [(int(a), int(b)) for a, b in pairs if allowed[a, b]]
