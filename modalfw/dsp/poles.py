"""The poles of one band of a record, and the spectrum around each.

The equations open csrc/cpu/canonical_variates.cpp, eigenmodes.cpp, peak_profiles.cpp and peak_histories.cpp.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from modalfw import _native

INSTANTS = 512  # at which a peak's signals are sampled, evenly through the record; chosen
_FINER = 3  # frequencies a bin, in the search for a constant one; chosen
_HISTORIES = (
    "least persistence",  # the body over the flanks, in the weakest, the usual and the best stretches of time
    "usual persistence",
    "most persistence",
    "overall persistence",
    "radial share",  # of the derivative's power, along z
    "bandwidth",  # the mean squared distance from the centre, in reaches
    "kurtosis",  # 2 for a Gaussian signal, 1 for a steady amplitude
    "flank kurtosis",
    "with flanks",  # the slope of one log level on the other
    "locking",  # of its phase to a multiple of its leader's; 0 without a leader
    "passing locking",  # the same within stretches, as for one walker after another
    "leading",  # the most that another peak is locked to it
    "over leader",  # its height
)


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


def peak_histories(signals: np.ndarray, centres: np.ndarray, reaches: np.ndarray) -> dict[str, np.ndarray]:
    """Measures [P] by name, from the `signals` of `peak_profiles`. "steadiness" is locking to a constant frequency."""
    measures, led, weighted = _native.peak_histories(signals.reshape(len(signals), -1), centres, reaches)
    steadiness = np.zeros(len(signals))
    steadiness[led] = np.abs(fft.fft(weighted, _FINER * INSTANTS)).max(1)
    return dict(zip(_HISTORIES, measures.T, strict=True), steadiness=steadiness)
