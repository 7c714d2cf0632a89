"""Which poles a whole record supports. This needs no labels, only more data and more work than one look has."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from modalfw import Decomposition, Mode, Setup, Signals
from modalfw.mode import mac
from modalfw_plugins.decomposers.set_transformer.candidates import propose
from modalfw_plugins.estimators.likelihood.estimator import Likelihood

GRIDS = (2.0, 1.41)  # each one's band edges lie in the middle of the other's bands
_LEAST_SIGNIFICANCE = 0.3
_LEAST_CLEARANCE_DB = 6.0
_LEAST_COLLINEARITY = 0.6
_DAMPING_FACTOR = 2.2  # by which the likelihood may differ from the proposal, beyond their uncertainties


def supported_modes(signals: Signals) -> list[Mode]:
    """The poles that appear on both grids of bands, and in which the likelihood finds the same, clear resonance."""
    found, other = (propose(signals, grid) for grid in GRIDS)
    proposed = found.modes(signals)
    tolerance = 0.003 + np.maximum(0.7 * np.abs(found.damping), 3 * found.deviation)
    significance = found.measure("significance")
    repeated = [
        proposed[index]
        for index, _ in paired(proposed, other.modes(signals), tolerance, 0.85)
        if significance[index] > _LEAST_SIGNIFICANCE and proposed[index].phase_collinearity > _LEAST_COLLINEARITY
    ]
    fitted = list(Likelihood(Setup()).estimate(signals, Decomposition(tuple(repeated))).modes)
    return [
        fitted[after]
        for after, before in paired(fitted, repeated, 0.05, 0.6)
        if _bears_out(fitted[after], repeated[before])
    ]


def _bears_out(fitted: Mode, proposed: Mode) -> bool:
    low, high = sorted([fitted.damping_ratio, proposed.damping_ratio])
    agrees = high < _DAMPING_FACTOR * low + np.hypot(fitted.damping_std or 0, proposed.damping_std or 0)
    return agrees and (fitted.signal_to_noise_db or 0) > _LEAST_CLEARANCE_DB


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
