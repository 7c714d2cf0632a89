"""How sure an inferred shape is: the MAC with the true shape that it reaches in nine cases of ten.

With V, U and C as in `posterior.py`, the coefficients have the covariance P = V - V U C^-1 U' V. With G the inner
products of the nominal shapes along the observed axes, and c the mean, the expected 1 - MAC is

    (tr(P G) - c' G P G c / (c' G c)) / (c' G c)

The prior was trained for its mean alone, so this ranks shapes well but is no bound. Quantile regression (Koenker and
Bassett, 1978) makes it one: the 90th percentile of ln((1 - MAC) / MAC) is linear in it and a few more signs of trouble.
"""

from collections.abc import Sequence

import numpy as np

from modalfw import Mode
from modalfw_plugins.shape_encoders.graphsage.inputs import Readings, SensedDrawing
from modalfw_plugins.shape_encoders.graphsage.posterior import Posterior

# Tuned on the project's simulator by `benchmarks/shapes.py --calibrate`. They are in the order of `signs_of_trouble`.
WEIGHTS = {
    "network": [0.685, 0.634, 0.115, 0.672, 0.141, -1.089, 2.665, 0.138, 2.553, 1.818, 8.582, -1.433],
    "prior": [0.663, 1.106, 0.039, 0.827, 0.072, -1.266, 1.796, -0.191, 0.583, 1.284, 2.226, 1.493],
}
_MOST_SENSORS = 24  # derived: the most in those records; more look the same
# All chosen: floors under logarithms.
_LEAST_ERROR, _LEAST_MISFIT, _LEAST_NOISE, _LEAST_MAC = 1e-7, 1e-3, 1e-4, 0.01
_LEAST_OVERLAP, _LEAST_SENSORS, _LEAST_SHARE, _TINY = 1e-3, 0.1, 0.02, 1e-30


def least_macs(signs: np.ndarray, rule: str) -> np.ndarray:
    """[M]"""
    return 0.5 - 0.5 * np.tanh(signs @ WEIGHTS[rule] / 2)


def signs_of_trouble(
    drawing: SensedDrawing, modes: Sequence[Mode], readings: Readings, posterior: Posterior, shapes: np.ndarray
) -> np.ndarray:
    """[M, 12] the regressors, for the inferred `shapes` [M,J,3]."""
    directions, frequencies = drawing.graph.sensor_directions, readings.frequencies_hz
    by_axis, flat = np.einsum("mja,mja->ma", shapes, shapes), shapes.reshape(len(shapes), -1)
    energies = by_axis.sum(1) + _TINY
    macs = (flat @ flat.T) ** 2 / (energies[:, None] * energies)
    half_widths = np.array([mode.damping_ratio for mode in modes])[:, None] ** 2 + _TINY
    overlaps = half_widths / (half_widths + (frequencies / frequencies[:, None] - 1) ** 2)
    values = readings.values[:, None]
    sensors = min(len(directions), _MOST_SENSORS)
    errors, ones = _expected_errors(drawing.inner_products, posterior), np.ones(len(modes))
    logged = {
        "expected_error": errors + _LEAST_ERROR,
        "misfit_of_readings": abs((values @ posterior.precision * values).mean((1, 2))) + _LEAST_MISFIT,
        "noise_of_readings": readings.variances.mean(1) + _LEAST_NOISE,
        "likeness_to_a_lower_mode": (macs * (frequencies < frequencies[:, None])).max(1) + _LEAST_MAC,
        "overlap_of_resonances": overlaps.sum(1) - 1 + _LEAST_OVERLAP,
        "sensors_along_its_motion": sensors * by_axis @ (directions**2).mean(0) / energies + _LEAST_SENSORS,
        "sensors": ones * sensors,
        "unmeasured_share": ones * (drawing.unmeasured_share + _LEAST_SHARE),
    }
    plain = np.sqrt(np.minimum(errors, 1)), ones * drawing.unseen_share, ones / sensors, ones
    return np.array([*np.log(list(logged.values())), *plain]).T


def _expected_errors(inner_products: np.ndarray, posterior: Posterior) -> np.ndarray:
    """[M] from G [H R', H R'], which covers the lowest R' shapes of each model."""
    count, models = posterior.variances.shape[:2]
    size = len(inner_products) // models
    mean, variances = (one[:, :, :size].reshape(count, -1) for one in (posterior.coefficients, posterior.variances))
    cross = posterior.cross[:, :, :size].reshape(count, len(inner_products), -1)
    explained = cross @ posterior.precision
    total = variances @ inner_products.diagonal() - np.einsum("mrs,mrs->m", inner_products @ cross, explained)
    towards = mean @ inner_products
    energies = (towards * mean).sum(1) + _TINY
    along = (towards**2 * variances).sum(1) - ((towards[:, None] @ cross) * (towards[:, None] @ explained)).sum((1, 2))
    return np.abs(total - along / energies) / energies
