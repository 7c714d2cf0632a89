"""Maximum-likelihood fits of one resonance in one signal. A pole is its centre and its half-width at half power.

The equations open csrc/cpu/whittle.cpp, changing_load.cpp and untangling.cpp.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from modalfw import _native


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
        return math.isfinite(sum(self[:4])) and self.centre_std > 0 and self.width_std > 0


def fit_steady_resonance(
    centres: np.ndarray, counts: np.ndarray, power: np.ndarray, poles: ArrayLike, most_misfit: float = math.inf
) -> ResonanceFit:
    """Whittle's likelihood for accelerations under a steady load.

    `power` [G] is a periodogram averaged over groups of `counts` bins around the bins `centres`.
    `poles` [K,2], in bins, holds a start for the resonance and then the neighbours that may leak into the signal.
    The fit gives up once its misfit is over `most_misfit`.
    """
    return ResonanceFit(*_native.fit_steady_resonance(centres, counts, power, _table(poles, 2), most_misfit))


def fit_changing_resonance(
    signal: np.ndarray, missing: np.ndarray, poles: ArrayLike, noise: float, skew: float, worthwhile_gain: float = 0.0
) -> ResonanceFit:
    """A Kalman filter's likelihood for a complex `signal` [T] of unit power, under a load of unknown strength in time.

    Each row of `poles` [K,4] holds a centre and a width in radians a sample, the peak power, and how far the pole may
    be from there. The first is the resonance; up to four others are fitted with it. `noise` is a start for the
    background's power, and `skew` for the peak's asymmetry. If weighting by the load would cut the variance by less
    than `worthwhile_gain`, only that gain and the burstiness are returned.
    """
    return ResonanceFit(
        *_native.fit_changing_resonance(signal, missing, _table(poles, 4), noise, skew, worthwhile_gain)
    )


def untangle(signals: np.ndarray, first_bin: int, poles: ArrayLike) -> tuple[list[float], list[float]]:
    """The share of the second mode in the first signal and of the first in the second, and the variances of both.

    `signals` [2, K] are the spectra of two close modes from `first_bin` on, and `poles` [2, 2] are in bins.
    """
    found = _native.untangle(signals, first_bin, poles)
    return found[:2], found[2:]


def _table(poles: ArrayLike, columns: int) -> np.ndarray:
    return np.asarray(poles, float).reshape(-1, columns)
