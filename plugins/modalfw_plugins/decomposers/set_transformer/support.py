"""Which poles a whole record supports. This needs no labels, only more data and more work than one look has."""

import numpy as np

from modalfw import Decomposition, InputError, Mode, Signals, mac, match_modes
from modalfw.stages import Estimator
from modalfw_plugins.decomposers.set_transformer.candidates import propose

GRIDS = (2.0, 1.41)  # each one's band edges lie in the middle of the other's bands
_LEAST_SIGNIFICANCE, _HIGH_SIGNIFICANCE = 0.3, 1.5
_LEAST_COLLINEARITY, _HIGH_COLLINEARITY = 0.6, 0.85
_DAMPING_FACTOR = 2.2  # by which the likelihood may differ from the proposal, beyond their uncertainties


def supported_modes(signals: Signals, teacher: Estimator) -> tuple[list[Mode], list[Mode]]:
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
    fitted = list(teacher.estimate(signals, Decomposition(tuple(repeated))).modes)
    if any(mode.signal_to_noise_db is None for mode in fitted):
        raise InputError("The teacher of the gates must be an estimator that gives `signal_to_noise_db`.")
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
    frequencies = np.array([mode.frequency_hz for mode in first])
    shapes, others = (np.array([mode.sensor_shape for mode in modes]) for modes in (first, second))
    likeness = mac(shapes, others)
    # Modes within a half-width of each other can mix in any proportion, so a shape need only lie in their span.
    widths = frequencies * [mode.damping_ratio for mode in first]
    in_span = likeness.copy()
    for row, cluster in enumerate(np.abs(frequencies[:, None] - frequencies) < np.maximum.outer(widths, widths)):
        if cluster.sum() > 1:
            in_span[row] = mac(np.linalg.qr(shapes[cluster].T)[0].T, others).sum(0)
    penalty = (in_span - likeness) / (1 - least_mac)
    return match_modes(first, second, tolerance=tolerance, least_mac=least_mac, macs=in_span, penalty=penalty)
