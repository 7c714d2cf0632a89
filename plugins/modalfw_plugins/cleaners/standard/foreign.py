"""Channels that share no motion with the rest: on another structure, loose, or showing only their own noise.

Two sensors on one structure are coherent at each mode that both show, wherever they are. Sensors in different
directions need not be, so two channels that move together are never foreign, nor is the only one of its direction.
"""

import re
from collections.abc import Sequence

import numpy as np

from modalfw import Record
from modalfw_plugins.cleaners.standard.peaks import Survey, dependence, group_edges, link

_PARALLEL = 0.5  # chosen: cosine of the angle between two sensors that count as having one direction
_FAINT = 0.1  # chosen: coherence that crosstalk, or a load common to two structures, may give
_TAPER_LOSS = 1.5  # derived: bins for each independent value under that taper
_GROUPS_A_BAND = 3  # chosen: so that a band is about as wide as a mode


def foreign_channels(survey: Survey, directions: np.ndarray) -> list[int]:
    """Those that are alone at the peaks, and then in all the spectrum. `directions` [S, 3] are the sensors'."""
    spectrum, peaks = survey.spectrum, survey.peaks
    if not len(peaks.centres) or 2 * peaks.alone.sum() >= len(spectrum) or not peaks.alone.any():
        return []
    edges = group_edges(spectrum.shape[1])[::_GROUPS_A_BAND]

    def summed(products: np.ndarray) -> np.ndarray:
        return np.add.reduceat(products[..., : edges[-1]], edges[:-1], axis=-1)

    foreign = []
    for channel in np.flatnonzero(peaks.alone).tolist():
        if np.abs(directions[~peaks.alone] @ directions[channel]).max() < _PARALLEL:
            continue
        others = np.delete(np.arange(len(spectrum)), channel)
        others = np.union1d(peaks.partners(channel, others), peaks.partners(channel, np.flatnonzero(~peaks.alone)))
        # A difference of neighbouring bins tapers the record, whose ends would leak alike in all channels.
        tapered = np.diff(spectrum[[channel, *others]] * survey.scales[[channel, *others]], append=np.complex64(0))
        powers = np.abs(tapered).astype(float) ** 2
        coherences = np.abs(summed(tapered[1:] * tapered[0].conj())) ** 2 / summed(powers[1:]) / summed(powers[0])
        counts = np.minimum(2 * summed(powers[0]) ** 2 / summed(powers[0] ** 2), np.diff(edges)) / _TAPER_LOSS
        if link(dependence(coherences.max(0) - _FAINT, counts)) <= 0:
            foreign.append(channel)
    return foreign


def sensor_directions(record: Record) -> np.ndarray:
    """[S, 3] from the geometry, or from the axes that places or names end in. Unknown ones lie along all axes."""
    if record.geometry:
        return record.geometry.sensor_directions
    return _named_axes(record.places or record.channel_names)


def _named_axes(names: Sequence[str]) -> np.ndarray:
    letters = [re.search(r"([xyz])[\W\d_]*$", name.lower()) for name in names]
    return np.array([[not letter or letter[1] == axis for axis in "xyz"] for letter in letters], float)
