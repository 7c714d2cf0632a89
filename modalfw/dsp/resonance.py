"""Maximum-likelihood fits of one resonance in one signal. A pole is its centre and its half-width at half power.

The equations open csrc/cpu/whittle.cpp and csrc/cpu/changing_load.cpp.
"""

from typing import NamedTuple

import numpy as np

from modalfw import _native

MAX_TRACKED_POLES = 5


class ResonanceFit(NamedTuple):
    """`ResonanceFit` of csrc/resonance.h, in the unit of the poles given."""

    centre: float
    width: float
    centre_std: float
    width_std: float
    misfit: float
    freedom: float
    weighting_gain: float
    burstiness: float

    @property
    def converged(self) -> bool:
        return bool(np.isfinite(self[:4]).all() and self.centre_std > 0 and self.width_std > 0)


def fit_steady_resonance(centres: np.ndarray, counts: np.ndarray, power: np.ndarray, poles: np.ndarray) -> ResonanceFit:
    """Whittle's likelihood for accelerations under a steady load.

    `power` [G] is a periodogram averaged over groups of `counts` bins around the bins `centres`.
    `poles` [K,2], in bins, holds a start for the resonance and then the neighbours that may leak into the signal.
    """
    table = np.array([centres, counts, power], float)
    poles, fit = np.array(poles, float, order="C").reshape(-1, 2), np.zeros(len(ResonanceFit._fields))
    if table.shape[1] >= 8 and len(poles):
        columns = (column.ctypes.data for column in table)
        _native.fit_steady_resonance(
            next(columns), next(columns), next(columns), table.shape[1], poles.ctypes.data, len(poles), fit.ctypes.data
        )
    return ResonanceFit(*fit.tolist())


def fit_changing_resonance(
    signal: np.ndarray, missing: np.ndarray, poles: np.ndarray, noise: float, skew: float, worthwhile_gain: float = 0.0
) -> ResonanceFit:
    """A Kalman filter's likelihood for a complex `signal` [T] of unit power, under a load of unknown strength in time.

    Each row of `poles` [K,4] holds a centre and a width in radians a sample, the peak power, and how far the pole may
    be from there. The first is the resonance; the others are fitted with it. `noise` is a start for the background's
    power, and `skew` for the peak's asymmetry. If weighting by the load would cut the variance by less than
    `worthwhile_gain`, only that gain and the burstiness are returned.
    """
    signal, missing = np.ascontiguousarray(signal, complex), np.ascontiguousarray(missing, bool)
    poles, fit = np.array(poles, float, order="C").reshape(-1, 4), np.zeros(len(ResonanceFit._fields))
    if signal.ndim != 1 or signal.shape != missing.shape or not 1 <= len(poles) <= MAX_TRACKED_POLES:
        raise ValueError(f"signal and missing must be [T], and there must be 1 to {MAX_TRACKED_POLES} poles")
    _native.fit_changing_resonance(
        signal.ctypes.data,
        missing.ctypes.data,
        len(signal),
        poles.ctypes.data,
        len(poles),
        noise,
        skew,
        worthwhile_gain,
        fit.ctypes.data,
    )
    return ResonanceFit(*fit.tolist())
