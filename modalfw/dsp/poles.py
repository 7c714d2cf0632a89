"""The poles of one band of a record, and the spectrum around each.

The equations open csrc/cpu/canonical_variates.cpp, eigenmodes.cpp and peak_profiles.cpp.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from modalfw import _native

INSTANTS = 512  # at which a peak's signals are sampled, evenly through the record; chosen


class BandPoles(NamedTuple):
    """P poles. Exponents are the logarithms of the discrete poles."""

    exponents: np.ndarray  # [P]
    deviations: np.ndarray  # [P] of an exponent's real or imaginary part
    shapes: np.ndarray  # [P, S] in the weighted channels, scaled to a response of unit variance
    significance: np.ndarray  # [P] the information that the pole alone carries, over the most that noise would
    purity: np.ndarray  # [P] the share of the pole's state that no other pole's state explains
    other_exponents: np.ndarray  # of a larger model
    other_shapes: np.ndarray
    crowding: float  # the share of the possible states that are significant
    contrast: float  # log of the innovation variance's arithmetic over its geometric mean


class PeakProfiles(NamedTuple):
    """Of P peaks, each read through the mix of channels that best isolates its shape."""

    along: np.ndarray  # [P, W] the mean power in each window
    in_all: np.ndarray  # [P, W] and that of all channels together
    signals: (
        np.ndarray
    )  # [P, 3, INSTANTS] the analytic signal z of its body, the derivative of z, and that of its flanks


def band_poles(samples: np.ndarray, weights: np.ndarray, missing: np.ndarray) -> BandPoles | None:
    """The poles of `samples` [S, N], real or complex, or None if nothing in them can be told from noise.

    The channels are multiplied by `weights` [S], which should even out their noise. `missing` is [N].
    """
    found = _native.band_poles(samples, weights, missing, not np.iscomplexobj(samples))
    return BandPoles(*found) if found else None


def peak_profiles(
    part: np.ndarray,
    weights: np.ndarray,
    first_bin: int,
    shapes: np.ndarray,
    centres: np.ndarray,
    reaches: np.ndarray,
    edges: np.ndarray,
) -> PeakProfiles:
    """From `part` [S, K] of a spectrum, which starts at `first_bin` and is multiplied by `weights` [S].

    The peaks have `shapes` [P, S], and `centres` and `reaches` [P] in bins. The windows' `edges` are in reaches.
    Folding a spectrum modulo N and transforming it gives the signal at N instants exactly, however wide the band.
    """
    folded = np.zeros((len(shapes), 3 * INSTANTS), np.complex64)
    along, in_all = _native.peak_profiles(part, weights, first_bin, shapes, centres, reaches, edges, folded)
    return PeakProfiles(along, in_all, fft.ifft(folded.reshape(-1, 3, INSTANTS), norm="ortho", overwrite_x=True))
